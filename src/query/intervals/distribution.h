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

#endif
