/* Unusual but legal libuv programs. Each must print and end the same with and without the probe.
 *
 *     libuv-legal [CASE]     With no case, lists them. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <uv.h>

#include "core/base.h"

/* In a mapping of its own, so that any use after its end is a crash. */
static struct app {
    uv_loop_t loop;
    uv_timer_t timer;
    uv_idle_t idle;
    uv_check_t check;
} * app;

static void *map(size_t size, int protection) {
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void open_app(uv_timer_cb callback) {
    app = map(sizeof(*app), PROT_READ | PROT_WRITE);
    uv_loop_init(&app->loop);
    uv_timer_init(&app->loop, &app->timer);
    uv_timer_start(&app->timer, callback, 1, 0);
}

static void destroy_app(void) {
    mprotect(app, sizeof(*app), PROT_NONE);
}

static void run_app(uv_timer_cb callback) {
    open_app(callback);
    uv_run(&app->loop, UV_RUN_DEFAULT);
}

static void spin(uint64_t ms) {
    for (uint64_t until_ns = uv_hrtime() + ms * LS_MS; uv_hrtime() < until_ns;) {
        for (volatile int i = 0; i < 10000; i++)
            continue;
    }
}

static void say_fired(uv_timer_t *timer LS_UNUSED) {
    puts("fired");
}

static void exit_in_stall(uv_timer_t *timer LS_UNUSED) {
    uv_sleep(60);
    exit(3);
}

static void case_exit(void) {
    atexit(destroy_app);
    run_app(exit_in_stall);
}

static void end_thread(uv_timer_t *timer LS_UNUSED) {
    uv_sleep(60);
    destroy_app();
    pthread_exit(NULL);
}

static void *run_until_thread_exit(void *unused LS_UNUSED) {
    run_app(end_thread);
    return NULL;
}

static void case_pthread_exit(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_until_thread_exit, NULL);
    pthread_join(thread, NULL);
    run_app(say_fired);
}

static void do_nothing(uv_idle_t *idle LS_UNUSED) {}

static void clean_up_cancelled(void *unused LS_UNUSED) {
    destroy_app();
    uv_hrtime();
}

static void *run_until_cancelled(void *unused LS_UNUSED) {
    uv_idle_init(&app->loop, &app->idle);
    uv_idle_start(&app->idle, do_nothing);
    pthread_cleanup_push(clean_up_cancelled, NULL);
    uv_run(&app->loop, UV_RUN_DEFAULT);
    pthread_cleanup_pop(0);
    return NULL;
}

/* The first is cancelled before its loop runs, and so inside the probe if that allows it. */
static void case_cancel(void) {
    for (unsigned ms = 0; ms < 40; ms += 20) {
        pthread_t thread;
        open_app(say_fired);
        uv_timer_stop(&app->timer);
        pthread_create(&thread, NULL, run_until_cancelled, NULL);
        uv_sleep(ms);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    run_app(say_fired);
}

static jmp_buf escape;

static void jump_out(uv_timer_t *timer LS_UNUSED) {
    longjmp(escape, 1);
}

/* More often than the probe has ghosts to lose. */
static void case_longjmp(void) {
    open_app(jump_out);
    for (volatile int i = 0; i < 1100; i++) {
        uv_timer_start(&app->timer, jump_out, 0, 0);
        if (!setjmp(escape))
            uv_run(&app->loop, UV_RUN_DEFAULT);
    }
    printf("alive %d\n", uv_loop_alive(&app->loop));
    destroy_app();
    run_app(say_fired);
}

static ucontext_t scheduler, coroutines[2];

static void start_coroutine(ucontext_t *context, void *stack, size_t size, void (*body)(void)) {
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    context->uc_link = &scheduler;
    makecontext(context, body, 0);
}

static unsigned running;

static void yield(uv_timer_t *timer) {
    swapcontext(&coroutines[running], &scheduler);
    uv_close((uv_handle_t *)timer, NULL);
}

static void run_own_loop(void) {
    open_app(yield);
    struct app *own = app;
    uv_run(&own->loop, UV_RUN_DEFAULT);
    printf("closed %d\n", uv_loop_close(&own->loop));
    app = own;
    destroy_app();
}

/* Each has a loop and yields from its callback. Both orders of the stacks are tried. */
static void case_coroutines(void) {
    enum { SIZE = 1 << 20 };
    char *stacks = map((size_t)2 * SIZE, PROT_READ | PROT_WRITE);
    for (size_t first = 0; first < 2; first++) {
        for (size_t i = 0; i < 2; i++)
            start_coroutine(&coroutines[i], stacks + (i ^ first) * SIZE, SIZE, run_own_loop);
        for (unsigned turn = 0; turn < 4; turn++)
            swapcontext(&scheduler, &coroutines[running = turn % 2]);
    }
}

static void count_far(void) {
    for (volatile long i = 0; i < 100000000; i++)
        continue;
}

static void compute_on_small_stack(uv_timer_t *timer LS_UNUSED) {
    enum { HALF = 65536 };
    char *memory = map((size_t)2 * HALF, PROT_NONE);
    mprotect(memory + HALF, HALF, PROT_READ | PROT_WRITE);
    start_coroutine(coroutines, memory + HALF, 1024, count_far);
    swapcontext(&scheduler, coroutines);
}

static void case_small_stack(void) {
    run_app(compute_on_small_stack);
}

/* One is too small for a signal's frame, and the other's memory is in use. */
static void set_signal_stacks(uv_timer_t *timer LS_UNUSED) {
    static const size_t sizes[] = {2048, 65536};
    for (size_t i = 0; i < 10; i++) {
        stack_t stack = {.ss_sp = map(sizes[i % 2], PROT_READ | PROT_WRITE),
                         .ss_size = sizes[i % 2]};
        spin(3);
        int rc = sigaltstack(&stack, NULL);
        spin(20);
        size_t changed = 0;
        for (size_t at = 0; at < stack.ss_size; at++)
            changed += ((volatile char *)stack.ss_sp)[at] != 0;
        printf("%d, %zu bytes changed\n", rc, changed);
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
        sigaltstack(NULL, &stack);
        printf("flags %d\n", stack.ss_flags);
    }
}

static void case_signal_stacks(void) {
    run_app(set_signal_stacks);
}

/* Without root each call fails, which must be the same too. */
static void keep_one_capability(uv_timer_t *timer LS_UNUSED) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct data[2] = {{1 << CAP_SETGID, 1 << CAP_SETGID, 0}};
    prctl(PR_SET_KEEPCAPS, 1);
    printf("%d\n", setuid(65534));
    printf("%ld\n", syscall(SYS_capset, &header, data));
    printf("%d\n", setgid(65534));
}

static void case_capabilities(void) {
    run_app(keep_one_capability);
}

/* Asking to stop sharing memory is how a program checks that it has one thread. */
static void be_alone(uv_timer_t *timer LS_UNUSED) {
    spin(10);
    errno = 0;
    int rc = unshare(CLONE_VM);
    printf("%d, errno %d\n", rc, errno);
    printf("%d\n", unshare(CLONE_NEWUSER));
    spin(10);
}

static void case_unshare(void) {
    run_app(be_alone);
}

static volatile sig_atomic_t caught;

static void catch_signal(int signal) {
    caught = signal;
}

/* Between stretches of work it handles every signal that it can, and then waits for any. */
static void listen_for_signals(uv_timer_t *timer LS_UNUSED) {
    sigset_t all, before;
    sigfillset(&all);
    for (int round = 0; round < 10 && !caught; round++) {
        spin(15);
        for (int number = 1; number < NSIG; number++)
            signal(number, catch_signal);
        spin(5);
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        spin(15);
        sigprocmask(SIG_BLOCK, &all, &before);
        spin(5);
        int pending = sigtimedwait(&all, NULL, &(struct timespec){0});
        caught = pending > 0 ? pending : caught;
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    printf("signal %d, setgid %d\n", (int)caught, setgid(getgid()));
}

static void case_signals(void) {
    run_app(listen_for_signals);
}

static void read_clock(int signal LS_UNUSED) {
    uv_hrtime(); /* NOLINT(bugprone-signal-handler): it only calls clock_gettime. */
}

static void stop_loop(uv_timer_t *timer) {
    uv_stop(timer->loop);
}

static void rest(uv_timer_t *timer LS_UNUSED) {}

static void restart_timer(uv_check_t *check) {
    uv_timer_start(check->data, rest, 0, 0);
}

static void case_clock_in_handler(void) {
    static uv_timer_t quick, steady;
    open_app(stop_loop);
    uv_timer_start(&app->timer, stop_loop, 1000, 0);
    uv_timer_init(&app->loop, &quick);
    uv_timer_init(&app->loop, &steady);
    uv_timer_start(&steady, rest, 1, 1);
    uv_check_init(&app->loop, &app->check);
    app->check.data = &quick;
    uv_check_start(&app->check, restart_timer);
    uv_idle_init(&app->loop, &app->idle);
    uv_idle_start(&app->idle, do_nothing);
    signal(SIGALRM, read_clock);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 47}, {0, 47}}, NULL);
    uv_run(&app->loop, UV_RUN_DEFAULT);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* Each child exits at once, except the last, which goes on with the loop. */
static void clone_children(uv_timer_t *timer) {
    int status = 0;
    for (int left = 1000; left-- > 0 && !status;) {
        pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
        if (child == 0) {
            alarm(5);
            if (left)
                exit(0);
            uv_timer_start(timer, exit_in_stall, 1, 0);
            return;
        }
        waitpid(child, &status, 0);
    }
    printf("status %d\n", status);
}

static void case_raw_clone(void) {
    run_app(clone_children);
}

static uv_mutex_t allocator_lock;

static void *locked_malloc(size_t size) {
    uv_mutex_lock(&allocator_lock);
    void *memory = malloc(size);
    uv_mutex_unlock(&allocator_lock);
    return memory;
}

static uv_barrier_t all_running;

static void meet_the_others(uv_work_t *work LS_UNUSED) {
    uv_barrier_wait(&all_running);
}

/* The program reads the pool's size before it sets it, and needs all eight threads. */
static void case_pool_start(void) {
    static uv_work_t jobs[8];
    char size[16];
    uv_mutex_init(&allocator_lock);
    uv_replace_allocator(locked_malloc, realloc, calloc, free);
    uv_os_getenv("UV_THREADPOOL_SIZE", size, &(size_t){sizeof(size)});
    uv_barrier_init(&all_running, LS_COUNTOF(jobs));
    open_app(say_fired);
    uv_run(&app->loop, UV_RUN_DEFAULT);
    setenv("UV_THREADPOOL_SIZE", "8", 1);
    for (size_t i = 0; i < LS_COUNTOF(jobs); i++)
        uv_queue_work(&app->loop, &jobs[i], meet_the_others, NULL);
    uv_run(&app->loop, UV_RUN_DEFAULT);
}

static void case_open_loops(void) {
    for (int i = 0; i < 40; i++)
        run_app(rest);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"exit", case_exit},
        {"pthread-exit", case_pthread_exit},
        {"cancel", case_cancel},
        {"longjmp", case_longjmp},
        {"coroutines", case_coroutines},
        {"small-stack", case_small_stack},
        {"signal-stacks", case_signal_stacks},
        {"capabilities", case_capabilities},
        {"unshare", case_unshare},
        {"signals", case_signals},
        {"clock-in-handler", case_clock_in_handler},
        {"raw-clone", case_raw_clone},
        {"pool-start", case_pool_start},
        {"open-loops", case_open_loops},
    };
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        if (argc == 1)
            puts(cases[i].name);
        else if (strcmp(cases[i].name, argv[1]) == 0)
            cases[i].run();
    }
    if (argc > 1)
        puts("done");
    return 0;
}
