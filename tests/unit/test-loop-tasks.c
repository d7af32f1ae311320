/* Ids, other threads, libuv's own handles, and a loop's beginning and end. */
#include "loop-support.h"

#include <unistd.h>

static void never_ready(loopscope_loop *loop LS_UNUSED, int events LS_UNUSED,
                        void *data LS_UNUSED) {
    fail();
}

enum { KINDS = 12 };

/* Queues a task of each kind that can be cancelled for sure. */
static void queue_each_kind(loopscope_loop *loop, int fd, void *data, loopscope_id ids[KINDS]) {
    size_t count = 0;
    for (int phase = LOOPSCOPE_PENDING; phase <= LOOPSCOPE_CLOSE; phase++)
        ids[count++] = loopscope_defer(loop, phase, say, data);
    ids[count++] = loopscope_next_tick(loop, say, data);
    ids[count++] = loopscope_queue_microtask(loop, say, data);
    ids[count++] = loopscope_post(loop, say, data);
    ids[count++] = loopscope_set_timeout(loop, 0, say, data);
    ids[count++] = loopscope_set_timeout(loop, UINT64_MAX, say, data);
    ids[count++] = loopscope_set_interval(loop, 1, say, data);
    ids[count++] = loopscope_watch(loop, fd, LOOPSCOPE_READABLE, never_ready, data);
}

static void every_kind_can_be_named_and_cancelled_once(void **state LS_UNUSED) {
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    for (int policy = LOOPSCOPE_NODE; policy <= LOOPSCOPE_BROWSER; policy++) {
        loopscope_loop *loop = OPEN(.policy = policy);
        loopscope_id ids[KINDS];
        queue_each_kind(loop, fds[0], "cancelled", ids);
        for (size_t i = 0; i < KINDS; i++) {
            void *data = NULL;
            assert_int_equal(loopscope_name(loop, ids[i], "name"), ids[i]);
            assert_int_equal(loopscope_cancel(loop, ids[i], &data), 0);
            assert_string_equal(data, "cancelled");
        }
        loopscope_set_timeout(loop, 0, say, "reuses-a-slot");
        for (size_t i = 0; i < KINDS; i++) {
            assert_int_equal(loopscope_cancel(loop, ids[i], NULL), -ENOENT);
            assert_int_equal(loopscope_name(loop, ids[i], "name"), -ENOENT);
        }
        FINISH(loop, NULL, "reuses-a-slot");
    }
    close(fds[0]);
    close(fds[1]);
}

static void bad_arguments_are_errors(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    assert_int_equal(loopscope_queue_microtask(loop, NULL, NULL), -EINVAL);
    assert_int_equal(loopscope_set_timeout(loop, 1, NULL, NULL), -EINVAL);
    assert_int_equal(loopscope_defer(loop, LOOPSCOPE_CLOSE + 1, say, ""), -EINVAL);
    assert_int_equal(loopscope_watch(loop, -1, LOOPSCOPE_READABLE, never_ready, NULL), -EBADF);
    assert_int_equal(loopscope_watch(loop, 0, 64, never_ready, NULL), -EINVAL);
    assert_int_equal(loopscope_name(loop, -ENOMEM, "name"), -ENOMEM);
    assert_int_equal(loopscope_cancel(loop, LOOPSCOPE_CURRENT, NULL), -ENOENT);
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++)
        assert_int_equal(loopscope_cancel(loop, ls_test_random(&seed) >> (1 + i % 62), NULL),
                         -ENOENT);
    FINISH(loop, NULL, "");
}

static void options_of_other_sizes_are_read_as_far_as_they_are_known(void **state LS_UNUSED) {
    struct {
        struct loopscope_options known;
        uint64_t newer;
    } options = {.known = {.size = sizeof(options), .data = &options}};
    loopscope_loop *loop = NULL;
    assert_int_equal(loopscope_create(&options.known, &loop), 0);
    assert_ptr_equal(loopscope_data(loop), &options);
    assert_int_equal(loopscope_destroy(loop), 0);

    options.newer = 1;
    assert_int_equal(loopscope_create(&options.known, &loop), -E2BIG);
    options.known.size = 0;
    assert_int_equal(loopscope_create(&options.known, &loop), -EINVAL);
    options.known.size = offsetof(struct loopscope_options, data);
    assert_int_equal(loopscope_create(&options.known, &loop), 0);
    assert_null(loopscope_data(loop));
    assert_int_equal(loopscope_destroy(loop), 0);
}

static void misuse(loopscope_loop *loop, void *data LS_UNUSED) {
    loopscope_queue_microtask(loop, say, "microtask");
    assert_int_equal(loopscope_run(loop, NULL, NULL), -EBUSY);
    assert_int_equal(loopscope_step(loop, false), -EBUSY);
    assert_int_equal(loopscope_destroy(loop), -EBUSY);
    loopscope_drain(loop);
    say(loop, "task");
}

static void a_task_cannot_run_drain_or_destroy_its_loop(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    FINISH(loop, misuse, "task microtask");
}

static void run_three_times(loopscope_loop *loop, void *counter) {
    if (++*(int *)counter == 3)
        assert_int_equal(loopscope_cancel(loop, LOOPSCOPE_CURRENT, NULL), 0);
}

static void only_referenced_timers_keep_the_loop_alive(void **state LS_UNUSED) {
    int runs = 0;
    loopscope_loop *loop = OPEN();
    loopscope_set_interval(loop, 0, run_three_times, &runs);
    assert_int_equal(loopscope_keep_alive(loop, loopscope_set_timeout(loop, 0, say, "due"), false),
                     0);
    loopscope_keep_alive(loop, loopscope_set_interval(loop, 600000, say, "far"), false);
    assert_int_equal(loopscope_keep_alive(loop, loopscope_next_tick(loop, say, "tick"), false),
                     -EINVAL);
    FINISH(loop, NULL, "tick due");
    assert_int_equal(runs, 3);
}

static void switch_to_reading(loopscope_loop *loop, int events, void *fds) {
    say(loop, events == LOOPSCOPE_WRITABLE ? "writable" : "readable");
    if (events == LOOPSCOPE_WRITABLE)
        assert_int_equal(write(((int *)fds)[1], "x", 1), 1);
    int next = events == LOOPSCOPE_WRITABLE ? LOOPSCOPE_READABLE : 0;
    assert_int_equal(loopscope_rewatch(loop, LOOPSCOPE_CURRENT, next), 0);
}

static void a_watch_can_change_what_it_waits_for(void **state LS_UNUSED) {
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    loopscope_loop *loop = OPEN();
    assert_true(loopscope_watch(loop, fds[0], LOOPSCOPE_WRITABLE, switch_to_reading, fds) > 0);
    assert_int_equal(loopscope_watch(loop, fds[0], LOOPSCOPE_READABLE, never_ready, NULL), -EEXIST);
    FINISH(loop, NULL, "writable readable");
    close(fds[0]);
    close(fds[1]);
}

static uv_sem_t started, may_finish;
static int discarded;

static void hold_a_thread(void *data LS_UNUSED) {
    uv_sem_post(&started);
    uv_sem_wait(&may_finish);
}

static void count_discard(loopscope_fn fn, void *data) {
    assert_true(fn == say || fn == NULL);
    assert_string_equal(data, "dropped");
    discarded++;
}

static void work_can_be_cancelled_until_the_pool_takes_it(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    loopscope_id first = loopscope_queue_work(loop, hold_a_thread, say, "first");
    loopscope_id second = loopscope_queue_work(loop, no_work, say, "second");
    uv_sem_wait(&started);
    assert_int_equal(loopscope_cancel(loop, first, NULL), -EBUSY);
    assert_int_equal(loopscope_cancel(loop, second, NULL), 0);
    uv_sem_post(&may_finish);
    FINISH(loop, NULL, "first");
}

static void destroying_discards_each_waiting_task_once(void **state LS_UNUSED) {
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    for (int adopt = 0; adopt < 2; adopt++) {
        uv_loop_t uv;
        assert_int_equal(uv_loop_init(&uv), 0);
        loopscope_loop *loop = OPEN(.uv = adopt ? &uv : NULL, .discard = count_discard,
                                    .policy = adopt ? LOOPSCOPE_BROWSER : LOOPSCOPE_NODE);
        loopscope_id ids[KINDS];
        queue_each_kind(loop, fds[0], "dropped", ids);
        loopscope_queue_work(loop, hold_a_thread, say, "dropped");
        loopscope_queue_work(loop, no_work, say, "dropped");
        uv_sem_wait(&started);
        uv_sem_post(&may_finish);

        discarded = 0;
        assert_int_equal(loopscope_destroy(loop), 0);
        assert_int_equal(uv_run(&uv, UV_RUN_DEFAULT), 0);
        assert_int_equal(uv_loop_close(&uv), 0);
        assert_int_equal(discarded, KINDS + 2);
        assert_string_equal(trace, "");
    }
    close(fds[0]);
    close(fds[1]);
}

static void on_uv_timer(uv_timer_t *handle) {
    loopscope_loop *loop = handle->data;
    say(loop, "callback");
    loopscope_queue_microtask(loop, say, "microtask");
    loopscope_next_tick(loop, say, "tick");
}

static void on_uv_timer_with_drain(uv_timer_t *handle) {
    on_uv_timer(handle);
    loopscope_drain(handle->data);
}

static void check_two_uv_timers(uv_timer_cb callback, const char *expected) {
    loopscope_loop *loop = OPEN();
    uv_timer_t timers[2];
    for (size_t i = 0; i < 2; i++) {
        uv_timer_init(loopscope_uv(loop), &timers[i]);
        timers[i].data = loop;
        uv_timer_start(&timers[i], callback, 1, 0);
    }
    assert_int_equal(loopscope_run(loop, NULL, NULL), 0);
    assert_int_equal(loopscope_destroy(loop), -EBUSY);
    for (size_t i = 0; i < 2; i++)
        uv_close((uv_handle_t *)&timers[i], NULL);
    assert_int_equal(loopscope_destroy(loop), 0);
    assert_string_equal(trace, expected);
}

static void libuv_callbacks_drain_when_they_ask_or_else_later(void **state LS_UNUSED) {
    check_two_uv_timers(on_uv_timer_with_drain, "callback tick microtask callback tick microtask");
    check_two_uv_timers(on_uv_timer, "callback callback tick tick microtask microtask");
}

enum { THREADS = 4, POSTS = 5000 };

static struct poster {
    loopscope_loop *loop;
    uv_thread_t thread;
    uintptr_t received;
} posters[THREADS];

static void receive(loopscope_loop *loop, void *data) {
    struct poster *poster = &posters[(uintptr_t)data % THREADS];
    assert_int_equal((uintptr_t)data / THREADS, poster->received);
    if (++poster->received == POSTS)
        loopscope_release(loop);
}

static void post_many(void *data) {
    struct poster *poster = data;
    for (uintptr_t i = 0; i < POSTS; i++) {
        if (loopscope_post(poster->loop, receive, (void *)(i * THREADS + (poster - posters))) < 0)
            abort();
    }
}

static void posts_from_each_thread_arrive_in_order(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    for (size_t i = 0; i < THREADS; i++) {
        posters[i].loop = loop;
        loopscope_hold(loop);
        assert_int_equal(uv_thread_create(&posters[i].thread, post_many, &posters[i]), 0);
    }
    FINISH(loop, NULL, "");
    for (size_t i = 0; i < THREADS; i++) {
        uv_thread_join(&posters[i].thread);
        assert_int_equal(posters[i].received, POSTS);
    }
}

static void post_a_word(loopscope_loop *loop, void *word) {
    loopscope_post(loop, say, word);
}

static void a_post_from_the_last_task_still_runs(void **state LS_UNUSED) {
    loopscope_loop *loop = OPEN();
    loopscope_defer(loop, LOOPSCOPE_CLOSE, post_a_word, "posted");
    FINISH(loop, NULL, "posted");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_can_be_named_and_cancelled_once),
        cmocka_unit_test(bad_arguments_are_errors),
        cmocka_unit_test(options_of_other_sizes_are_read_as_far_as_they_are_known),
        cmocka_unit_test(a_task_cannot_run_drain_or_destroy_its_loop),
        cmocka_unit_test(only_referenced_timers_keep_the_loop_alive),
        cmocka_unit_test(a_watch_can_change_what_it_waits_for),
        cmocka_unit_test(work_can_be_cancelled_until_the_pool_takes_it),
        cmocka_unit_test(destroying_discards_each_waiting_task_once),
        cmocka_unit_test(libuv_callbacks_drain_when_they_ask_or_else_later),
        cmocka_unit_test(posts_from_each_thread_arrive_in_order),
        cmocka_unit_test(a_post_from_the_last_task_still_runs),
    };
    setenv("UV_THREADPOOL_SIZE", "1", 1);
    uv_sem_init(&started, 0);
    uv_sem_init(&may_finish, 0);
    return cmocka_run_group_tests(tests, record_nothing, NULL);
}
