/* Why a probe did not measure something. It sets a bit, and the collector puts it into words. */
#ifndef LS_GAP_H
#define LS_GAP_H

#include "core/part.h"

/* The numbers are part of the segment's format. Those below LS_PART_COUNT say that the part of
 * that number is switched off. */
enum ls_gap {
    LS_GAP_NONE = -1,
    LS_GAP_POOL_UNSEEN = 8,
    LS_GAP_POOL_OVERFLOW,
    LS_GAP_NO_GHOSTS,
    LS_GAP_RUN_LEFT,
    LS_GAP_NO_THREAD,
    LS_GAP_NO_READS,
    LS_GAP_OLD_KERNEL,
    LS_GAP_SIGNAL_TAKEN,
    LS_GAP_SIGNAL_STACK,
    LS_GAP_SIGNAL_SLOTS,
    LS_GAP_NO_TIMER,
    LS_GAP_QUEUES_UNTESTED,
    LS_GAP_QUEUES_FAILED,
    LS_GAP_HEAP_FAILED,
    LS_GAP_NODE_UNTESTED,
    LS_GAP_NODE_SNAPSHOT,
    LS_GAP_NODE_NOT_BUILT,
    LS_GAP_NODE_FAILED,
    LS_GAP_SANITIZER,
    LS_GAP_THREAD_LEFT,
    LS_GAP_REQUESTS_OLD_NODE,
    LS_GAP_REQUESTS_FAILED,
    LS_GAP_SIGNAL_ADDON,
    LS_GAP_COUNT,
};

_Static_assert((int)LS_PART_COUNT <= LS_GAP_POOL_UNSEEN, "a further part needs a gap of its own");
_Static_assert(LS_GAP_COUNT <= 32, "a gap is a bit of a segment's status");

#endif
