/* Passes on the text of scripts that carry an inline source map. Loaders such as tsx and Jest
 * transform a file in memory, so neither the positions nor the map can be found on disk. */
#ifndef LS_SCRIPTS_H
#define LS_SCRIPTS_H

#include "recorder/sample-ring.h"

/* Zero-initialised is empty. */
struct ls_scripts {
    struct {
        uint64_t key;
        uint64_t position; /* Of its SCRIPT record, or LS_NO_RECORD if it needs none. */
    } known[128];
};

/* Each frame's address is its script's text in V8's heap, or 0. Replaces those with references to
 * SCRIPT records, as the segment has them. Runs under the watchdog's lock. */
void ls_scripts_publish(struct ls_scripts *scripts, struct ls_sample_ring *ring,
                        struct ls_frames *frames);

#endif
