/* A cause with all that a user needs to act on it. It costs a read of the source file, so lists
 * make do with causes. Its strings are never NULL, and belong to the scope. */
#ifndef LS_ANALYSIS_CAUSES_DIAGNOSIS_H
#define LS_ANALYSIS_CAUSES_DIAGNOSIS_H

#include "analysis/causes/related.h"

struct ls_pool_share {
    const char *name;
    double share;
};

struct ls_waiters {
    uint64_t timer_late_ns, io_events, in_flight, waited; /* Or LS_UNKNOWN. */
    bool timer_late_exact;                                /* Otherwise it is a lower bound. */
};

struct ls_diagnosis {
    struct ls_cause cause;
    const char *source;    /* The culprit's line, or "". */
    const char *no_source; /* Why that line is withheld, or "". */

    /* These three are empty where code is beside the point, as in a suspension. */
    const char *no_culprit; /* Why none is named, or "". */
    const char *evidence;   /* "92% of samples, on CPU". */
    struct ls_related related;

    size_t pool_job_count;
    struct ls_pool_share *pool_jobs; /* What filled the thread pool, heaviest first. */
    struct ls_waiters victims;
    const char *explanation, *advice;
};

/* The stall must have been blamed. */
struct ls_diagnosis ls_diagnose(struct ls_scope *scope, const struct ls_judged *judged);

#endif
