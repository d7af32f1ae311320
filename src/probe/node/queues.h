/* Tells the timeline when Node runs ticks, microtasks and the garbage collector, and when a
 * callback ends. It uses no async hooks or promise hooks, which cost many times what they measure.
 */
#ifndef LS_QUEUES_H
#define LS_QUEUES_H

#include "probe/node/requests.h"
#include "probe/uv/phases.h"

#define LS_MEASURES_OF_QUEUES (LS_MEASURES_CALLBACKS | LS_MEASURES_TICKS | LS_MEASURES_MICROTASKS)

/* A Float64Array shared with the wrapper of process.nextTick. */
struct ls_ticks {
    double queued;
    double mark_at; /* The wrapper queues a marker first when `queued` equals this. */
};

enum { LS_VTABLE_PREFIX = 2, LS_VTABLE_SLOTS = 16 };

struct ls_queues {
    struct ls_phases *phases;
    void *isolate;
    struct ls_ticks *ticks;
    struct ls_requests *requests;
    uintptr_t *microtasks; /* V8's queue, as words; NULL unless hooked. The watchdog reads it. */
    void (*checkpoint)(void *queue, void *isolate);
    bool has_drained;
    bool in_checkpoint;
    bool hooked_late; /* From a microtask, as by --import: that checkpoint began unseen. */
    unsigned gc_depth, queue_before_gc, queue_before_wait;
    uint64_t gc_count; /* Rises when a pause begins and when it ends. The watchdog reads it. */
    uint64_t gc_ns;    /* Of the pauses that have ended. The watchdog reads it. */
    uintptr_t finished_at_test, original_vtable;
    void *vtable[LS_VTABLE_PREFIX + LS_VTABLE_SLOTS];
};

/* Whether another copy of the probe has hooked this context's queue. */
bool ls_queues_are_taken(void *isolate);

/* For zeroed `queues`. They, and `ticks`, must stay valid until ls_queues_unhook. */
void ls_queues_hook(struct ls_queues *queues, struct ls_phases *phases,
                    struct ls_requests *requests, struct ls_ticks *ticks);
void ls_queues_unhook(struct ls_queues *queues);

/* For JavaScript to call: from the marker at the head of the tick queue, and around a worker's
 * Atomics.wait. */
void ls_queues_ticks_begin(const void *info);
void ls_queues_wait_begins(const void *info);
void ls_queues_wait_ends(const void *info);

/* Odd during a GC pause. Any thread. */
static inline uint64_t ls_queues_gc_count(const struct ls_queues *queues) {
    return __atomic_load_n(&queues->gc_count, __ATOMIC_SEQ_CST);
}

/* Any thread. */
void ls_queues_count(const struct ls_queues *queues, struct ls_counts *counts);

#endif
