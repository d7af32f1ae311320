/* The starvation guard. */
#include "loop-support.h"

#include <unistd.h>

static uint64_t yields_of(const loopscope_loop *loop) {
    struct loopscope_stats stats = {.size = sizeof(stats)};
    assert_int_equal(loopscope_get_stats(loop, &stats), 0);
    return stats.yields;
}

/* A random tree of ticks and microtasks, whose shape does not depend on the order it runs in. */
static struct {
    uint64_t order; /* A hash of the order so far. */
    int runs;
} tree;

static void grow(loopscope_loop *loop, void *data) {
    uint64_t seed = (uintptr_t)data, depth = seed & 7;
    tree.order = tree.order * 31 + seed;
    tree.runs++;
    for (uint64_t left = depth < 5 ? 1 + ls_test_random(&seed) % 3 : 0; left > 0; left--) {
        uintptr_t child = (ls_test_random(&seed) & ~UINT64_C(7)) | (depth + 1);
        (child & 8 ? loopscope_next_tick : loopscope_queue_microtask)(loop, grow, (void *)child);
    }
}

static void yielding_keeps_the_order_of_the_jobs(void **state LS_UNUSED) {
    for (uintptr_t seed = 0; seed < 100; seed++) {
        uint64_t expected = 0;
        for (uint64_t slice = 0; slice < 5; slice++) {
            tree.order = tree.runs = 0;
            loopscope_loop *loop = OPEN(.yield_after_jobs = slice, .policy = seed % 3);
            assert_int_equal(loopscope_run(loop, grow, (void *)(seed << 3)), 0);
            expected = slice ? expected : tree.order;
            assert_int_equal(tree.order, expected);
            assert_int_equal(yields_of(loop), slice ? (tree.runs - 2) / slice : 0);
            assert_int_equal(loopscope_destroy(loop), 0);
        }
    }
}

static void timer_with_jobs(loopscope_loop *loop, void *data LS_UNUSED) {
    say(loop, "timer");
    loopscope_queue_microtask(loop, say, "its-microtask");
    loopscope_next_tick(loop, say, "its-tick");
}

static void microtask_with_tick(loopscope_loop *loop, void *word) {
    say(loop, word);
    loopscope_next_tick(loop, say, "m1-tick");
}

static void jobs_queued_meanwhile_wait_behind_those_of_their_queue(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN(.yield_after_jobs = 2);
    loopscope_set_timeout(loop, 0, timer_with_jobs, NULL);
    loopscope_queue_microtask(loop, say, "m1");
    loopscope_queue_microtask(loop, say, "m2");
    loopscope_queue_microtask(loop, say, "m3");
    FINISH(loop, NULL, "m1 m2 timer its-tick m3 its-microtask");

    loop = OPEN(.yield_after_jobs = 2);
    loopscope_set_timeout(loop, 0, timer_with_jobs, NULL);
    loopscope_queue_microtask(loop, microtask_with_tick, "m1");
    loopscope_queue_microtask(loop, say, "m2");
    loopscope_queue_microtask(loop, say, "m3");
    FINISH(loop, NULL, "m1 m2 timer m3 its-microtask m1-tick its-tick");
}

static void forever(loopscope_loop *loop, void *counter) {
    ++*(int *)counter;
    loopscope_queue_microtask(loop, forever, counter);
}

static void stop(loopscope_loop *loop, void *data LS_UNUSED) {
    loopscope_stop(loop);
}

static void stop_from_a_microtask(loopscope_loop *loop, void *data LS_UNUSED) {
    loopscope_queue_microtask(loop, stop, NULL);
}

static void timers_and_their_microtasks_run_during_an_endless_chain(void **state LS_UNUSED) {
    int runs = 0;
    loopscope_loop *loop = OPEN(.yield_after_ns = LS_MS);
    loopscope_set_timeout(loop, 10, stop_from_a_microtask, NULL);
    assert_int_equal(loopscope_run(loop, forever, &runs), 1);
    assert_true(yields_of(loop) >= 1);
    assert_int_equal(loopscope_destroy(loop), 0);
}

struct watcher {
    loopscope_loop *loop;
    int runs, calls;
};

static void on_writable(uv_poll_t *handle, int status LS_UNUSED, int events LS_UNUSED) {
    struct watcher *watcher = handle->data;
    /* One slice has run since the last poll, however many callbacks have asked for a drain. */
    assert_int_equal(watcher->runs, 10 * watcher->calls);
    if (watcher->calls++ == 0)
        loopscope_queue_microtask(watcher->loop, forever, &watcher->runs);
    loopscope_drain(watcher->loop);
    loopscope_drain(watcher->loop);
    if (watcher->calls == 20)
        uv_stop(handle->loop);
}

static void an_adopted_loop_polls_between_slices(void **state LS_UNUSED) {
    int fds[2];
    uv_loop_t uv;
    assert_int_equal(pipe(fds), 0);
    assert_int_equal(uv_loop_init(&uv), 0);
    struct watcher watcher = {.loop = OPEN(.uv = &uv, .yield_after_jobs = 10)};
    uv_poll_t poll = {.data = &watcher};
    uv_poll_init(&uv, &poll, fds[1]);
    uv_poll_start(&poll, UV_WRITABLE, on_writable);

    assert_int_equal(loopscope_run(watcher.loop, NULL, NULL), 1);
    assert_int_equal(watcher.calls, 20);
    assert_int_equal(loopscope_destroy(watcher.loop), 0);
    uv_close((uv_handle_t *)&poll, NULL);
    assert_int_equal(uv_run(&uv, UV_RUN_DEFAULT), 0);
    assert_int_equal(uv_loop_close(&uv), 0);
    close(fds[0]);
    close(fds[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yielding_keeps_the_order_of_the_jobs),
        cmocka_unit_test(jobs_queued_meanwhile_wait_behind_those_of_their_queue),
        cmocka_unit_test(timers_and_their_microtasks_run_during_an_endless_chain),
        cmocka_unit_test(an_adopted_loop_polls_between_slices),
    };
    return cmocka_run_group_tests(tests, record_nothing, NULL);
}
