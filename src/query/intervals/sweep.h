/* Adds up a scope's intervals, by loop or by step of time. */
#ifndef LS_SWEEP_H
#define LS_SWEEP_H

#include "query/intervals/lag.h"
#include "query/intervals/usage.h"
#include "query/scope.h"

/* One loop, or one step. */
struct ls_group {
    const struct ls_loop_row *loop; /* NULL for a step of all loops. */
    uint64_t time_ns;               /* A step's start. */
    struct ls_usage usage;
    struct ls_lag lag;
    struct ls_interval interval; /* Only its `metrics` are for the visitor. */
    struct ls_histogram clipped; /* Working space: iterations that lag counts only in part. */
};

struct ls_sweep {
    uint64_t step_ns; /* 0 groups by loop. */
    unsigned metrics; /* A bit for each `enum ls_metric` that is wanted, lag included. */
    unsigned running; /* Those that keep adding up from group to group; not busy along with lag. */
    /* Called in order, for each group that has data. */
    void (*visit)(const struct ls_group *group, void *context);
    void *context;
    bool each_loop; /* With a step, makes a group of each loop in each step. */
};

/* By loop, the histograms also hold stalls that never ended, at the length they reached, and the
 * scope's window is widened to the rows that were read.
 *
 * Returns the histograms of the `running` metrics, which the scope owns; NULL on failure. */
const struct ls_histogram *ls_sweep(struct ls_scope *scope, const struct ls_sweep *sweep);

#endif
