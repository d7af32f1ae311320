/* Causes and their frames. */
#ifndef LS_RENDER_JSON_CAUSE_H
#define LS_RENDER_JSON_CAUSE_H

#include "analysis/causes/diagnosis.h"
#include "render/json/values.h"

json_t *ls_json_frame(struct ls_named_site named);

/* A stall summary. */
json_t *ls_json_cause(const struct ls_cause *cause);

/* Adds the keys of a stall summary to `object`. */
void ls_put_cause(json_t *object, const struct ls_cause *cause);

/* Adds those of a diagnosis. A finding has its own names for the stall's id and length, so they are
 * put only `with_stall`. */
void ls_put_diagnosis(json_t *object, const struct ls_diagnosis *diagnosis, bool with_stall);

/* The culprit with its line of source, or null. */
json_t *ls_json_quoted_culprit(const struct ls_diagnosis *diagnosis);

#endif
