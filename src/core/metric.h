/* The product's vocabulary: phases, queues and metrics. Their numbers are part of the segment and
 * database formats, so new ones go at the end of their list. */
#ifndef LS_METRIC_H
#define LS_METRIC_H

#include "core/base.h"

enum ls_phase {
    LS_PHASE_TIMERS,
    LS_PHASE_PENDING,
    LS_PHASE_IDLE,
    LS_PHASE_PREPARE,
    LS_PHASE_POLL,
    LS_PHASE_CHECK,
    LS_PHASE_CLOSE,
    LS_PHASE_OUTSIDE, /* This and startup are not part of `busy`. */
    LS_PHASE_STARTUP,
    LS_PHASE_COUNT,
    LS_PHASE_WAIT = LS_PHASE_COUNT, /* Not a phase, but the one other place a loop can be. */
};

/* The split of a phase's time. */
enum ls_queue { LS_QUEUE_CALLBACK, LS_QUEUE_TICK, LS_QUEUE_MICROTASK, LS_QUEUE_GC, LS_QUEUE_COUNT };

/* What a loop's probe could see. Anything else is unknown, never zero. */
enum ls_measure {
    /* Without this, all of an iteration's work is booked under poll and its phase is unknown. */
    LS_MEASURES_PHASES = 1 << 0,
    LS_MEASURES_CALLBACKS = 1 << 1, /* Where each callback ends, and so their count. */
    LS_MEASURES_TICKS = 1 << 2,
    LS_MEASURES_MICROTASKS = 1 << 3,
    LS_MEASURES_GC = 1 << 4,
    LS_MEASURES_TIMERS = 1 << 5,
    LS_MEASURES_TIMERS_EXACTLY = 1 << 6, /* Without this, timer lateness is a lower bound. */
    LS_MEASURES_THREADPOOL = 1 << 7,
    LS_MEASURES_STACKS = 1 << 8,
    LS_MEASURES_REQUESTS = 1 << 9,
    LS_MEASURES_HOT = 1 << 10, /* Busy time is sampled, and its samples say which were in stalls. */
    /* The loop is only looked at now and then, from another process. That finds its stalls and its
     * share of busy time. No iteration is timed, and a stall's counts are lower bounds. */
    LS_MEASURES_FROM_OUTSIDE = 1 << 11,
    LS_MEASURES_STALL_PHASES = 1 << 12, /* A stall's samples tell its phase. */
    LS_MEASURES_DETACHED = 1 << 13,     /* The recording ended, and the loop went on. */
};

/* The metrics of the phases come first, and have the numbers of `enum ls_phase`. */
enum ls_metric {
    LS_METRIC_BUSY = LS_PHASE_COUNT,
    LS_METRIC_CALLBACK,
    LS_METRIC_TICK,
    LS_METRIC_MICROTASK,
    LS_METRIC_GC,
    LS_METRIC_TIMER_LATENESS,
    LS_METRIC_THREADPOOL_WAIT,
    LS_METRIC_RECORDED,
    LS_METRIC_LAG = LS_METRIC_RECORDED, /* Derived from busy when queried. */
    LS_METRIC_COUNT,
};

struct ls_metric_info {
    const char *name;
    const char *summary; /* What one value is. */
    unsigned needs;      /* The `enum ls_measure` bits without which it is unknown. */
};

extern const struct ls_metric_info ls_metrics[LS_METRIC_COUNT];

/* Ignores letter case. Returns -1 for an unknown name. */
int ls_metric_find(const char *name);

/* Both return "unknown" for a number out of range. */
const char *ls_phase_name(unsigned phase);
const char *ls_queue_name(unsigned queue);

/* The `enum ls_measure` bits without which a queue's share of a phase is unknown. */
unsigned ls_queue_needs(enum ls_queue queue);

#endif
