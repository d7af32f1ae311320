#include "support.h"

#include <errno.h>

#include "stress/sweep.h"

/* A loop whose victims wait as long as its storm, except that one trial is disturbed. */
struct model {
    int trials, disturbed, failing;
};

static int run_model(void *context, struct ls_load load, struct ls_trial *trial) {
    struct model *model = context;
    bool disturbed = ++model->trials == model->disturbed;
    *trial = (struct ls_trial){.load = load};
    trial->victims[LS_VICTIM_ECHO].p99_ns = disturbed ? 1e12 : (double)(load.jobs * load.work_ns);
    return model->trials == model->failing ? -EPIPE : 0;
}

static struct ls_trials trials;

static void a_sweep_brackets_the_limit_despite_a_hiccup(void **state LS_UNUSED) {
    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        struct ls_stress_plan plan = {
            .storm = i % 2 ? LS_STORM_BLOCKING : LS_STORM_TICK,
            .chain = true,
            .load = {1, LS_US + ls_test_random(&seed) % LS_MS},
            .limit_ns = 2 * LS_MS + ls_test_random(&seed) % LS_SECOND,
        };
        plan.load = ls_stress_load_for(&plan, 16 * plan.limit_ns);
        assert_int_equal(ls_stress_check(&plan, NULL), 0);
        assert_int_equal(
            ls_stress_sweep(&plan, run_model, &(struct model){.disturbed = i % 9}, &trials), 0);

        assert_true(trials.held >= 0 && trials.broke >= 0 && trials.count < 30);
        struct ls_trial held = trials.all[trials.held], broke = trials.all[trials.broke];
        assert_true(held.load.jobs * held.load.work_ns <= plan.limit_ns);
        assert_true(broke.load.jobs * broke.load.work_ns > plan.limit_ns);
        uint64_t low = *ls_stress_swept(&plan, &held.load),
                 high = *ls_stress_swept(&plan, &broke.load);
        assert_true(high - low <= LS_MAX(high / 20, 1));
    }
}

static void a_sweep_ends_at_either_end_of_its_range(void **state LS_UNUSED) {
    struct ls_stress_plan plan = {
        .storm = LS_STORM_TICK, .load = {300, LS_MS}, .limit_ns = LS_SECOND};
    assert_int_equal(ls_stress_sweep(&plan, run_model, &(struct model){0}, &trials), 0);
    assert_int_equal(trials.broke, -1);
    assert_int_equal(trials.all[trials.held].load.jobs, 300);

    plan.load = (struct ls_load){5, 2 * LS_SECOND};
    assert_int_equal(ls_stress_sweep(&plan, run_model, &(struct model){0}, &trials), 0);
    assert_int_equal(trials.held, -1);
    assert_int_equal(trials.all[trials.broke].load.jobs, 1);

    assert_int_equal(ls_stress_sweep(&plan, run_model, &(struct model){.failing = 2}, &trials),
                     -EPIPE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_brackets_the_limit_despite_a_hiccup),
        cmocka_unit_test(a_sweep_ends_at_either_end_of_its_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
