/* Distributions, and the histogram document. */
#include "query/intervals/distribution.h"

#include <math.h>

#include "render/json/values.h"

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

static json_t *buckets_json(const struct ls_histogram *histogram) {
    json_t *buckets = json_array();
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        if (!histogram->buckets[i])
            continue;
        json_t *bucket = json_object();
        ls_put(bucket, "le_ms", ls_json_ms(floor(ls_bucket_upper_ns(i))));
        ls_put(bucket, "count", ls_json_count(histogram->buckets[i]));
        ls_append(buckets, bucket);
    }
    return buckets;
}

static int build_histogram(struct ls_scope *scope, const struct ls_selector *selector,
                           json_t *document, LS_UNUSED struct ls_error *err) {
    static const struct {
        const char *key;
        double q;
    } quantiles[] = {
        {"p50_ms", 0.5}, {"p90_ms", 0.9}, {"p99_ms", 0.99}, {"p999_ms", 0.999}, {"max_ms", 1}};

    struct ls_histogram histogram;
    unsigned metric = selector->has_metric ? selector->metric : LS_METRIC_LAG;
    struct merged merged = {.metric = metric, .histogram = &histogram};
    merge(scope, &merged);
    bool lag = metric == LS_METRIC_LAG;
    struct ls_distribution values = {lag ? NULL : &histogram, lag ? &merged.lag : NULL};

    ls_put(document, "metric", json_string(ls_metrics[metric].name));
    ls_put(document, "summary", json_string(ls_metrics[metric].summary));
    ls_put(document, "loops", ls_json_count(merged.loops));
    ls_put(document, "weighted_by", json_string(lag ? "time" : "count"));
    ls_put(document, "lower_bound",
           json_boolean(metric == LS_METRIC_TIMER_LATENESS && merged.inexact_timers));
    ls_put(document, "count", ls_json_count(merged.loops ? histogram.count : LS_UNKNOWN));
    ls_put(document, "sum_ms", ls_json_ms(merged.loops && !lag ? (double)histogram.sum_ns : NAN));
    ls_put(document, "mean_ms", ls_json_ms(ls_distribution_mean_ns(values)));
    for (size_t i = 0; i < LS_COUNTOF(quantiles); i++)
        ls_put(document, quantiles[i].key,
               ls_json_ms(ls_distribution_quantile_ns(values, quantiles[i].q)));
    ls_put(document, "buckets", buckets_json(&histogram));
    return 0;
}

int ls_query_histogram(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                       struct ls_error *err) {
    return ls_document(store, selector, build_histogram, out, err);
}
