/* What can be lost on the way to the database. */
#ifndef LS_STORE_DROP_H
#define LS_STORE_DROP_H

#include "core/segment.h"

/* The rings come first, and have the numbers of `enum ls_ring_id`. */
enum ls_drop {
    LS_DROP_STALLS = LS_RING_STALLS,
    LS_DROP_SPANS = LS_RING_SPANS,
    LS_DROP_SAMPLES = LS_RING_SAMPLES,
    LS_DROP_STACKS = LS_RING_COUNT,
    LS_DROP_SEGMENTS,
    LS_DROP_LOG_LINES,
    LS_DROP_COUNT,
};

/* These are what the database holds. */
extern const char *const ls_drop_names[LS_DROP_COUNT];

#endif
