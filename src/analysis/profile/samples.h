/* Every sample of a scope, once. */
#ifndef LS_ANALYSIS_PROFILE_SAMPLES_H
#define LS_ANALYSIS_PROFILE_SAMPLES_H

#include "analysis/causes/judge.h"

struct ls_sample_view {
    const struct ls_loop_row *loop;
    const struct ls_trace *trace; /* The same pointer for the same stack; it may have no frames. */
    unsigned phase;               /* LS_NO_PHASE where it is unknown. */
    unsigned queue;
    int kind;                     /* Of its cause; -1 for a sample of busy time. */
    const struct ls_route *route; /* Or NULL. */
    uint64_t count, weight_ns;
};

typedef void ls_sample_fn(const struct ls_sample_view *sample, void *context);

/* A loop recorded with `sample_hz` gives its samples of busy time, which cover its stalls too. Any
 * other has too few of those for a stall, and gives its stalls' own in their place. Waits for the
 * thread pool are not a loop's time, and are left out. A stack can come many times. */
void ls_each_sample(struct ls_scope *scope, ls_sample_fn *visit, void *context);

/* The samples of one stall, once they are read. */
void ls_each_stall_sample(const struct ls_scope *scope, const struct ls_judged *judged,
                          ls_sample_fn *visit, void *context);

#endif
