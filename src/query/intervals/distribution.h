/* The values of any metric. Lag is weighted by time and the others by count, and this hides the
 * difference. */
#ifndef LS_DISTRIBUTION_H
#define LS_DISTRIBUTION_H

#include "query/intervals/sweep.h"

/* Exactly one is set. */
struct ls_distribution {
    const struct ls_histogram *histogram;
    const struct ls_lag *lag;
};

struct ls_distribution ls_group_distribution(const struct ls_group *group, unsigned metric);

/* Both give NAN when it is empty. A `q` of 1 gives the maximum. */
double ls_distribution_quantile_ns(struct ls_distribution distribution, double q);
double ls_distribution_mean_ns(struct ls_distribution distribution);

/* Merges `metric` over the scope's loops. Lag is given as ls_lag_to_histogram does. Returns false
 * if none of them measures it. */
bool ls_scope_histogram(struct ls_scope *scope, unsigned metric, struct ls_histogram *histogram);

/* One metric, merged over the selected loops. What is unknown is NAN or LS_UNKNOWN. */
struct ls_percentiles {
    struct ls_scope scope;
    unsigned metric;
    uint64_t loops;   /* Those that measure it. */
    bool lower_bound; /* The true values may be higher. */
    uint64_t count;
    double sum_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
    struct ls_histogram histogram; /* Lag is given as ls_lag_to_histogram does. */
};

/* Uses the selector's `metric`, lag by default. */
int ls_percentiles_read(struct ls_store *store, const struct ls_selector *selector,
                        struct ls_percentiles *out, struct ls_error *err);

#endif
