/* Where the busy time outside stalls went. A loop can lag from a thousand short callbacks, none of
 * which is a finding. The scope owns the result. */
#ifndef LS_ANALYSIS_PROFILE_HOT_H
#define LS_ANALYSIS_PROFILE_HOT_H

#include "analysis/profile/routes.h"

/* The innermost of the application's functions; for stacks with none, a package or one of the
 * runtime's functions. */
struct ls_hot_spot {
    struct ls_named_site frame; /* Its heaviest. Has no site for GC. */
    bool is_package;            /* It stands for all of that frame's package. */
    double ns;
    struct ls_hot_spot *next;
};

struct ls_hot {
    bool is_measured;
    uint64_t samples;
    double total_ns;
    struct ls_hot_spot *spots; /* The heaviest, in order. */
    struct ls_route_times routes;
};

/* Samples give the shares. `busy_ns` is the time that was measured outside stalls, or 0 to go by
 * the samples for that too. */
struct ls_hot ls_hot_find(struct ls_scope *scope, uint64_t busy_ns);

#endif
