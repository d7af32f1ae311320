/* Taking values out of a document. */
#ifndef LS_FIELDS_H
#define LS_FIELDS_H

#include <jansson.h>

#include "core/base.h"

/* These accept a missing object or key, and null: they then give NULL, "", NAN, 0 and false. */
const json_t *ls_get(const json_t *object, const char *key);
const char *ls_get_text(const json_t *object, const char *key);
double ls_get_number(const json_t *object, const char *key);
uint64_t ls_get_count(const json_t *object, const char *key);
bool ls_get_flag(const json_t *object, const char *key);

/* Whether the text under `key` is `text`. */
bool ls_says(const json_t *object, const char *key, const char *text);

/* Like json_array_foreach, for a document that is not to be changed. */
#define LS_EACH(item, array)                                                                       \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++)           \
        for (const json_t *(item) = json_array_get(array, item##_index); item; (item) = NULL)

#endif
