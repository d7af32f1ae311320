/* The documents that charts are drawn from. */
#ifndef LS_RENDER_JSON_CHARTS_H
#define LS_RENDER_JSON_CHARTS_H

#include "query/intervals/distribution.h"
#include "query/intervals/series.h"
#include "render/json/values.h"

json_t *ls_json_percentiles(const struct ls_percentiles *values);
json_t *ls_json_usage_series(const struct ls_usage_series *series);
json_t *ls_json_heatmap(const struct ls_heatmap *map);

#endif
