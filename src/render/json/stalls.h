/* The documents about stalls and their samples. */
#ifndef LS_RENDER_JSON_STALLS_H
#define LS_RENDER_JSON_STALLS_H

#include "analysis/stalls.h"
#include "render/json/values.h"

json_t *ls_json_stall_page(const struct ls_stall_page *page);
json_t *ls_json_stall_detail(const struct ls_stall_detail *detail);
json_t *ls_json_flame(const struct ls_flame *flame);

/* A stall summary with its `time`, to be logged as a line. */
json_t *ls_json_stall_line(const struct ls_incident *stall);

#endif
