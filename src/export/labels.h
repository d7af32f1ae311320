/* What the JSON formats that put stalls on a timeline share. The first two return a new reference,
 * or NULL when out of memory. */
#ifndef LS_EXPORT_LABELS_H
#define LS_EXPORT_LABELS_H

#include <jansson.h>

#include "analysis/causes/cause.h"

/* "blocked-callback: importRows". */
json_t *ls_cause_label(const struct ls_cause *cause);

/* The innermost frames of its heaviest stack, as an array of "importRows /app/import.js:17". */
json_t *ls_stack_labels(const struct ls_cause *cause);

/* Takes `value`. It is written as ASCII, so that names cannot drive a terminal. Running out of
 * memory fails the scope. */
void ls_write_json(struct ls_scope *scope, FILE *out, const char *before, json_t *value,
                   const char *after);

#endif
