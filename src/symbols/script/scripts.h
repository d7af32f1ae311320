/* Applies source maps to script frames. Maps come from the local disk only. */
#ifndef LS_SYMBOLS_SCRIPTS_H
#define LS_SYMBOLS_SCRIPTS_H

#include "symbols/builder.h"
#include "symbols/files/cache.h"
#include "symbols/raw-frames.h"

/* The scripts of one capture. Set the first two and zero the rest. */
struct ls_scripts {
    struct ls_cache *cache;
    const struct ls_capture *capture;
    uint64_t last_address; /* Neighbouring frames are mostly in one script. */
    struct ls_script *last_captured;
};

/* Adds a frame, at its original place and under its original name where a map gives them. */
void ls_scripts_add_frame(struct ls_scripts *scripts, struct ls_builder *builder,
                          const struct ls_captured_frame *frame);

#endif
