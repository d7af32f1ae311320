#include "query/intervals/distribution.h"

#include <math.h>

struct ls_distribution ls_group_distribution(const struct ls_group *group, unsigned metric) {
    if (metric == LS_METRIC_LAG)
        return (struct ls_distribution){.lag = &group->lag};
    return (struct ls_distribution){.histogram = &group->interval.metrics[metric]};
}

double ls_distribution_quantile_ns(struct ls_distribution distribution, double q) {
    if (distribution.lag)
        return distribution.lag->observed_ns > 0 ? ls_lag_quantile_ns(distribution.lag, q) : NAN;
    return distribution.histogram->count ? ls_histogram_quantile_ns(distribution.histogram, q)
                                         : NAN;
}

double ls_distribution_mean_ns(struct ls_distribution distribution) {
    const struct ls_histogram *histogram = distribution.histogram;
    if (distribution.lag)
        return distribution.lag->observed_ns > 0 ? ls_lag_mean_ns(distribution.lag) : NAN;
    return histogram->count ? (double)histogram->sum_ns / (double)histogram->count : NAN;
}

struct merged {
    unsigned metric;
    uint64_t loops;
    bool inexact_timers;
    struct ls_lag lag;
    struct ls_histogram *histogram;
};

static void merge_loop(const struct ls_group *group, void *context) {
    struct merged *merged = context;
    merged->loops += ls_metric_is_measured(merged->metric, group->loop->measures);
    merged->inexact_timers |= !(group->loop->measures & LS_MEASURES_TIMERS_EXACTLY);
    if (merged->metric == LS_METRIC_LAG)
        ls_lag_merge(&merged->lag, &group->lag);
}

static void merge(struct ls_scope *scope, struct merged *merged) {
    bool lag = merged->metric == LS_METRIC_LAG;
    struct ls_sweep sweep = {.metrics = 1U << merged->metric,
                             .running = lag ? 0 : 1U << merged->metric,
                             .visit = merge_loop,
                             .context = merged};
    const struct ls_histogram *metrics = ls_sweep(scope, &sweep);
    if (lag || !metrics)
        ls_lag_to_histogram(&merged->lag, merged->histogram);
    else
        *merged->histogram = metrics[merged->metric];
}

bool ls_scope_histogram(struct ls_scope *scope, unsigned metric, struct ls_histogram *histogram) {
    struct merged merged = {.metric = metric, .histogram = histogram};
    merge(scope, &merged);
    return merged.loops > 0;
}

int ls_percentiles_read(struct ls_store *store, const struct ls_selector *selector,
                        struct ls_percentiles *out, struct ls_error *err) {
    *out =
        (struct ls_percentiles){.metric = selector->has_metric ? selector->metric : LS_METRIC_LAG};
    int rc = ls_scope_open(store, selector, &out->scope, err);
    if (rc < 0)
        return rc;
    struct merged merged = {.metric = out->metric, .histogram = &out->histogram};
    merge(&out->scope, &merged);
    bool lag = out->metric == LS_METRIC_LAG;
    struct ls_distribution values = {lag ? NULL : &out->histogram, lag ? &merged.lag : NULL};

    out->loops = merged.loops;
    out->lower_bound = out->metric == LS_METRIC_TIMER_LATENESS && merged.inexact_timers;
    out->count = merged.loops ? out->histogram.count : LS_UNKNOWN;
    out->sum_ns = merged.loops && !lag ? (double)out->histogram.sum_ns : NAN;
    out->mean_ns = ls_distribution_mean_ns(values);
    out->p50_ns = ls_distribution_quantile_ns(values, 0.5);
    out->p90_ns = ls_distribution_quantile_ns(values, 0.9);
    out->p99_ns = ls_distribution_quantile_ns(values, 0.99);
    out->p999_ns = ls_distribution_quantile_ns(values, 0.999);
    out->max_ns = ls_distribution_quantile_ns(values, 1);
    return ls_scope_finish(&out->scope, 0, err);
}
