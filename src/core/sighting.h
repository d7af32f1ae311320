/* What a few looks from outside have shown of one thread, besides what its segment holds. */
#ifndef LS_CORE_SIGHTING_H
#define LS_CORE_SIGHTING_H

#include "core/base.h"

struct ls_thread_sighting {
    uint32_t tid;
    unsigned looks, busy_looks, samples;
    bool is_turning;   /* It has polled within the threshold. */
    bool is_resting;   /* It waits in Atomics.wait, and not in its loop. */
    uint64_t held_ns;  /* Since it last polled, if it is not turning. */
    uint64_t pause_ns; /* The median, over the samples that stopped it; 0 if none did. */
    /* What most samples had; -1 without samples, or if unknown. */
    int phase, queue;
    int state;           /* enum ls_thread_state */
    const char *syscall; /* The one that it was last blocked in, or NULL. */
};

#endif
