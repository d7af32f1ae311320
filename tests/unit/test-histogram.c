#include "support.h"

#include <math.h>
#include <stdlib.h>

#include "core/histogram.h"

static void buckets_are_prometheus_native_buckets(void **state LS_UNUSED) {
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        uint64_t ns = ls_test_duration_ns(&seed);
        long index = lroundl(ceill(log2l((long double)ns / 1e9L) * LS_BUCKETS_PER_OCTAVE));
        assert_int_equal((long)ls_bucket_of(ns) + LS_BUCKET_NATIVE_INDEX, index);
    }
}

static void every_bound_belongs_to_the_bucket_below_it(void **state LS_UNUSED) {
    assert_true(ls_bucket_upper_ns(-LS_BUCKET_NATIVE_INDEX) == 1e9);
    for (unsigned bucket = 0; bucket + 1 < LS_BUCKET_COUNT; bucket++) {
        uint64_t bound = (uint64_t)ls_bucket_upper_ns(bucket);
        assert_int_equal(ls_bucket_of(bound), bucket);
        assert_int_equal(ls_bucket_of(bound + 1), bucket + 1);
    }
    assert_int_equal(ls_bucket_of(0), 0);
    assert_int_equal(ls_bucket_of(UINT64_MAX), LS_BUCKET_COUNT - 1);
}

static int by_value(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void merged_quantiles_match_the_sorted_data(void **state LS_UNUSED) {
    static uint64_t values[3000];
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round, sum = 0;
        size_t count = 1 + ls_test_random(&seed) % LS_COUNTOF(values);
        struct ls_histogram halves[2] = {0};
        for (size_t i = 0; i < count; i++) {
            sum += values[i] = ls_test_duration_ns(&seed);
            ls_histogram_add(&halves[ls_test_random(&seed) % 2], values[i]);
        }
        ls_histogram_merge(&halves[0], &halves[1]);
        qsort(values, count, sizeof(*values), by_value);

        assert_int_equal(halves[0].count, count);
        assert_int_equal(halves[0].sum_ns, sum);
        assert_true(ls_histogram_quantile_ns(&halves[0], 1) == (double)values[count - 1]);
        for (int permille = 1; permille < 1000; permille += 37) {
            double q = permille / 1000.0;
            double exact = (double)values[(size_t)ceil(q * (double)count) - 1];
            assert_true(fabs(ls_histogram_quantile_ns(&halves[0], q) - exact) <= exact * 0.011);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_are_prometheus_native_buckets),
        cmocka_unit_test(every_bound_belongs_to_the_bucket_below_it),
        cmocka_unit_test(merged_quantiles_match_the_sorted_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
