/* Causes and their frames. */
#ifndef LS_RENDER_JSON_CAUSE_H
#define LS_RENDER_JSON_CAUSE_H

#include "analysis/stalls.h"
#include "render/json/values.h"

json_t *ls_json_frame(struct ls_named_site named);
json_t *ls_json_route(const struct ls_route *route);

/* A stall summary. */
json_t *ls_json_stall(const struct ls_incident *stall);

/* Each adds keys to `object`: those of a stall summary; of one cause's diagnosis, for a finding;
 * and of a stall with the diagnoses of all its causes. */
void ls_put_stall(json_t *object, const struct ls_incident *stall);
void ls_put_diagnosis(json_t *object, const struct ls_diagnosis *diagnosis);
void ls_put_diagnosed_stall(json_t *object, const struct ls_stall_detail *detail);

/* The culprit with its line of source, or null. */
json_t *ls_json_quoted_culprit(const struct ls_diagnosis *diagnosis);

/* Adds `loop`, `service`, `pid` and `thread`. */
void ls_put_whereabouts(json_t *object, const struct ls_loop_row *loop);

#endif
