/* A dump of a process. */
#ifndef LS_RENDER_JSON_DUMP_H
#define LS_RENDER_JSON_DUMP_H

#include "analysis/dump.h"
#include "render/json/values.h"

json_t *ls_json_dump(const struct ls_dump *dump);

#endif
