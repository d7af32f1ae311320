#include "support.h"

#include <math.h>

#include "query/intervals/lag.h"

enum { ITERATIONS = 300 };

static const struct ls_histogram none;

/* The definition, solved by bisection. */
static double exact_quantile_ns(const uint64_t *busy_ns, double observed_ns, double q) {
    double low = 0, high = observed_ns;
    for (int step = 0; step < 80; step++) {
        double middle = (low + high) / 2, above_ns = 0;
        for (size_t i = 0; i < ITERATIONS; i++)
            above_ns += fmax(0, (double)busy_ns[i] - middle);
        *(above_ns > (1 - q) * observed_ns ? &low : &high) = middle;
    }
    return high;
}

static void quantiles_follow_the_definition(LS_UNUSED void **state) {
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        uint64_t busy_ns[ITERATIONS];
        struct ls_histogram busy = {0};
        for (size_t i = 0; i < ITERATIONS; i++) {
            busy_ns[i] = ls_test_duration_ns(&seed) / 1000 + 100;
            ls_histogram_add(&busy, busy_ns[i]);
        }
        struct ls_lag lag = {.observed_ns = (double)busy.sum_ns * (1.5 + (double)(round % 4))};
        ls_lag_add_busy(&lag, &busy, &none);
        for (const double *q = (const double[]){0.9, 0.99, 0.999, 1, 0}; *q > 0; q++) {
            double exact_ns = exact_quantile_ns(busy_ns, lag.observed_ns, *q);
            assert_true(fabs(ls_lag_quantile_ns(&lag, *q) - exact_ns) <= 0.02 * exact_ns);
        }
    }
}

static void one_long_block_outweighs_thousands_of_short_iterations(LS_UNUSED void **state) {
    struct ls_histogram busy = {0}, arrivals;
    for (int i = 0; i < 100000; i++)
        ls_histogram_add(&busy, 10 * LS_US);
    ls_histogram_add(&busy, 30 * LS_SECOND);
    struct ls_lag lag = {.observed_ns = 100e9};
    ls_lag_add_busy(&lag, &busy, &none);
    assert_true(ls_lag_quantile_ns(&lag, 0.5) == 0);
    assert_true(fabs(ls_lag_quantile_ns(&lag, 0.9) - 20e9) < 1e6);
    assert_true(fabs(ls_lag_mean_ns(&lag) - 4.5e9) < 1e7);

    ls_lag_to_histogram(&lag, &arrivals);
    assert_int_equal(arrivals.count, 100 * LS_SECOND / LS_LAG_ARRIVAL_NS);
    assert_true(fabs(ls_histogram_quantile_ns(&arrivals, 0.9) - 20e9) < 0.011 * 20e9);
}

static void an_idle_loop_has_no_lag(LS_UNUSED void **state) {
    struct ls_lag lag = {.observed_ns = 5e9};
    ls_lag_add_busy(&lag, &none, &none);
    assert_true(ls_lag_quantile_ns(&lag, 1) == 0);
}

static void the_parts_of_an_iteration_add_up_to_it(LS_UNUSED void **state) {
    struct ls_histogram busy = {0};
    ls_histogram_add(&busy, 400 * LS_MS);
    struct ls_lag whole = {.observed_ns = 1e9}, parts = whole;
    ls_lag_add_busy(&whole, &busy, &none);
    ls_lag_add_busy(&parts, &busy, &busy);
    ls_lag_add_part(&parts, 0, 150e6);
    ls_lag_add_part(&parts, 150e6, 400e6);
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        assert_true(fabs(whole.time_ns[i] - parts.time_ns[i]) < 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_follow_the_definition),
        cmocka_unit_test(one_long_block_outweighs_thousands_of_short_iterations),
        cmocka_unit_test(an_idle_loop_has_no_lag),
        cmocka_unit_test(the_parts_of_an_iteration_add_up_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
