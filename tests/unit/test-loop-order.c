/* The order of phases and queues. tests/e2e/order.test.cjs compares it with real runtimes. */
#include "loop-support.h"

#include <unistd.h>

static void promise_entry(loopscope_loop *loop, void *data LS_UNUSED) {
    say(loop, "1");
    loopscope_set_timeout(loop, 0, say, "timeout");
    say(loop, "2"); /* A promise's executor runs at once. */
    loopscope_queue_microtask(loop, say, "then");
    say(loop, "3");
}

static void synchronous_code_then_microtasks_then_timers(void **state LS_UNUSED) {
    for (int policy = LOOPSCOPE_NODE; policy <= LOOPSCOPE_BROWSER; policy++) {
        loopscope_loop *loop = OPEN(.policy = policy);
        FINISH(loop, promise_entry, "1 2 3 then timeout");
    }
}

static void tick_entry(loopscope_loop *loop, void *data LS_UNUSED) {
    loopscope_set_timeout(loop, 0, say, "timeout");
    loopscope_queue_microtask(loop, say, "promise");
    loopscope_next_tick(loop, say, "nextTick");
}

static void ticks_run_before_microtasks_except_in_a_browser(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN(.policy = LOOPSCOPE_NODE);
    FINISH(loop, tick_entry, "nextTick promise timeout");
    loop = OPEN(.policy = LOOPSCOPE_NODE_LEGACY);
    FINISH(loop, tick_entry, "nextTick promise timeout");
    loop = OPEN(.policy = LOOPSCOPE_BROWSER);
    FINISH(loop, tick_entry, "promise nextTick timeout");
}

static void timer_and_immediate(loopscope_loop *loop, void *data LS_UNUSED) {
    loopscope_set_timeout(loop, 0, say, "timeout");
    loopscope_set_immediate(loop, say, "immediate");
}

static void a_due_timer_precedes_an_immediate_except_after_io(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    FINISH(loop, timer_and_immediate, "timeout immediate");
    loop = OPEN();
    loopscope_queue_work(loop, no_work, timer_and_immediate, NULL);
    FINISH(loop, NULL, "immediate timeout");
    loop = OPEN();
    loopscope_set_timeout(loop, 0, timer_and_immediate, NULL);
    FINISH(loop, NULL, "immediate timeout");
}

static void steps_and_later_runs_also_begin_with_timers(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    timer_and_immediate(loop, NULL);
    assert_int_equal(loopscope_step(loop, false), 0);
    loopscope_set_timeout(loop, 2, say, "late");
    assert_int_equal(loopscope_run(loop, NULL, NULL), 0);
    FINISH(loop, timer_and_immediate, "timeout immediate late timeout immediate");
}

static void timer_with_jobs(loopscope_loop *loop, void *data) {
    char **words = data;
    say(loop, words[0]);
    loopscope_next_tick(loop, say, words[1]);
    loopscope_queue_microtask(loop, say, words[2]);
}

static void two_timers(loopscope_loop *loop, void *data LS_UNUSED) {
    static const char *words[][3] = {{"t1", "n1", "p1"}, {"t2", "n2", "p2"}};
    loopscope_set_timeout(loop, 0, timer_with_jobs, words[0]);
    loopscope_set_timeout(loop, 0, timer_with_jobs, words[1]);
}

static void node_drains_after_each_timer_and_legacy_after_all(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN(.policy = LOOPSCOPE_NODE);
    FINISH(loop, two_timers, "t1 n1 p1 t2 n2 p2");
    loop = OPEN(.policy = LOOPSCOPE_NODE_LEGACY);
    FINISH(loop, two_timers, "t1 t2 n1 n2 p1 p2");
}

static void say_readable(loopscope_loop *loop, int events, void *word) {
    assert_int_equal(events, LOOPSCOPE_READABLE);
    say(loop, word);
    assert_int_equal(loopscope_cancel(loop, LOOPSCOPE_CURRENT, NULL), 0);
}

static void every_phase_runs_in_its_turn(void **state LS_UNUSED) {
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    assert_int_equal(write(fds[1], "x", 1), 1);
    loopscope_loop *loop = OPEN();
    loopscope_defer(loop, LOOPSCOPE_CLOSE, say, "close");
    loopscope_defer(loop, LOOPSCOPE_CHECK, say, "check");
    loopscope_watch(loop, fds[0], LOOPSCOPE_READABLE, say_readable, "poll");
    loopscope_defer(loop, LOOPSCOPE_PREPARE, say, "prepare");
    loopscope_defer(loop, LOOPSCOPE_IDLE, say, "idle");
    loopscope_defer(loop, LOOPSCOPE_PENDING, say, "pending");
    loopscope_set_timeout(loop, 0, say, "timers");
    FINISH(loop, NULL, "timers pending idle prepare poll check close");
    close(fds[0]);
    close(fds[1]);
}

/* Queues itself three times in one phase, or for -1 as a 0 ms timer. */
struct repeater {
    int phase, left;
    const char *word;
};

static void repeat(loopscope_loop *loop, void *data) {
    struct repeater *repeater = data;
    say(loop, (void *)repeater->word);
    if (--repeater->left > 0 && repeater->phase < 0)
        loopscope_set_timeout(loop, 0, repeat, repeater);
    else if (repeater->left > 0)
        loopscope_defer(loop, repeater->phase, repeat, repeater);
}

static void a_task_that_queues_itself_runs_once_an_iteration(void **state LS_UNUSED) {
    struct repeater repeaters[] = {
        {-1, 3, "t"},
        {LOOPSCOPE_PENDING, 3, "p"},
        {LOOPSCOPE_IDLE, 3, "i"},
        {LOOPSCOPE_PREPARE, 3, "r"},
        {LOOPSCOPE_CHECK, 3, "c"},
        {LOOPSCOPE_CLOSE, 3, "x"},
    };
    loopscope_loop *loop = OPEN();
    for (size_t i = 0; i < LS_COUNTOF(repeaters); i++)
        repeat(loop, &repeaters[i]);
    FINISH(loop, NULL, "t p i r c x t p i r c x t p i r c x");
}

static void the_cap_moves_the_loop_on(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN(.max_per_phase = 2);
    for (int i = 0; i < 5; i++) {
        loopscope_set_timeout(loop, 0, say, "t");
        loopscope_post(loop, say, "p");
        loopscope_set_immediate(loop, say, "i");
    }
    FINISH(loop, NULL, "t t p p i i t t p p i i t p i");
}

static void count_ready(loopscope_loop *loop LS_UNUSED, int events LS_UNUSED, void *counter) {
    ++*(int *)counter;
}

static void under_the_cap_busy_descriptors_take_turns(void **state LS_UNUSED) {
    enum { WATCHES = 6, STEPS = 30 };
    int fds[WATCHES][2], calls[WATCHES] = {0}, total = 0;
    loopscope_loop *loop = OPEN(.max_per_phase = 1);
    for (int i = 0; i < WATCHES; i++) {
        assert_int_equal(pipe(fds[i]), 0);
        loopscope_watch(loop, fds[i][1], LOOPSCOPE_WRITABLE, count_ready, &calls[i]);
    }
    for (int i = 0; i < STEPS; i++)
        assert_int_equal(loopscope_step(loop, false), 1);
    assert_int_equal(loopscope_destroy(loop), 0);
    for (int i = 0; i < WATCHES; i++) {
        assert_true(calls[i] >= STEPS / WATCHES - 1);
        total += calls[i];
        close(fds[i][0]);
        close(fds[i][1]);
    }
    assert_in_range(total, STEPS, 2 * STEPS); /* One in poll and one in pending. */
}

static void poll_waits_only_until_there_is_something_to_do(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    loopscope_hold(loop);
    loopscope_step(loop, false);
    assert_int_equal(loopscope_poll_timeout(loop), -1);
    loopscope_id timer = loopscope_set_timeout(loop, 60000, say, "timer");
    assert_in_range(loopscope_poll_timeout(loop), 50000, 60001);
    loopscope_set_immediate(loop, say, "immediate");
    assert_int_equal(loopscope_poll_timeout(loop), 0);
    assert_int_equal(loopscope_step(loop, true), 1);
    assert_in_range(loopscope_poll_timeout(loop), 50000, 60001);
    loopscope_cancel(loop, timer, NULL);
    loopscope_release(loop);
    FINISH(loop, NULL, "immediate");
}

static void read_timeout(uv_prepare_t *handle) {
    *(int *)handle->data = uv_backend_timeout(handle->loop);
}

static void block_then_set_timer(loopscope_loop *loop, void *data LS_UNUSED) {
    uv_sleep(30);
    loopscope_set_timeout(loop, 5, say, "timer");
    loopscope_stop(loop);
}

static void slow_tasks_do_not_make_poll_oversleep(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    int timeout_ms = -1;
    uv_prepare_t prepare = {.data = &timeout_ms};
    uv_prepare_init(loopscope_uv(loop), &prepare);
    uv_prepare_start(&prepare, read_timeout);
    loopscope_hold(loop);
    loopscope_step(loop, false);
    loopscope_defer(loop, LOOPSCOPE_IDLE, block_then_set_timer, NULL);
    loopscope_step(loop, true);
    assert_in_range(timeout_ms, 0, 6);
    uv_close((uv_handle_t *)&prepare, NULL);
    loopscope_release(loop);
    FINISH(loop, NULL, "timer");
}

struct alarm {
    uint64_t due_ns;
    loopscope_id id;
    int runs;
};

static void ring(loopscope_loop *loop LS_UNUSED, void *data) {
    struct alarm *alarm = data;
    assert_true(uv_hrtime() >= alarm->due_ns);
    alarm->runs++;
}

static void timers_fire_once_and_never_early_unless_cancelled(void **state LS_UNUSED) {
    static struct alarm alarms[3000];
    uint64_t seed = 3;
    for (int policy = LOOPSCOPE_NODE; policy <= LOOPSCOPE_BROWSER; policy++) {
        loopscope_loop *loop = OPEN(.policy = policy);
        for (size_t i = 0; i < LS_COUNTOF(alarms); i++) {
            uint64_t ms = ls_test_random(&seed) % (i % 2 ? 60 : 3);
            alarms[i] = (struct alarm){.due_ns = uv_hrtime() + ms * LS_MS};
            alarms[i].id = loopscope_set_timeout(loop, ms, ring, &alarms[i]);
            struct alarm *other = &alarms[ls_test_random(&seed) % (i + 1)];
            other->runs += loopscope_cancel(loop, other->id, NULL) == 0;
            if (i % 100 == 0)
                loopscope_step(loop, false);
        }
        FINISH(loop, NULL, "");
        for (size_t i = 0; i < LS_COUNTOF(alarms); i++)
            assert_int_equal(alarms[i].runs, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(synchronous_code_then_microtasks_then_timers),
        cmocka_unit_test(ticks_run_before_microtasks_except_in_a_browser),
        cmocka_unit_test(a_due_timer_precedes_an_immediate_except_after_io),
        cmocka_unit_test(steps_and_later_runs_also_begin_with_timers),
        cmocka_unit_test(node_drains_after_each_timer_and_legacy_after_all),
        cmocka_unit_test(every_phase_runs_in_its_turn),
        cmocka_unit_test(a_task_that_queues_itself_runs_once_an_iteration),
        cmocka_unit_test(the_cap_moves_the_loop_on),
        cmocka_unit_test(under_the_cap_busy_descriptors_take_turns),
        cmocka_unit_test(poll_waits_only_until_there_is_something_to_do),
        cmocka_unit_test(slow_tasks_do_not_make_poll_oversleep),
        cmocka_unit_test(timers_fire_once_and_never_early_unless_cancelled),
    };
    return cmocka_run_group_tests(tests, record_nothing, NULL);
}
