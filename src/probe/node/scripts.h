/* Passes on the text of small scripts, where the file on disk may not do. Loaders such as tsx and
 * Jest transform a file in memory, and the collector may have no access to it anyway. */
#ifndef LS_SCRIPTS_H
#define LS_SCRIPTS_H

#include "probe/spool/sample-ring.h"
#include "v8/heap.h"

/* Set `heap` and zero the rest. */
struct ls_sent_scripts {
    const struct ls_heap *heap;
    uint64_t paid_until_ns; /* The ration of text has been used up to this time. */
    struct ls_known_script {
        uint64_t key;
        uint64_t position; /* Of its SCRIPT record, or LS_NO_RECORD. */
        bool has_no_map;
    } known[128];
};

/* Each frame's address is its script's text in V8's heap, or 0. Replaces those with references to
 * SCRIPT records, as the segment has them. One thread at a time. */
void ls_scripts_publish(struct ls_sent_scripts *scripts, struct ls_sample_ring *ring,
                        struct ls_frames *frames);

#endif
