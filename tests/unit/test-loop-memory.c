/* Allocation: none in the steady state, and an error code wherever one fails. The linker's --wrap
 * sends the library's calls here. */
#include "loop-support.h"

#include <unistd.h>

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

static long allocations, failing = -1;

static bool fails(void) {
    return allocations++ == failing;
}

void *__wrap_malloc(size_t size) {
    return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size) {
    return fails() ? NULL : __real_realloc(old, size);
}

static int fds[2];
static int accepted, refused, ran;

static void tally(loopscope_id id) {
    assert_true(id > 0 || id == -ENOMEM);
    accepted += id > 0;
    refused += id < 0;
}

static void run_once(loopscope_loop *loop, void *counter) {
    count_run(loop, counter);
    loopscope_cancel(loop, LOOPSCOPE_CURRENT, NULL);
}

static void on_writable(loopscope_loop *loop, int events LS_UNUSED, void *counter) {
    run_once(loop, counter);
}

/* More of each kind than its first allocation holds. */
static void queue_everything(loopscope_loop *loop, void *data LS_UNUSED) {
    for (uint64_t i = 0; i < 70; i++) {
        for (int phase = LOOPSCOPE_PENDING; phase <= LOOPSCOPE_CLOSE; phase++)
            tally(loopscope_defer(loop, phase, count_run, &ran));
        tally(loopscope_next_tick(loop, count_run, &ran));
        tally(loopscope_queue_microtask(loop, count_run, &ran));
        tally(loopscope_post(loop, count_run, &ran));
        tally(loopscope_set_timeout(loop, i % 2, count_run, &ran));
        tally(loopscope_queue_work(loop, no_work, count_run, &ran));
        loopscope_id far = loopscope_set_timeout(loop, 600000 + i % 10, count_run, &ran);
        tally(far);
        if (far > 0)
            ran += loopscope_keep_alive(loop, far, false) == 0;
    }
    tally(loopscope_set_interval(loop, 1, run_once, &ran));
    tally(loopscope_watch(loop, fds[1], LOOPSCOPE_WRITABLE, on_writable, &ran));
}

static void any_failed_allocation_refuses_one_task_and_loses_none(void **state LS_UNUSED) {
    for (int policy = LOOPSCOPE_NODE; policy <= LOOPSCOPE_BROWSER; policy += 2) {
        struct loopscope_options options = {.size = sizeof(options), .policy = policy};
        int refusals = 0;
        for (failing = 0, allocations = 1; failing < allocations; failing++) {
            allocations = accepted = refused = ran = 0;
            loopscope_loop *loop = NULL;
            int rc = loopscope_create(&options, &loop);
            if (rc < 0) {
                assert_int_equal(rc, -ENOMEM);
                assert_null(loop);
                allocations++;
                continue;
            }
            assert_int_equal(loopscope_run(loop, queue_everything, NULL), 0);
            assert_int_equal(loopscope_destroy(loop), 0);
            assert_int_equal(ran, accepted);
            assert_in_range(refused, 0, 1);
            refusals += refused;
        }
        assert_true(refusals > 30);
    }
    failing = -1;
}

static void churn(loopscope_loop *loop, void *round) {
    for (uint64_t i = 0; i < 50; i++) {
        for (int phase = LOOPSCOPE_PENDING; phase <= LOOPSCOPE_CLOSE; phase++)
            loopscope_defer(loop, phase, count_run, &ran);
        loopscope_next_tick(loop, count_run, &ran);
        loopscope_queue_microtask(loop, count_run, &ran);
        loopscope_post(loop, count_run, &ran);
        loopscope_set_timeout(loop, 0, count_run, &ran);
        loopscope_queue_work(loop, no_work, count_run, &ran);
        uint64_t new_delay = 1000 + 50 * (uintptr_t)round + i;
        loopscope_cancel(loop, loopscope_set_timeout(loop, new_delay, count_run, &ran), NULL);
    }
    loopscope_watch(loop, fds[1], LOOPSCOPE_WRITABLE, on_writable, &ran);
}

static void the_steady_state_allocates_nothing(void **state LS_UNUSED) {
    assert_int_equal(uv_replace_allocator(__wrap_malloc, __wrap_realloc, __wrap_calloc, free), 0);
    for (int policy = LOOPSCOPE_NODE; policy <= LOOPSCOPE_BROWSER; policy++) {
        loopscope_loop *loop = OPEN(.policy = policy);
        assert_int_equal(loopscope_run(loop, churn, NULL), 0);
        allocations = ran = 0;
        for (uintptr_t round = 1; round <= 100; round++)
            assert_int_equal(loopscope_run(loop, churn, (void *)round), 0);
        assert_int_equal(allocations, 0);
        assert_int_equal(ran, 100 * (50 * 10 + 1));
        assert_int_equal(loopscope_destroy(loop), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_failed_allocation_refuses_one_task_and_loses_none),
        cmocka_unit_test(the_steady_state_allocates_nothing),
    };
    return pipe(fds) != 0 || cmocka_run_group_tests(tests, record_nothing, NULL);
}
