/* How each of a scope's loops spent its time, and all of them together. */
#ifndef LS_OVERVIEW_H
#define LS_OVERVIEW_H

#include "query/intervals/sweep.h"

struct ls_loop_view {
    const struct ls_loop_row *loop;
    struct ls_usage usage;
    struct ls_lag_summary lag;
    double delay; /* Mean lag times the time observed: how much it has kept events waiting. */
};

/* The lengths of a phase's passes; NAN if there was none. */
struct ls_passes {
    uint64_t count;
    double p50_ns, p99_ns, max_ns;
};

struct ls_overview {
    size_t count;
    struct ls_loop_view *loops; /* One for each of the scope's loops, in the same order. */
    struct ls_usage usage;
    struct ls_lag lag;
    const struct ls_histogram *metrics; /* By `enum ls_metric`; those asked for are filled. */
    /* The longest of the stalls that were admitted. */
    uint64_t stalled_ns, stalled_phase_ns[LS_PHASE_COUNT];

    /* If set, also sees each loop that has data, with its own histograms of the `each` metrics. */
    unsigned each;
    void (*visit)(const struct ls_group *group, void *context);
    void *context;
};

/* Fills an overview that is zero but for its last three fields. `metrics` has a bit for each wanted
 * histogram other than busy and lag. The scope owns the memory. False if there was none. */
bool ls_overview(struct ls_scope *scope, unsigned metrics, struct ls_overview *overview);

/* Has the maxima take in the whole of a stall that may lie partly outside the rows. */
void ls_overview_admit(struct ls_overview *overview, const struct ls_loop_row *loop,
                       const struct ls_stall *stall);

/* Both put the highest lag first; the second takes `struct ls_loop_view`. */
int ls_compare_lag(const struct ls_lag_summary *a, const struct ls_lag_summary *b);
int ls_compare_worst_loops(const void *left, const void *right);

#endif
