/* Measuring what a storm's victims suffer, from outside the loop.
 *
 * Each victim is due once a millisecond, and every wait counts from when it was due. A loop that is
 * away for 400 ms thus yields 400 long waits, not the single one that a client sees if it holds
 * back its next request until the last has been answered. */
#ifndef LS_STRESS_VICTIMS_H
#define LS_STRESS_VICTIMS_H

#include "stress/workload.h"

enum ls_victim { LS_VICTIM_TIMER, LS_VICTIM_POOL, LS_VICTIM_ECHO, LS_VICTIM_COUNT };

/* `count` is 0 for a victim that was not there. */
struct ls_suffering {
    uint64_t count;
    double p50_ns, p90_ns, p99_ns, max_ns;
};

struct ls_trial {
    struct ls_load load;
    uint64_t storm_ns, yields;
    struct ls_suffering victims[LS_VICTIM_COUNT];
};

/* The outer ends of a workload's channels. Zero the rest. */
struct ls_observer {
    const struct ls_stress_plan *plan;
    struct ls_channels channels;
    uint64_t last_ns[LS_VICTIM_ECHO]; /* Each victim's latest event. */
};

/* Runs one storm of `load`; with no jobs, only watches for a moment. Fails with -EPIPE if the
 * workload has gone, and with -ETIMEDOUT if it takes far longer than the load could. */
int ls_stress_observe(struct ls_observer *observer, struct ls_load load, struct ls_trial *trial);

/* The p99 of the victim that suffered most. */
double ls_trial_p99_ns(const struct ls_trial *trial);

static inline bool ls_trial_holds(const struct ls_trial *trial, uint64_t limit_ns) {
    return ls_trial_p99_ns(trial) <= (double)limit_ns;
}

#endif
