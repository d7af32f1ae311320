#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/totals.h"
#include "http/connections/access.h"
#include "http/connections/listener.h"
#include "http/health.h"
#include "http/metrics/exposition.h"
#include "query/intervals/lag.h"

static void addresses_are_read_as_people_type_them(LS_UNUSED void **state) {
    static const struct {
        const char *typed, *url;
        bool local;
    } cases[] = {
        {"8080", "http://127.0.0.1:8080", true},
        {":8080", "http://127.0.0.1:8080", true},
        {"LocalHost", "http://127.0.0.1:7878", true},
        {"http://localhost:80/", "http://127.0.0.1:80", true},
        {"127.0.0.2:0", "http://127.0.0.2:0", true},
        {"[::1]:9", "http://[::1]:9", true},
        {"::1", "http://[::1]:7878", true},
        {"[::]", "http://[::]:7878", false},
        {"0.0.0.0:9", "http://0.0.0.0:9", false},
        {"192.0.2.1", "http://192.0.2.1:7878", false},
        {"unix:///run/a", "unix:/run/a", true},
        {"unix:a", "unix:a", true},
        {"./a", "unix:./a", true},
        {"a.sock", "unix:a.sock", true},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        struct ls_listener listener;
        assert_int_equal(ls_listener_parse(cases[i].typed, &listener, NULL), 0);
        assert_string_equal(listener.url, cases[i].url);
        assert_int_equal(ls_listener_is_local(&listener), cases[i].local);
    }
}

static void bad_addresses_are_refused(LS_UNUSED void **state) {
    char long_path[200] = "/";
    memset(long_path + 1, 'a', sizeof(long_path) - 2);
    const char *const bad[] = {"65536",
                               ":http",
                               "name:80",
                               "1.2.3",
                               "[::1",
                               "[::1]x",
                               "unix:",
                               "https://127.0.0.1:1",
                               "http://127.0.0.1:1/a",
                               long_path,
                               long_path + 1};
    for (size_t i = 0; i < LS_COUNTOF(bad); i++)
        assert_int_equal(ls_listener_parse(bad[i], &(struct ls_listener){0}, NULL), -EINVAL);
}

static void only_the_whole_token_admits(LS_UNUSED void **state) {
    struct ls_access access = {0};
    assert_true(ls_access_admits(&access, NULL));
    assert_int_equal(ls_access_set_token(&access, "0123456789abcdef", NULL), 0);
    assert_true(ls_access_admits(&access, "Bearer 0123456789abcdef"));
    assert_true(ls_access_admits(&access, "bearer  0123456789abcdef"));

    const char *const wrong[] = {NULL,
                                 "",
                                 "Bearer ",
                                 "0123456789abcdef",
                                 "Bearer 0123456789abcde",
                                 "Bearer 0123456789abcdef0",
                                 "Bearer 0123456789abcdeF"};
    for (size_t i = 0; i < LS_COUNTOF(wrong); i++)
        assert_false(ls_access_admits(&access, wrong[i]));
}

static void a_host_must_be_an_address_or_a_listed_name(LS_UNUSED void **state) {
    struct ls_access access = {.hosts = (const char *[]){"Ops.example:443"}, .host_count = 1};
    const char *const known[] = {"localhost", "LOCALHOST.:1", "127.0.0.1:7878", "[::1]:80",
                                 "ops.example"};
    const char *const unknown[] = {"",
                                   ".",
                                   "[",
                                   "a.example",
                                   "localhost.a.example",
                                   "127.0.0.1.a.example:80",
                                   "a.ops.example"};
    for (size_t i = 0; i < LS_COUNTOF(known); i++)
        assert_true(ls_access_knows_host(&access, known[i]));
    for (size_t i = 0; i < LS_COUNTOF(unknown); i++)
        assert_false(ls_access_knows_host(&access, unknown[i]));
}

static void a_collector_that_goes_silent_is_failing(LS_UNUSED void **state) {
    struct ls_health health = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct ls_error problem;
    assert_int_equal(ls_health_get(&health, 100 * LS_SECOND, &problem), LS_NO_COLLECTOR);
    ls_health_set(&health, "the disk is full", LS_SECOND);
    assert_int_equal(ls_health_get(&health, LS_SECOND, &problem), LS_NOT_COLLECTING);
    assert_string_equal(problem.message, "the disk is full");
    ls_health_set(&health, NULL, 2 * LS_SECOND);
    assert_int_equal(ls_health_get(&health, 3 * LS_SECOND, &problem), LS_COLLECTING);
    assert_int_equal(ls_health_get(&health, 60 * LS_SECOND, &problem), LS_NOT_COLLECTING);
}

static void classic_buckets_never_flatter(LS_UNUSED void **state) {
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct ls_histogram histogram = {0};
        uint64_t ns = ls_test_duration_ns(&seed);
        ls_histogram_add(&histogram, ns);
        struct ls_classic_bucket buckets[LS_MOST_BOUNDS];
        size_t count = ls_classic_buckets(&(struct ls_series){.histogram = &histogram}, buckets);
        assert_true(count > 10);
        for (size_t i = 0; i < count; i++) {
            double share = (double)ns / LS_SECOND / buckets[i].seconds;
            assert_true(buckets[i].count ? share <= 1 : share > 0.978);
        }
    }
}

static void cumulative_lag_never_falls(LS_UNUSED void **state) {
    static struct ls_service_totals totals;
    uint64_t seed = 2;
    for (int round = 0; round < 1000; round++) {
        struct ls_histogram before = totals.lag;
        double sum_before_ns = totals.lag_sum_ns;
        /* Often a new longest, which is where the derivation changes its shape. */
        uint64_t ns = LS_MIN(ls_test_duration_ns(&seed),
                             totals.sum.metrics[LS_METRIC_BUSY].max_ns * 1.02 + 50);
        ls_histogram_add(&totals.sum.metrics[LS_METRIC_BUSY], ns);
        totals.sum.wait_ns += ls_test_random(&seed) % 1000;
        ls_totals_derive_lag(&totals);
        assert_true(totals.lag_sum_ns >= sum_before_ns);
        for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
            assert_true(totals.lag.buckets[i] >= before.buckets[i]);
    }
}

static void one_long_block_weighs_as_much_as_its_time(LS_UNUSED void **state) {
    static struct ls_service_totals totals = {.sum.wait_ns = 70 * LS_SECOND};
    ls_histogram_add(&totals.sum.metrics[LS_METRIC_BUSY], 30 * LS_SECOND);
    ls_totals_derive_lag(&totals);
    totals.lag.max_ns = UINT64_MAX;
    assert_float_equal(totals.lag.count * LS_LAG_ARRIVAL_NS / 1e9, 100, 0.4);
    assert_float_equal(ls_histogram_quantile_ns(&totals.lag, 0.5) / 1e9, 0, 1e-7);
    assert_float_equal(ls_histogram_quantile_ns(&totals.lag, 0.9) / 1e9, 20, 0.6);
    assert_float_equal(totals.lag_sum_ns / (double)totals.lag.count / 1e9, 4.5, 0.1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_as_people_type_them),
        cmocka_unit_test(bad_addresses_are_refused),
        cmocka_unit_test(only_the_whole_token_admits),
        cmocka_unit_test(a_host_must_be_an_address_or_a_listed_name),
        cmocka_unit_test(a_collector_that_goes_silent_is_failing),
        cmocka_unit_test(classic_buckets_never_flatter),
        cmocka_unit_test(cumulative_lag_never_falls),
        cmocka_unit_test(one_long_block_weighs_as_much_as_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
