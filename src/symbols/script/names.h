/* Gives a function of a generated script the name that its author gave it. */
#ifndef LS_SYMBOLS_NAMES_H
#define LS_SYMBOLS_NAMES_H

#include "core/stack.h"
#include "symbols/script/functions.h"
#include "symbols/source-map/source-map.h"

/* Whether the engine's name for a function is the one that the script spells. */
bool ls_js_name_agrees(const struct ls_js_function *function, struct ls_slice name);

/* Whether both the script and the engine name the function, and differently. */
bool ls_js_name_conflicts(const struct ls_js_function *function, struct ls_slice name);

/* Returns `name`, the engine's, unless the map shows for certain that it was another. The result
 * may be held in `buffer` or in the map. */
struct ls_slice ls_js_original_name(struct ls_source_map *map,
                                    const struct ls_js_function *function, struct ls_slice name,
                                    char buffer[LS_FRAME_MOST_NAME]);

#endif
