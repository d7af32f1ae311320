/* Applies source maps to script frames. Maps come from the local disk only. */
#ifndef LS_SYMBOLS_SCRIPTS_H
#define LS_SYMBOLS_SCRIPTS_H

#include "symbols/builder.h"
#include "symbols/cache.h"

/* Adds a frame, at its original place and under its original name where a map gives them.
 * `start_wall_ns` is when the frame's loop started, or 0. */
void ls_scripts_add_frame(struct ls_cache *cache, struct ls_builder *builder, struct ls_draft draft,
                          uint64_t start_wall_ns);

#endif
