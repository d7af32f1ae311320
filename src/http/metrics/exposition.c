#include "http/metrics/exposition.h"

#define BOUND(seconds)                                                                             \
    { #seconds, seconds, 0 }

static const struct ls_classic_bucket bounds[] = {
    BOUND(0),      BOUND(0.0001), BOUND(0.00025), BOUND(0.0005), BOUND(0.001),
    BOUND(0.0025), BOUND(0.005),  BOUND(0.01),    BOUND(0.025),  BOUND(0.05),
    BOUND(0.1),    BOUND(0.25),   BOUND(0.5),     BOUND(1),      BOUND(2.5),
    BOUND(5),      BOUND(10),     BOUND(30),      BOUND(60),
};
_Static_assert(LS_COUNTOF(bounds) <= LS_MOST_BOUNDS, "raise LS_MOST_BOUNDS");

size_t ls_classic_buckets(const struct ls_series *series,
                          struct ls_classic_bucket buckets[LS_MOST_BOUNDS]) {
    const uint64_t *native = series->histogram->buckets;
    uint64_t below = native[0];
    size_t count = 0;
    unsigned next = 1;
    for (size_t i = series->often_zero ? 0 : 1; i < LS_COUNTOF(bounds); i++) {
        /* The native bucket of the next nanosecond is the first that reaches past the bound. */
        unsigned end = ls_bucket_of((uint64_t)(bounds[i].seconds * LS_SECOND) + 1);
        for (; next < end; next++)
            below += native[next];
        buckets[count] = bounds[i];
        buckets[count++].count = below;
    }
    return count;
}

static struct ls_exemplar exemplar_of(const struct ls_example *example, double value) {
    if (!example->end_ns)
        return (struct ls_exemplar){0};
    return (struct ls_exemplar){
        {{"trace_id", example->trace.trace_id}, {"span_id", example->trace.span_id}},
        value,
        example->end_ns};
}

struct ls_exemplar ls_counter_exemplar(const struct ls_series *series) {
    return series->example_count ? exemplar_of(series->examples, 1) : (struct ls_exemplar){0};
}

struct ls_exemplar ls_bucket_exemplar(const struct ls_series *series,
                                      const struct ls_classic_bucket *buckets, size_t count,
                                      size_t index) {
    struct ls_exemplar latest = {0};
    for (size_t i = 0; i < series->example_count; i++) {
        const struct ls_example *example = &series->examples[i];
        double seconds = (double)example->lag_ns / LS_SECOND;
        if (example->end_ns > latest.time_ns &&
            (index == 0 || seconds > buckets[index - 1].seconds) &&
            (index == count || seconds <= buckets[index].seconds))
            latest = exemplar_of(example, seconds);
    }
    return latest;
}
