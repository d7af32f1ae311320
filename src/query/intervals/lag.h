/* Lag: how long an event that arrives at a random instant waits for the next poll.
 *
 * Through a stretch of work the wait falls steadily to zero, so each stretch spends equal time at
 * every wait up to its length: P(lag > x) = sum of max(0, busy - x), over the time observed. */
#ifndef LS_LAG_H
#define LS_LAG_H

#include "core/histogram.h"

/* Zero-initialised is empty. */
struct ls_lag {
    double observed_ns; /* Waiting or working; set by the caller. */
    double max_ns;
    /* The time during which an arrival would have waited as long as each histogram bucket. The
     * rest of `observed_ns` had no lag at all. */
    double time_ns[LS_BUCKET_COUNT];
};

/* Adds the whole iterations of `busy`, but for those counted in the buckets of `except`. */
void ls_lag_add_busy(struct ls_lag *lag, const struct ls_histogram *busy,
                     const struct ls_histogram *except);

/* Adds a part of one iteration, over which the wait fell from `most_ns` to `least_ns`. */
void ls_lag_add_part(struct ls_lag *lag, double least_ns, double most_ns);

void ls_lag_merge(struct ls_lag *into, const struct ls_lag *from);

double ls_lag_quantile_ns(const struct ls_lag *lag, double q);
double ls_lag_mean_ns(const struct ls_lag *lag);

/* All are NAN if no loop ran. */
struct ls_lag_summary {
    double p50_ns, p90_ns, p99_ns, max_ns;
};

struct ls_lag_summary ls_lag_summarize(const struct ls_lag *lag);

/* As the waits of one arrival in each LS_LAG_ARRIVAL_NS of the time observed. */
#define LS_LAG_ARRIVAL_NS LS_US
void ls_lag_to_histogram(const struct ls_lag *lag, struct ls_histogram *histogram);

#endif
