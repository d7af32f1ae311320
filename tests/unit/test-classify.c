#include "support.h"

#include "analysis/causes/classify.h"

enum { EVERYTHING = 2 * LS_MEASURES_STACKS - 1 };

static const struct ls_circumstances usual = {50 * LS_MS, EVERYTHING, false, false};

static void spend(struct ls_stall *stall, unsigned phase, unsigned queue, uint64_t ms) {
    stall->time_ns[phase][queue] += ms * LS_MS;
    stall->duration_ns += ms * LS_MS;
    stall->sampled_ns += ms * LS_MS;
}

/* `count` callbacks of `ms` each. */
static struct ls_stall callbacks(unsigned phase, uint64_t count, uint64_t ms) {
    struct ls_stall stall = {.state = LS_STALL_ENDED,
                             .counts = {.iterations = 9, .callbacks = count}};
    spend(&stall, phase, LS_QUEUE_CALLBACK, count * ms);
    stall.callback = stall.job = (struct ls_piece){ms * LS_MS, phase, LS_QUEUE_CALLBACK};
    return stall;
}

static struct ls_stall drain(unsigned phase, uint64_t ticks, uint64_t tick_ms, uint64_t microtasks,
                             uint64_t microtask_ms) {
    struct ls_stall stall = callbacks(phase, 1, 0);
    spend(&stall, phase, LS_QUEUE_TICK, tick_ms);
    spend(&stall, phase, LS_QUEUE_MICROTASK, microtask_ms);
    stall.drain =
        (struct ls_drain){tick_ms * LS_MS, microtask_ms * LS_MS, ticks, microtasks, phase, 0};
    stall.job = (struct ls_piece){3 * LS_MS, phase, LS_QUEUE_MICROTASK};
    return stall;
}

static struct ls_stall with_gc(struct ls_stall stall, uint64_t pauses, uint64_t ms) {
    spend(&stall, LS_PHASE_TIMERS, LS_QUEUE_GC, pauses * ms);
    stall.gc = (struct ls_piece){ms * LS_MS, LS_PHASE_TIMERS, LS_QUEUE_GC};
    return stall;
}

static struct ls_class classify(struct ls_stall stall) {
    return ls_classify(&stall, &usual);
}

static void few_slow_callbacks_block_and_many_short_ones_flood(LS_UNUSED void **state) {
    struct ls_class one = classify(callbacks(LS_PHASE_CHECK, 1, 400));
    assert_int_equal(one.kind, LS_KIND_BLOCKED_CALLBACK);
    assert_int_equal(one.phase, LS_PHASE_CHECK);
    assert_int_equal(one.queue, LS_QUEUE_CALLBACK);
    assert_int_equal(classify(callbacks(LS_PHASE_POLL, 3, 30)).kind, LS_KIND_BLOCKED_CALLBACK);
    assert_int_equal(classify(callbacks(LS_PHASE_POLL, 8, 60)).kind, LS_KIND_BLOCKED_CALLBACK);

    struct ls_class flood = classify(callbacks(LS_PHASE_TIMERS, 10, 10));
    assert_int_equal(flood.kind, LS_KIND_CALLBACK_FLOOD);
    assert_int_equal(flood.jobs, 10);
}

static void the_larger_share_of_a_drain_names_the_starvation(LS_UNUSED void **state) {
    struct ls_class ticks = classify(drain(LS_PHASE_POLL, 500, 210, 9000, 190));
    assert_int_equal(ticks.kind, LS_KIND_TICK_STARVATION);
    assert_int_equal(ticks.jobs, 500);
    assert_int_equal(classify(drain(LS_PHASE_POLL, 500, 100, 10, 200)).kind,
                     LS_KIND_MICROTASK_STARVATION);
}

static void slow_code_after_an_await_is_not_starvation(LS_UNUSED void **state) {
    struct ls_class alone = classify(drain(LS_PHASE_POLL, 0, 0, 1, 300));
    assert_int_equal(alone.kind, LS_KIND_BLOCKED_CALLBACK);
    assert_int_equal(alone.queue, LS_QUEUE_MICROTASK);

    struct ls_stall among_many = drain(LS_PHASE_POLL, 0, 0, 5000, 300);
    among_many.job.ns = 280 * LS_MS;
    assert_int_equal(classify(among_many).kind, LS_KIND_BLOCKED_CALLBACK);
}

static void a_few_dozen_microtasks_starve_only_if_they_were_seen_to(LS_UNUSED void **state) {
    struct ls_stall stall = drain(LS_PHASE_POLL, 0, 0, 30, 70);
    assert_int_equal(classify(stall).kind, LS_KIND_MICROTASK_STARVATION);
    stall.sampled_ns = 10 * LS_MS;
    assert_int_equal(classify(stall).kind, LS_KIND_BLOCKED_CALLBACK);
    assert_int_equal(classify(stall).jobs, 30);
    stall.sampled_ns = 70 * LS_MS;
    stall.job.ns = 30 * LS_MS;
    assert_int_equal(classify(stall).kind, LS_KIND_BLOCKED_CALLBACK);
}

static void one_sample_does_not_make_a_long_job(LS_UNUSED void **state) {
    struct ls_stall stall = drain(LS_PHASE_POLL, 0, 0, 5000, 55);
    stall.sampled_ns = stall.job.ns;
    assert_int_equal(classify(stall).kind, LS_KIND_MICROTASK_STARVATION);
}

static void gc_is_blamed_only_when_no_job_is(LS_UNUSED void **state) {
    assert_int_equal(classify(with_gc(callbacks(LS_PHASE_TIMERS, 1, 60), 1, 90)).kind, LS_KIND_GC);
    assert_int_equal(classify(with_gc(callbacks(LS_PHASE_TIMERS, 1, 5), 5, 20)).kind, LS_KIND_GC);
    assert_int_equal(classify(with_gc(callbacks(LS_PHASE_TIMERS, 30, 1), 5, 20)).kind, LS_KIND_GC);
    assert_int_equal(classify(with_gc(callbacks(LS_PHASE_TIMERS, 1, 120), 9, 20)).kind,
                     LS_KIND_BLOCKED_CALLBACK);
}

static void suspended_time_is_no_codes(LS_UNUSED void **state) {
    struct ls_stall stall = callbacks(LS_PHASE_POLL, 1, 720);
    stall.suspended_ns = 700 * LS_MS;
    assert_int_equal(classify(stall).kind, LS_KIND_SUSPENDED);
    assert_int_equal(classify(stall).standing, LS_STANDING_NOTE);

    stall.suspended_ns = 500 * LS_MS;
    assert_int_equal(classify(stall).kind, LS_KIND_BLOCKED_CALLBACK);
    assert_int_equal(classify(stall).length_ns, 220 * LS_MS);
}

static void what_is_not_measured_is_not_claimed(LS_UNUSED void **state) {
    struct ls_circumstances bare = {.threshold_ns = 50 * LS_MS};
    struct ls_stall stall = callbacks(LS_PHASE_POLL, 1, 400);
    stall.counts.callbacks = stall.callback.ns = stall.job.ns = 0;
    assert_int_equal(ls_classify(&stall, &bare).kind, LS_KIND_BLOCKED_CALLBACK);
    assert_int_equal(ls_classify(&stall, &bare).phase, LS_NO_PHASE);

    stall.job.ns = 4 * LS_MS;
    assert_int_equal(ls_classify(&stall, &bare).kind, LS_KIND_CALLBACK_FLOOD);
    assert_int_equal(ls_classify(&stall, &bare).jobs, LS_UNKNOWN);
}

static void work_beyond_the_loop_counts_only_if_it_starved_or_was_stopped(LS_UNUSED void **state) {
    enum { STARTUP = LS_PHASE_STARTUP, OUTSIDE = LS_PHASE_OUTSIDE };
    static const struct {
        unsigned phase, state;
        bool starved, first, killed, worker;
        unsigned standing, reported;
    } cases[] = {
        {STARTUP, LS_STALL_ENDED, 0, 1, 0, 0, LS_STANDING_NOTE, STARTUP},
        {STARTUP, LS_STALL_ENDED, 1, 1, 0, 0, LS_STANDING_FAULT, STARTUP},
        {STARTUP, LS_STALL_CUT, 0, 1, 0, 0, LS_STANDING_NOTE, STARTUP},
        {STARTUP, LS_STALL_CUT, 0, 1, 1, 0, LS_STANDING_FAULT, STARTUP},
        {STARTUP, LS_STALL_CUT, 0, 1, 0, 1, LS_STANDING_FAULT, STARTUP},
        {OUTSIDE, LS_STALL_ENDED, 0, 1, 0, 0, LS_STANDING_NOTE, STARTUP},
        {OUTSIDE, LS_STALL_ENDED, 1, 1, 0, 0, LS_STANDING_FAULT, OUTSIDE},
        {OUTSIDE, LS_STALL_OPEN, 0, 1, 0, 0, LS_STANDING_FAULT, OUTSIDE},
        {OUTSIDE, LS_STALL_ENDED, 0, 0, 0, 0, LS_STANDING_NONE, OUTSIDE},
        {OUTSIDE, LS_STALL_CUT, 0, 0, 0, 0, LS_STANDING_NONE, OUTSIDE},
        {OUTSIDE, LS_STALL_CUT, 0, 0, 1, 0, LS_STANDING_FAULT, OUTSIDE},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        unsigned phase = cases[i].phase;
        struct ls_stall stall =
            cases[i].starved ? drain(phase, 0, 0, 900, 300) : callbacks(phase, 1, 300);
        stall.state = cases[i].state;
        stall.counts.iterations = cases[i].first ? 0 : 9;
        struct ls_circumstances given = {50 * LS_MS, EVERYTHING, cases[i].worker, cases[i].killed};
        struct ls_class class = ls_classify(&stall, &given);
        if (class.standing != cases[i].standing || class.phase != cases[i].reported)
            fail_msg("case %zu has standing %u and phase %u", i, class.standing, class.phase);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_slow_callbacks_block_and_many_short_ones_flood),
        cmocka_unit_test(the_larger_share_of_a_drain_names_the_starvation),
        cmocka_unit_test(slow_code_after_an_await_is_not_starvation),
        cmocka_unit_test(a_few_dozen_microtasks_starve_only_if_they_were_seen_to),
        cmocka_unit_test(one_sample_does_not_make_a_long_job),
        cmocka_unit_test(gc_is_blamed_only_when_no_job_is),
        cmocka_unit_test(suspended_time_is_no_codes),
        cmocka_unit_test(what_is_not_measured_is_not_claimed),
        cmocka_unit_test(work_beyond_the_loop_counts_only_if_it_starved_or_was_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
