/* The lists of runs, and of services and loops. */
#ifndef LS_RENDER_JSON_LISTS_H
#define LS_RENDER_JSON_LISTS_H

#include "analysis/listing.h"
#include "query/runs.h"
#include "render/json/values.h"

json_t *ls_json_run_list(const struct ls_run_list *list);
json_t *ls_json_listing(const struct ls_listing *listing);

/* The second, with the runs added. */
json_t *ls_json_list(const struct ls_run_list *list, const struct ls_listing *listing);

#endif
