/* Everything that each service has ever done, for a scraper.
 *
 * A scraper takes any fall for a restart from zero, and then counts the whole history again. So no
 * count, sum or bucket here ever falls, whatever is recorded or deleted. */
#ifndef LS_ANALYSIS_TOTALS_H
#define LS_ANALYSIS_TOTALS_H

#include "core/request.h"
#include "query/kind.h"
#include "store/interval.h"
#include "store/store.h"

/* A recent stall that ran in the context of a traced request. */
struct ls_example {
    struct ls_trace_context trace;
    uint64_t lag_ns; /* The longest that an event can have waited because of it. */
    uint64_t end_ns; /* 0 where there is no such stall. */
};

enum { LS_LAG_EXAMPLES = LS_BUCKET_COUNT / LS_BUCKETS_PER_OCTAVE + 1 };

struct ls_service_totals {
    const char *name;
    unsigned measures;
    struct ls_interval sum;
    uint64_t suspended_ns; /* Within stalls. It is in the phases, but not in `busy`. */
    uint64_t stalls[LS_KIND_COUNT];
    /* For lag, iterations to add to the buckets of `busy` and to take from them, and the suspended
     * time that this moves into lag. */
    uint64_t lag_added[LS_BUCKET_COUNT], lag_removed[LS_BUCKET_COUNT], lag_moved_ns;
    struct ls_histogram lag; /* One arrival each LS_LAG_ARRIVAL_NS. Only counts are filled in. */
    double lag_sum_ns;

    /* The latest of each kind, and of each octave of lag, so that short ones hide no long one. */
    struct ls_example stall_examples[LS_KIND_COUNT], lag_examples[LS_LAG_EXAMPLES];

    /* These two describe the present. The second leaves out stalls that are only notes. */
    uint64_t loops, open_stall_ns;
};

/* What they are given lasts until they return. */
struct ls_totals_visitor {
    void (*service)(const struct ls_service_totals *totals, void *context);
    void (*drops)(const char *what, uint64_t count, void *context);
    void *context;
};

/* Reads one snapshot. Fails as the store does. */
int ls_totals_visit(struct ls_store *store, const struct ls_totals_visitor *visitor,
                    struct ls_error *err);

/* Adds a stall to its service's totals. Call it once for each, in a write transaction.
 * False if it is no finding, as is time on the way out of a program. */
bool ls_totals_add_stall(struct ls_store *store, int64_t stall);

/* Sets `lag` and `lag_sum_ns` from the rest. An iteration counts once it is over. */
void ls_totals_derive_lag(struct ls_service_totals *totals);

/* Whether loops with these measures can have stalls of this kind. */
bool ls_kind_is_counted(unsigned kind, unsigned measures);

#endif
