/* Base-2 exponential histograms of durations, 32 buckets to the octave.
 *
 * Bucket b holds (2^((b-1)/32 - 24), 2^(b/32 - 24)] seconds, so it is Prometheus's native bucket
 * b + LS_BUCKET_NATIVE_INDEX at schema 5. Bucket 0 also holds everything below 60 ns, and the last
 * one everything above 4,096 s. A bucket's midpoint is within 1.1% of any value in it. */
#ifndef LS_HISTOGRAM_H
#define LS_HISTOGRAM_H

#include "core/base.h"

enum {
    LS_BUCKET_SCALE = 5,
    LS_BUCKETS_PER_OCTAVE = 1 << LS_BUCKET_SCALE,
    LS_BUCKET_NATIVE_INDEX = -24 * LS_BUCKETS_PER_OCTAVE,
    LS_BUCKET_COUNT = 36 * LS_BUCKETS_PER_OCTAVE + 1,
};

/* Zero-initialised is empty. */
struct ls_histogram {
    uint64_t count, sum_ns, max_ns;
    uint64_t buckets[LS_BUCKET_COUNT];
};

extern const uint64_t ls_bucket_mantissas[LS_BUCKETS_PER_OCTAVE];
extern const uint8_t ls_bucket_guesses[64];

static inline unsigned ls_bucket_of(uint64_t ns) {
    if (ns < 60)
        return 0;
    unsigned zeros = (unsigned)__builtin_clzll(ns);
    uint64_t mantissa = ns << zeros;
    unsigned below = ls_bucket_guesses[(mantissa >> 57) & 63];
    below += mantissa > ls_bucket_mantissas[below];
    unsigned bucket = (63 - zeros) * LS_BUCKETS_PER_OCTAVE + below - 188;
    return LS_MIN(bucket, LS_BUCKET_COUNT - 1U);
}

/* The inclusive upper bound, the exclusive lower bound, and the value that stands for a bucket. */
static inline double ls_bucket_upper_ns(unsigned bucket) {
    unsigned position = bucket + 188;
    double mantissa = (double)ls_bucket_mantissas[position % LS_BUCKETS_PER_OCTAVE];
    return mantissa * 0x1p-63 * (double)(INT64_C(1) << position / LS_BUCKETS_PER_OCTAVE);
}

static inline double ls_bucket_lower_ns(unsigned bucket) {
    return bucket ? ls_bucket_upper_ns(bucket - 1) : 0;
}

static inline double ls_bucket_middle_ns(unsigned bucket) {
    return (ls_bucket_lower_ns(bucket) + ls_bucket_upper_ns(bucket)) / 2;
}

void ls_histogram_add(struct ls_histogram *histogram, uint64_t ns);
void ls_histogram_merge(struct ls_histogram *into, const struct ls_histogram *from);

/* The nearest-rank quantile for 0 <= q <= 1, never above the maximum; 0 when empty. */
double ls_histogram_quantile_ns(const struct ls_histogram *histogram, double q);

#endif
