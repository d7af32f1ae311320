#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "store/interval.h"

static void fill(struct ls_histogram *histogram, uint64_t *seed) {
    for (uint64_t left = ls_test_random(seed) % 2000; left; left--)
        ls_histogram_add(histogram, ls_test_duration_ns(seed));
}

static void buckets_come_back_exactly_and_add_up(void **state LS_UNUSED) {
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        struct ls_histogram expected = {0}, decoded = {0};
        for (int part = 0; part < 3; part++) {
            struct ls_histogram one = {0};
            uint8_t blob[LS_BUCKETS_MOST_BYTES];
            fill(&one, &seed);
            uint64_t many = ls_test_random(&seed) >> (5 + ls_test_random(&seed) % 59);
            one.buckets[round % 2 ? 0 : LS_BUCKET_COUNT - 1] += many;
            one.count += many;
            ls_histogram_merge(&expected, &one);
            struct ls_blob written = {blob, ls_buckets_put(blob, one.buckets)};
            assert_true(ls_buckets_add(written, &decoded));
        }
        assert_int_equal(decoded.count, expected.count);
        assert_memory_equal(decoded.buckets, expected.buckets, sizeof(expected.buckets));
    }
}

static void the_worst_buckets_fit_the_stated_size(void **state LS_UNUSED) {
    uint64_t buckets[LS_BUCKET_COUNT];
    uint8_t blob[2 * LS_BUCKETS_MOST_BYTES];
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        buckets[i] = i % 2 ? 1 : (UINT64_C(1) << 62) - 1;
    assert_true(ls_buckets_put(blob, buckets) - blob <= LS_BUCKETS_MOST_BYTES);
}

static void malformed_buckets_are_refused(void **state LS_UNUSED) {
    struct ls_histogram histogram = {0};
    const uint8_t unfinished[] = {0x04, 0x80}, negative[] = {0x02}, beyond[] = {0xff, 0x7f, 0x04};
    assert_false(ls_buckets_add(ls_blob_of(unfinished, sizeof(unfinished)), &histogram));
    assert_false(ls_buckets_add(ls_blob_of(negative, sizeof(negative)), &histogram));
    assert_false(ls_buckets_add(ls_blob_of(beyond, sizeof(beyond)), &histogram));
    assert_true(ls_buckets_add(ls_blob_of(NULL, 0), &histogram));
}

static void an_interval_comes_back_exactly_and_no_prefix_passes(void **state LS_UNUSED) {
    static struct ls_interval interval, decoded;
    static uint8_t blob[LS_INTERVAL_MOST_BYTES];
    for (uint64_t round = 0; round < 50; round++) {
        uint64_t seed = round;
        ls_interval_clear(&interval);
        ls_interval_clear(&decoded);
        interval.wait_ns = ls_test_duration_ns(&seed);
        interval.counts.yields = ls_test_random(&seed);
        interval.time_ns[round % LS_PHASE_COUNT][round % LS_QUEUE_COUNT] = ls_test_random(&seed);
        for (int i = 0; i < 5; i++)
            fill(&interval.metrics[ls_test_random(&seed) % LS_METRIC_RECORDED], &seed);

        size_t size = (size_t)(ls_interval_pack(blob, &interval) - blob);
        assert_true(ls_interval_unpack(ls_blob_of(blob, size), &decoded));
        assert_int_equal(memcmp(&decoded, &interval, sizeof(interval)), 0);
        size_t cut = 1 + ls_test_random(&seed) % (size - 1);
        assert_false(ls_interval_unpack(ls_blob_of(blob, cut), &decoded));
    }
}

static void spans_keep_their_starts_and_splits(void **state LS_UNUSED) {
    struct ls_span spans[200] = {0}, span;
    uint8_t bytes[LS_COUNTOF(spans) * LS_SPAN_MOST_BYTES], *end = bytes;
    uint64_t seed = 7, clock_ns = LS_SECOND;
    for (size_t i = 0; i < LS_COUNTOF(spans); i++) {
        spans[i].start_ns = clock_ns + (i % 2 ? ls_test_duration_ns(&seed) : 0);
        spans[i].phase = i % LS_PHASE_COUNT;
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            spans[i].time_ns[queue] = ls_test_random(&seed) % 2 ? ls_test_duration_ns(&seed) : 0;
        end = ls_spans_put(end, &clock_ns, &spans[i]);
    }

    struct ls_blob blob = {bytes, end};
    clock_ns = LS_SECOND;
    for (size_t i = 0; i < LS_COUNTOF(spans); i++) {
        assert_true(ls_spans_next(&blob, &clock_ns, &span));
        assert_memory_equal(&span, &spans[i], sizeof(span));
    }
    assert_false(ls_spans_next(&blob, &clock_ns, &span));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_come_back_exactly_and_add_up),
        cmocka_unit_test(the_worst_buckets_fit_the_stated_size),
        cmocka_unit_test(malformed_buckets_are_refused),
        cmocka_unit_test(an_interval_comes_back_exactly_and_no_prefix_passes),
        cmocka_unit_test(spans_keep_their_starts_and_splits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
