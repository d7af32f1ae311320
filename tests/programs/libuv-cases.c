/* An ordinary libuv program with a known behaviour for each case. It prints its own measurements as
 * JSON.
 *
 *     libuv-cases CASE */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "core/base.h"

#define KEEP __attribute__((noinline))

static uv_loop_t *loop;
static uv_timer_t timer, second_timer;

static double since_ms(uint64_t start_ns) {
    return (double)(uv_hrtime() - start_ns) / 1e6;
}

/* Always inlined, so that its caller is the innermost function that a user would recognise. */
static inline __attribute__((always_inline)) double spin(double ms) {
    uint64_t start_ns = uv_hrtime();
    while (since_ms(start_ns) < ms) {
        for (volatile int i = 0; i < 10000; i++)
            continue;
    }
    return since_ms(start_ns);
}

static void after(uint64_t timeout_ms, uv_timer_cb callback) {
    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, callback, timeout_ms, 0);
}

/* One callback in each phase, a different time in each, for some rounds. */
static struct {
    double timers, pending, idle, prepare, poll, check, close;
    /* How long the kernel kept the thread from a CPU between those callbacks. */
    double stolen;
    int rounds;
    uv_idle_t idle_handle;
    uv_prepare_t prepare_handle;
    uv_check_t check_handle;
    uv_async_t async;
    uv_pipe_t pipe;
    uv_write_t write;
} phases;

static double waited_for_cpu_ms(void) {
    static int fd;
    char text[128] = "", *second;
    fd = fd ? fd : open("/proc/thread-self/schedstat", O_RDONLY);
    if (pread(fd, text, sizeof(text) - 1, 0) <= 0)
        return 0;
    strtoull(text, &second, 10);
    return strtod(second, NULL) / 1e6;
}

static uint64_t begin_work(void) {
    uint64_t start_ns = uv_hrtime();
    phases.stolen += waited_for_cpu_ms();
    return start_ns;
}

static double end_work(uint64_t start_ns) {
    phases.stolen -= waited_for_cpu_ms();
    return since_ms(start_ns);
}

static double work(double ms) {
    uint64_t start_ns = begin_work();
    spin(ms);
    return end_work(start_ns);
}

static void in_idle(uv_idle_t *handle) {
    phases.idle += work(6);
    uv_idle_stop(handle);
}

static void in_prepare(uv_prepare_t *handle) {
    phases.prepare += work(5);
    uv_prepare_stop(handle);
}

static void in_check(uv_check_t *handle) {
    phases.check += work(3);
    uv_check_stop(handle);
}

static void in_poll(uv_async_t *handle LS_UNUSED) {
    phases.poll += work(4);
}

static void in_pending(uv_write_t *request LS_UNUSED, int status LS_UNUSED) {
    phases.pending += work(7);
}

static void in_close(uv_handle_t *handle LS_UNUSED) {
    phases.close += work(2);
}

static void in_timers(uv_timer_t *handle) {
    uint64_t start_ns = begin_work();
    spin(8);
    uv_buf_t byte = uv_buf_init("x", 1);
    uv_write(&phases.write, (uv_stream_t *)&phases.pipe, &byte, 1, in_pending);
    uv_idle_start(&phases.idle_handle, in_idle);
    uv_prepare_start(&phases.prepare_handle, in_prepare);
    uv_check_start(&phases.check_handle, in_check);
    uv_async_send(&phases.async);
    uv_timer_init(loop, &second_timer);
    uv_close((uv_handle_t *)&second_timer, in_close);
    uv_update_time(loop);
    if (++phases.rounds < 10)
        uv_timer_start(handle, in_timers, 50, 0);
    phases.timers += end_work(start_ns);
}

static void run_phases(uv_run_mode mode) {
    int pair[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    uv_pipe_init(loop, &phases.pipe, 0);
    uv_pipe_open(&phases.pipe, pair[0]);
    uv_idle_init(loop, &phases.idle_handle);
    uv_prepare_init(loop, &phases.prepare_handle);
    uv_check_init(loop, &phases.check_handle);
    uv_async_init(loop, &phases.async, in_poll);
    uv_unref((uv_handle_t *)&phases.async);
    after(1, in_timers);
    phases.stolen = -waited_for_cpu_ms();
    while (uv_run(loop, mode))
        usleep(mode == UV_RUN_NOWAIT ? 1000 : 0);
    printf("{\"timers\":%f,\"pending\":%f,\"idle\":%f,\"prepare\":%f,\"poll\":%f,\"check\":%f,"
           "\"close\":%f,\"stolen\":%f}\n",
           phases.timers, phases.pending, phases.idle, phases.prepare, phases.poll, phases.check,
           phases.close, phases.stolen + waited_for_cpu_ms());
}

static void case_default(void) {
    run_phases(UV_RUN_DEFAULT);
}

static void case_once(void) {
    run_phases(UV_RUN_ONCE);
}

static void case_nowait(void) {
    run_phases(UV_RUN_NOWAIT);
}

static KEEP void compress_block(uv_timer_t *handle LS_UNUSED) {
    uint64_t start_ns = uv_hrtime();
    while (since_ms(start_ns) < 300) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
    printf("{\"ms\":%f}\n", since_ms(start_ns));
    fflush(stdout);
}

static void do_nothing(uv_timer_t *handle LS_UNUSED) {}

static uint64_t due_ms;

static void report_lateness(uv_timer_t *handle LS_UNUSED) {
    fprintf(stderr, "%f\n", since_ms(due_ms * LS_MS));
}

static void case_cpu(void) {
    after(10, compress_block);
    due_ms = uv_now(loop) + 60;
    uv_timer_init(loop, &second_timer);
    uv_timer_start(&second_timer, report_lateness, 60, 0);
    uv_run(loop, UV_RUN_DEFAULT);
}

static KEEP void wait_for_device(uv_timer_t *handle LS_UNUSED) {
    uint64_t start_ns = uv_hrtime();
    int rc = poll(NULL, 0, 300);
    printf("{\"ms\":%f,\"rc\":%d}\n", since_ms(start_ns), rc);
}

static void case_blocked(void) {
    after(10, wait_for_device);
    uv_run(loop, UV_RUN_DEFAULT);
}

/* Short sleeps between short computations: the pattern in which a signal cuts a sleep short. */
static KEEP void sleep_and_compute(uv_timer_t *handle LS_UNUSED) {
    int interrupted = 0, shortened = 0, sleeps = 0;
    for (uint64_t start_ns = uv_hrtime(); since_ms(start_ns) < 1000; sleeps++) {
        spin(0.2);
        uint64_t asleep_ns = uv_hrtime();
        interrupted +=
            nanosleep(&(struct timespec){.tv_nsec = 200 * LS_US}, NULL) < 0 && errno == EINTR;
        shortened += since_ms(asleep_ns) < 0.2;
    }
    printf("{\"sleeps\":%d,\"interrupted\":%d,\"shortened\":%d}\n", sleeps, interrupted, shortened);
}

static void case_sleeps(void) {
    after(1, sleep_and_compute);
    uv_run(loop, UV_RUN_DEFAULT);
}

static KEEP void resize_image(uv_work_t *job LS_UNUSED) {
    uv_sleep(150);
}

static void case_pool(void) {
    static uv_work_t jobs[5];
    setenv("UV_THREADPOOL_SIZE", "2", 1);
    for (size_t i = 0; i < LS_COUNTOF(jobs); i++)
        uv_queue_work(loop, &jobs[i], resize_image, NULL);
    uint64_t start_ns = uv_hrtime();
    uv_run(loop, UV_RUN_DEFAULT);
    printf("{\"ms\":%f}\n", since_ms(start_ns));
}

/* A file request in memory that still holds a finished uv_work_t, with its job in the same place.
 */
static void after_access(uv_fs_t *request) {
    printf("{\"result\":%d}\n", (int)request->result);
    uv_fs_req_cleanup(request);
}

static uv_fs_t reused;

static void reuse_request(uv_work_t *job LS_UNUSED, int status LS_UNUSED) {
    uv_fs_access(loop, &reused, "/", 0, after_access);
}

static void case_reused_request(void) {
    static uv_work_t first;
    uv_queue_work(loop, &first, resize_image, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_queue_work(loop, LS_CONTAINER_OF(&reused.work_req, uv_work_t, work_req), resize_image,
                  reuse_request);
    uv_run(loop, UV_RUN_DEFAULT);
}

/* Of five jobs that wait for one thread, the first, the third and the last are cancelled. */
static void case_cancelled(void) {
    static uv_work_t jobs[6];
    setenv("UV_THREADPOOL_SIZE", "1", 1);
    for (size_t i = 0; i < LS_COUNTOF(jobs); i++)
        uv_queue_work(loop, &jobs[i], resize_image, NULL);
    uint64_t start_ns = uv_hrtime();
    uv_sleep(50);
    if (uv_cancel((uv_req_t *)&jobs[3]) || uv_cancel((uv_req_t *)&jobs[5]) ||
        uv_cancel((uv_req_t *)&jobs[1]))
        abort();
    uv_run(loop, UV_RUN_DEFAULT);
    printf("{\"ms\":%f}\n", since_ms(start_ns));
}

static void queue_images(uv_getaddrinfo_t *request LS_UNUSED, int status LS_UNUSED,
                         struct addrinfo *found) {
    static uv_work_t jobs[2];
    uv_freeaddrinfo(found);
    for (size_t i = 0; i < LS_COUNTOF(jobs); i++)
        uv_queue_work(loop, &jobs[i], resize_image, NULL);
}

static void case_lookup_first(void) {
    static uv_getaddrinfo_t lookup;
    setenv("UV_THREADPOOL_SIZE", "1", 1);
    uv_getaddrinfo(loop, &lookup, queue_images, "127.0.0.1", NULL,
                   &(struct addrinfo){.ai_flags = AI_NUMERICHOST});
    uv_run(loop, UV_RUN_DEFAULT);
    puts("{}");
}

static void run_own_loop(uv_timer_cb callback) {
    uv_loop_t own;
    uv_timer_t own_timer;
    uv_loop_init(&own);
    uv_timer_init(&own, &own_timer);
    uv_timer_start(&own_timer, callback, 1, 0);
    uv_run(&own, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&own_timer, NULL);
    uv_run(&own, UV_RUN_DEFAULT);
    if (uv_loop_close(&own) != 0)
        abort();
}

static void *in_thread(void *unused LS_UNUSED) {
    run_own_loop(compress_block);
    return NULL;
}

/* The process lives until its last thread ends, and the probe's must not be that one. */
static void case_threads(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    after(1, do_nothing);
    uv_run(loop, UV_RUN_DEFAULT);
    pthread_exit(NULL);
}

static KEEP void compress_for_long(uv_timer_t *handle LS_UNUSED) {
    struct timespec used = {0};
    while (used.tv_sec == 0 && used.tv_nsec < (long)(150 * LS_MS)) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

static void *in_crowd(void *unused LS_UNUSED) {
    run_own_loop(compress_for_long);
    return NULL;
}

static void case_crowd(void) {
    pthread_t threads[12];
    for (size_t i = 0; i < LS_COUNTOF(threads); i++)
        pthread_create(&threads[i], NULL, in_crowd, NULL);
    for (size_t i = 0; i < LS_COUNTOF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void case_many_loops(void) {
    for (int i = 0; i < 200; i++)
        run_own_loop(do_nothing);
    puts("{}");
}

static void case_fork(void) {
    after(1, do_nothing);
    uv_run(loop, UV_RUN_DEFAULT);
    pid_t child = fork();
    if (child == 0) {
        uv_loop_fork(loop);
        uv_timer_start(&timer, compress_block, 1, 0);
        uv_run(loop, UV_RUN_DEFAULT);
        return;
    }
    waitpid(child, NULL, 0);
}

static void become_daemon(uv_timer_t *handle) {
    pid_t child = fork();
    if (child == 0) {
        uv_loop_fork(loop);
        uv_timer_start(handle, compress_block, 10, 0);
    } else {
        _exit(0);
    }
}

static void cancel_lookup(uv_timer_t *handle);

/* The first lookup starts the pool, and a thread may take any before it can be cancelled. */
static void after_lookup(uv_getaddrinfo_t *lookup LS_UNUSED, int status, struct addrinfo *found) {
    static int cancelled;
    uv_freeaddrinfo(found);
    cancelled += status == UV_EAI_CANCELED;
    uv_timer_start(&timer, cancelled < 3 ? cancel_lookup : do_nothing, cancelled < 3 ? 2 : 300, 0);
}

static void cancel_lookup(uv_timer_t *handle LS_UNUSED) {
    static uv_getaddrinfo_t lookup;
    uv_getaddrinfo(loop, &lookup, after_lookup, "127.0.0.1", NULL,
                   &(struct addrinfo){.ai_flags = AI_NUMERICHOST});
    uv_cancel((uv_req_t *)&lookup);
}

static void case_cancelled_lookup(void) {
    after(1, cancel_lookup);
    uv_run(loop, UV_RUN_DEFAULT);
    puts("{}");
}

static jmp_buf way_out;

static void jump_out(uv_timer_t *handle LS_UNUSED) {
    longjmp(way_out, 1);
}

static void case_left(void) {
    after(20, jump_out);
    if (!setjmp(way_out))
        uv_run(loop, UV_RUN_DEFAULT);
    uv_sleep(200);
    puts("{}");
}

static void case_fork_in_callback(void) {
    after(1, become_daemon);
    uv_run(loop, UV_RUN_DEFAULT);
}

static KEEP void run_inner_loop(uv_timer_t *handle LS_UNUSED) {
    run_own_loop(wait_for_device);
}

static void case_nested(void) {
    after(1, run_inner_loop);
    uv_run(loop, UV_RUN_DEFAULT);
}

/* A host that calls uv_run itself, and between the calls waits for the loop's descriptor or works.
 */
static KEEP double draw_frame(void) {
    return spin(150) + 0.0001;
}

static KEEP double read_joystick(void) {
    uint64_t start_ns = uv_hrtime();
    usleep(120 * 1000);
    return since_ms(start_ns);
}

static void wait_for_loop(void) {
    poll(&(struct pollfd){.fd = uv_backend_fd(loop), .events = POLLIN}, 1, 300);
}

static void wait_on_lock(void) {
    uv_mutex_t mutex;
    uv_cond_t condition;
    uv_mutex_init(&mutex);
    uv_cond_init(&condition);
    uv_mutex_lock(&mutex);
    uv_cond_timedwait(&condition, &mutex, 300 * LS_MS);
    uv_mutex_unlock(&mutex);
}

static KEEP double play_sound(void) {
    return spin(130) + 0.0002;
}

static void case_host(void) {
    after(60000, do_nothing);
    uv_run(loop, UV_RUN_NOWAIT);
    wait_for_loop();
    uv_run(loop, UV_RUN_NOWAIT);
    double drawn_ms = draw_frame();
    wait_for_loop();
    uv_run(loop, UV_RUN_NOWAIT);
    double played_ms = play_sound();
    wait_on_lock();
    uv_run(loop, UV_RUN_NOWAIT);
    double read_ms = read_joystick();
    uv_timer_stop(&timer);
    uv_run(loop, UV_RUN_NOWAIT);
    /* With no work to come, nothing waits for this. */
    spin(300);
    uv_run(loop, UV_RUN_NOWAIT);
    printf("{\"draw_frame\": %f, \"play_sound\": %f, \"read_joystick\": %f}\n", drawn_ms, played_ms,
           read_ms);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"default", case_default},
        {"once", case_once},
        {"nowait", case_nowait},
        {"cpu", case_cpu},
        {"blocked", case_blocked},
        {"sleeps", case_sleeps},
        {"pool", case_pool},
        {"reused-request", case_reused_request},
        {"cancelled", case_cancelled},
        {"lookup-first", case_lookup_first},
        {"cancelled-lookup", case_cancelled_lookup},
        {"left", case_left},
        {"threads", case_threads},
        {"many-loops", case_many_loops},
        {"crowd", case_crowd},
        {"fork", case_fork},
        {"fork-in-callback", case_fork_in_callback},
        {"nested", case_nested},
        {"host", case_host},
    };
    loop = uv_default_loop();
    for (size_t i = 0; argc == 2 && i < LS_COUNTOF(cases); i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
