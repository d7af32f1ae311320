#include "query/intervals/lag.h"

#include <math.h>

static double clamp(double value, double least, double most) {
    return LS_MAX(least, LS_MIN(value, most));
}

void ls_lag_add_part(struct ls_lag *lag, double least_ns, double most_ns) {
    if (most_ns <= least_ns)
        return;
    unsigned first = ls_bucket_of((uint64_t)least_ns), last = ls_bucket_of((uint64_t)most_ns);
    double from_ns = least_ns;
    for (unsigned i = first; i <= last; i++) {
        double to_ns = i == last ? most_ns : clamp(ls_bucket_upper_ns(i), from_ns, most_ns);
        lag->time_ns[i] += to_ns - from_ns;
        from_ns = to_ns;
    }
    lag->max_ns = LS_MAX(lag->max_ns, most_ns);
}

void ls_lag_add_busy(struct ls_lag *lag, const struct ls_histogram *busy,
                     const struct ls_histogram *except) {
    unsigned top = LS_BUCKET_COUNT - 1;
    while (top > 0 && busy->buckets[top] <= except->buckets[top])
        top--;
    if (busy->buckets[top] <= except->buckets[top])
        return;

    /* The longest is known exactly, unless it is one of those left out. */
    double longest_ns =
        ls_bucket_of(busy->max_ns) == top ? (double)busy->max_ns : ls_bucket_middle_ns(top);
    double longer = 0, upper_ns = longest_ns;
    for (unsigned i = top + 1; i-- > 0;) {
        double lower_ns = ls_bucket_lower_ns(i),
               here = (double)ls_minus(busy->buckets[i], except->buckets[i]);
        double crossing = i == top ? (here + 1) / 2 : longer + here / 2;
        lag->time_ns[i] += crossing * (upper_ns - lower_ns);
        longer += here;
        upper_ns = lower_ns;
    }
    lag->max_ns = LS_MAX(lag->max_ns, longest_ns);
}

void ls_lag_merge(struct ls_lag *into, const struct ls_lag *from) {
    into->observed_ns += from->observed_ns;
    into->max_ns = LS_MAX(into->max_ns, from->max_ns);
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        into->time_ns[i] += from->time_ns[i];
}

static double upper_bound_ns(const struct ls_lag *lag, unsigned bucket) {
    return bucket == ls_bucket_of((uint64_t)lag->max_ns) ? lag->max_ns : ls_bucket_upper_ns(bucket);
}

double ls_lag_quantile_ns(const struct ls_lag *lag, double q) {
    double above_ns = (1 - q) * lag->observed_ns;
    for (unsigned i = ls_bucket_of((uint64_t)lag->max_ns) + 1; i-- > 0;) {
        if (lag->time_ns[i] > above_ns) {
            double upper_ns = upper_bound_ns(lag, i);
            return upper_ns - (upper_ns - ls_bucket_lower_ns(i)) * above_ns / lag->time_ns[i];
        }
        above_ns -= lag->time_ns[i];
    }
    return 0;
}

double ls_lag_mean_ns(const struct ls_lag *lag) {
    double sum = 0;
    for (unsigned i = 0; i <= ls_bucket_of((uint64_t)lag->max_ns); i++)
        sum += lag->time_ns[i] * (ls_bucket_lower_ns(i) + upper_bound_ns(lag, i)) / 2;
    return lag->observed_ns > 0 ? sum / lag->observed_ns : 0;
}

struct ls_lag_summary ls_lag_summarize(const struct ls_lag *lag) {
    if (lag->observed_ns <= 0)
        return (struct ls_lag_summary){NAN, NAN, NAN, NAN};
    return (struct ls_lag_summary){ls_lag_quantile_ns(lag, 0.5), ls_lag_quantile_ns(lag, 0.9),
                                   ls_lag_quantile_ns(lag, 0.99), lag->max_ns};
}

void ls_lag_to_histogram(const struct ls_lag *lag, struct ls_histogram *histogram) {
    *histogram = (struct ls_histogram){.max_ns = (uint64_t)lag->max_ns};
    /* Rounding the running total keeps narrow buckets from all rounding to nothing. */
    double above_ns = 0;
    for (unsigned i = LS_BUCKET_COUNT; i-- > 0;) {
        above_ns += lag->time_ns[i];
        double total_ns = i == 0 ? LS_MAX(above_ns, lag->observed_ns) : above_ns;
        uint64_t count = (uint64_t)ceil(total_ns / LS_LAG_ARRIVAL_NS);
        histogram->buckets[i] = count - histogram->count;
        histogram->count = count;
    }
    histogram->sum_ns = (uint64_t)LS_MIN(ls_lag_mean_ns(lag) * (double)histogram->count, 0x1p63);
}
