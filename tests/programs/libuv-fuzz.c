/* Runs seeded random libuv programs on a virtual clock, and prints a hash of everything they could
 * observe: callback order, poll timeouts, uv_run's results, uv_loop_alive, uv_backend_timeout and
 * uv_walk. The hash must be the same with and without the probe. With it, every callback also
 * checks the phase that the probe has published.
 *
 *     libuv-fuzz SEEDS [nested] [pool] [jumps]
 *
 * `nested` calls uv_run from callbacks. `pool` queues and cancels jobs of every type in memory that
 * held other requests or poison. `jumps` leaves uv_run with longjmp, and then goes on with the loop
 * or destroys it. */
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uv.h>

#include "core/clock.h"
#include "core/segment.h"

#define EXPORT __attribute__((visibility("default")))

enum { TIMERS = 4, WATCHERS = 3, STEPS_PER_SEED = 300, DEEPEST_NESTING = 2 };

static uint64_t hash, seed, virtual_ns;
static __thread bool on_virtual_clock;
static long callbacks, checked, misplaced;
static int steps_left, nesting;
static bool may_nest, may_queue, may_jump;
static const struct ls_segment *segment;

static uv_loop_t *loop; /* In a mapping of its own, so that any use after its end is a crash. */
static uv_timer_t timers[TIMERS];
static uv_idle_t idles[WATCHERS];
static uv_prepare_t prepares[WATCHERS];
static uv_check_t checks[WATCHERS];
static uv_pipe_t reader, writer;
static uv_async_t wakeup;
static int inbound[2], outbound[2];

static void observe(long value) {
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x100000001b3);
}

static unsigned pick(unsigned choices) {
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(seed >> 33) % choices;
}

static void require(bool condition) {
    if (!condition)
        abort();
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!on_virtual_clock)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = ls_ns_timespec(virtual_ns);
    return 0;
}

EXPORT int epoll_pwait(int fd, struct epoll_event *events, int most, int timeout_ms,
                       const sigset_t *mask LS_UNUSED) {
    observe(timeout_ms);
    int ready = (int)syscall(SYS_epoll_pwait, fd, events, most, 0, NULL, 8);
    require(ready > 0 || timeout_ms >= 0);
    virtual_ns += ready ? 0 : (uint64_t)timeout_ms * LS_MS;
    return ready;
}

EXPORT int epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms) {
    return epoll_pwait(fd, events, most, timeout_ms, NULL);
}

/* A destroyed loop keeps its segment, so there can be two. */
static const struct ls_segment *find_segment(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    const struct ls_segment *found = NULL;
    for (char line[1024]; maps && fgets(line, sizeof(line), maps);) {
        const struct ls_segment *each = (const void *)strtoull(line, NULL, 16);
        if (strstr(line, ".loop") && (!found || each->activity.phase < LS_PHASE_OUTSIDE))
            found = each;
    }
    if (maps)
        fclose(maps);
    return found;
}

static void act(enum ls_phase phase, long which);

static void on_timer(uv_timer_t *timer) {
    if (steps_left <= 0)
        uv_timer_stop(timer);
    act(LS_PHASE_TIMERS, timer - timers);
}

static void on_idle(uv_idle_t *idle) {
    if (steps_left <= 0 || pick(2))
        uv_idle_stop(idle);
    act(LS_PHASE_IDLE, idle - idles);
}

static void on_prepare(uv_prepare_t *prepare) {
    act(LS_PHASE_PREPARE, prepare - prepares);
}

static void on_check(uv_check_t *check) {
    act(LS_PHASE_CHECK, check - checks);
}

static void on_wakeup(uv_async_t *async LS_UNUSED) {
    act(LS_PHASE_POLL, 0);
}

static void on_closed(uv_handle_t *handle) {
    free(handle);
    act(LS_PHASE_CLOSE, 0);
}

static void on_written(uv_write_t *request, int status LS_UNUSED) {
    char byte;
    free(request);
    require(read(outbound[1], &byte, 1) == 1);
    act(LS_PHASE_PENDING, 0);
}

static void on_alloc(uv_handle_t *handle LS_UNUSED, size_t size LS_UNUSED, uv_buf_t *buffer) {
    static char bytes[1024];
    *buffer = uv_buf_init(bytes, sizeof(bytes));
}

static void on_read(uv_stream_t *stream LS_UNUSED, ssize_t size, const uv_buf_t *buffer LS_UNUSED) {
    act(LS_PHASE_POLL, size);
}

static void observe_handle(uv_handle_t *handle, void *unused LS_UNUSED) {
    observe(handle->type);
}

static void close_handle(uv_handle_t *handle, void *unused LS_UNUSED) {
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void toggle_watcher(void) {
    unsigned kind = pick(3), which = pick(WATCHERS), start = pick(2);
    if (kind == 0)
        start ? uv_idle_start(&idles[which], on_idle) : uv_idle_stop(&idles[which]);
    else if (kind == 1)
        start ? uv_prepare_start(&prepares[which], on_prepare) : uv_prepare_stop(&prepares[which]);
    else
        start ? uv_check_start(&checks[which], on_check) : uv_check_stop(&checks[which]);
}

static void cause_io(void) {
    unsigned kind = pick(5);
    if (kind < 2) {
        uv_buf_t byte = uv_buf_init("x", 1);
        uv_write(malloc(sizeof(uv_write_t)), (uv_stream_t *)&writer, &byte, 1, on_written);
    } else if (kind == 2) {
        require(write(inbound[0], "x", 1) == 1);
    } else if (kind == 3) {
        uv_async_send(&wakeup);
    } else {
        uv_timer_t *doomed = malloc(sizeof(*doomed));
        uv_timer_init(loop, doomed);
        uv_close((uv_handle_t *)doomed, on_closed);
    }
}

enum { JOBS = 6, JOB_TYPES = 4, GOES_ON = 1, DESTROYED };

/* Whatever its type, a request lies so that its job is at the same place in its slot. */
static struct slot {
    _Alignas(16) char before[sizeof(uv_fs_t)];
    struct uv__work job;
    char after[sizeof(uv_fs_t)];
    uv_req_t *request; /* NULL when free. */
    void *spare_words[6];
} slots[JOBS];
static uv_sem_t entered, released;

static void finish_job(void *request, long result) {
    struct slot *slot = ((uv_req_t *)request)->data;
    observe(memcmp(slot->spare_words, slot->request->reserved, sizeof(slot->spare_words)));
    observe(result);
    slot->request = NULL;
    if (pick(2))
        memset(slot, (int)pick(256), offsetof(struct slot, request));
    act(LS_PHASE_POLL, slot - slots);
}

static void hold_pool(uv_work_t *work LS_UNUSED) {
    uv_sem_post(&entered);
    uv_sem_wait(&released);
}

static void do_nothing(uv_work_t *work LS_UNUSED) {}

static void on_worked(uv_work_t *work, int status) {
    finish_job(work, status);
}

static void on_accessed(uv_fs_t *request) {
    uv_fs_req_cleanup(request);
    finish_job(request, request->result);
}

static void on_random(uv_random_t *request, int status, void *bytes LS_UNUSED,
                      size_t size LS_UNUSED) {
    finish_job(request, status);
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
    uv_freeaddrinfo(found);
    finish_job(request, status);
}

#define REQUEST_IN(slot, type) LS_CONTAINER_OF(&(slot)->job, type, work_req)

static void queue_job(struct slot *slot, unsigned type, uv_work_cb work) {
    static char byte;
    void *requests[JOB_TYPES] = {REQUEST_IN(slot, uv_work_t), REQUEST_IN(slot, uv_fs_t),
                                 REQUEST_IN(slot, uv_random_t), REQUEST_IN(slot, uv_getaddrinfo_t)};
    void *request = slot->request = requests[type];
    slot->request->data = slot;
    memcpy(slot->spare_words, slot->request->reserved, sizeof(slot->spare_words));
    if (type == 0)
        uv_queue_work(loop, request, work, on_worked);
    else if (type == 1)
        uv_fs_access(loop, request, "/", 0, on_accessed);
    else if (type == 2)
        uv_random(loop, request, &byte, 1, 0, on_random);
    else
        uv_getaddrinfo(loop, request, on_resolved, "127.0.0.1", NULL,
                       &(struct addrinfo){.ai_flags = AI_NUMERICHOST});
}

static bool has_jobs(void) {
    for (int i = 0; i < JOBS; i++) {
        if (slots[i].request)
            return true;
    }
    return false;
}

static bool is_handed_back(const struct slot *slot) {
    uv_mutex_lock(&loop->wq_mutex);
    bool handed_back = !slot->job.work;
    uv_mutex_unlock(&loop->wq_mutex);
    return handed_back;
}

/* The pool's one thread is held while jobs are queued and cancelled, and they all end before the
 * loop goes on, so their order is certain. */
static void use_pool(void) {
    bool cancelled[JOBS] = {false};
    unsigned count = 1 + pick(JOBS);
    queue_job(slots, 0, hold_pool);
    uv_sem_wait(&entered);
    for (unsigned i = 1; i < count; i++) {
        queue_job(&slots[i], pick(JOB_TYPES), do_nothing);
        unsigned victim = pick(2 * JOBS);
        if (victim <= i && !cancelled[victim])
            cancelled[victim] = uv_cancel(slots[victim].request) == 0;
    }
    uv_sem_post(&released);
    for (unsigned i = 0; i < count; i++) {
        while (!cancelled[i] && !is_handed_back(&slots[i]))
            sched_yield();
    }
}

static jmp_buf escape;

/* The rest of a phase's handles are in a list on libuv's stack. So the loop can be used again only
 * if the program stops them first, which it can in four of the phases. */
static void jump_out(enum ls_phase phase) {
    if (pick(4) == 0)
        longjmp(escape, DESTROYED);
    if (nesting || phase == LS_PHASE_POLL || phase == LS_PHASE_PENDING || phase == LS_PHASE_CLOSE)
        return;
    for (int i = 0; i < TIMERS && phase == LS_PHASE_TIMERS; i++)
        uv_timer_stop(&timers[i]);
    for (int i = 0; i < WATCHERS; i++) {
        uv_idle_stop(&idles[i]);
        uv_prepare_stop(&prepares[i]);
        uv_check_stop(&checks[i]);
    }
    longjmp(escape, GOES_ON);
}

static void step(enum ls_phase phase) {
    unsigned roll = pick(20);
    if (may_queue && !has_jobs() && pick(40) == 0) {
        use_pool();
    } else if (may_jump && phase != LS_PHASE_OUTSIDE && !has_jobs() && pick(150) == 0) {
        jump_out(phase);
    } else if (roll < 2) {
        unsigned which = pick(TIMERS), timeout_ms = pick(4);
        uv_timer_start(&timers[which], on_timer, timeout_ms, pick(2) * UINT64_C(2));
    } else if (roll < 3) {
        uv_timer_stop(&timers[pick(TIMERS)]);
    } else if (roll < 9) {
        toggle_watcher();
    } else if (roll < 14) {
        cause_io();
    } else if (roll < 16) {
        virtual_ns += pick(3 * LS_MS);
        if (pick(2))
            uv_update_time(loop);
    } else if (roll < 17) {
        if (pick(4) == 0)
            uv_stop(loop);
    } else if (roll < 19) {
        observe(uv_loop_alive(loop));
        observe(uv_backend_timeout(loop));
        uv_walk(loop, observe_handle, NULL);
    } else if (may_nest && nesting < DEEPEST_NESTING && phase != LS_PHASE_POLL &&
               phase != LS_PHASE_PENDING) {
        /* libuv itself cannot be entered again from an I/O callback. */
        nesting++;
        observe(uv_run(loop, UV_RUN_NOWAIT));
        nesting--;
    }
}

static void act(enum ls_phase phase, long which) {
    callbacks++;
    observe((long)phase * 1024 + which);
    if (phase != LS_PHASE_OUTSIDE && nesting == 0) {
        segment = segment || !getenv("LD_PRELOAD") ? segment : find_segment();
        bool has_phases = segment && segment->status.measures & LS_MEASURES_PHASES;
        checked += has_phases;
        misplaced += has_phases && segment->activity.phase != phase;
    }
    for (unsigned steps = pick(4); steps > 0 && steps_left > 0; steps--) {
        steps_left--;
        step(phase);
    }
}

static void open_loop(bool measure_idle_time) {
    static uv_loop_t *both[2];
    loop = both[measure_idle_time];
    if (!loop)
        loop = both[measure_idle_time] =
            mmap(NULL, sizeof(*loop), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mprotect(loop, sizeof(*loop), PROT_READ | PROT_WRITE) == 0);
    require(uv_loop_init(loop) == 0);
    if (measure_idle_time)
        uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
    for (int i = 0; i < TIMERS; i++)
        uv_timer_init(loop, &timers[i]);
    for (int i = 0; i < WATCHERS; i++) {
        uv_idle_init(loop, &idles[i]);
        uv_prepare_init(loop, &prepares[i]);
        uv_check_init(loop, &checks[i]);
        uv_unref((uv_handle_t *)&prepares[i]);
        uv_unref((uv_handle_t *)&checks[i]);
    }
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, inbound) == 0 &&
            socketpair(AF_UNIX, SOCK_STREAM, 0, outbound) == 0);
    uv_pipe_init(loop, &writer, 0);
    uv_pipe_open(&writer, outbound[0]);
    uv_pipe_init(loop, &reader, 0);
    uv_pipe_open(&reader, inbound[1]);
    uv_read_start((uv_stream_t *)&reader, on_alloc, on_read);
    uv_unref((uv_handle_t *)&reader);
    uv_async_init(loop, &wakeup, on_wakeup);
    uv_unref((uv_handle_t *)&wakeup);
}

static void close_loop(void) {
    while (uv_run(loop, UV_RUN_DEFAULT))
        continue;
    uv_walk(loop, close_handle, NULL);
    observe(uv_run(loop, UV_RUN_DEFAULT));
    require(uv_loop_close(loop) == 0);
    close(inbound[0]);
    close(outbound[1]);
}

/* As a program does that gives a loop up after an error. */
static void destroy_loop(void) {
    int fds[] = {inbound[0],
                 inbound[1],
                 outbound[0],
                 outbound[1],
                 loop->backend_fd,
                 loop->async_io_watcher.fd,
                 loop->signal_pipefd[0],
                 loop->signal_pipefd[1],
                 loop->emfile_fd};
    for (size_t i = 0; i < LS_COUNTOF(fds); i++)
        close(fds[i]);
    memset(loop, 0xa5, sizeof(*loop));
}

static void play(void) {
    if (setjmp(escape) == DESTROYED) {
        nesting = 0;
        destroy_loop();
        return;
    }
    while (steps_left > 0) {
        act(LS_PHASE_OUTSIDE, 0);
        observe(uv_run(loop, (uv_run_mode)pick(3)));
    }
    close_loop();
}

int main(int argc, char **argv) {
    long seeds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    for (int i = 2; i < argc; i++) {
        may_nest |= strcmp(argv[i], "nested") == 0;
        may_queue |= strcmp(argv[i], "pool") == 0;
        may_jump |= strcmp(argv[i], "jumps") == 0;
    }
    setenv("UV_THREADPOOL_SIZE", "1", 1);
    uv_sem_init(&entered, 0);
    uv_sem_init(&released, 0);
    /* On a whole second, and ahead of the real clock that other threads see. */
    virtual_ns = (uv_hrtime() / LS_SECOND + 3600) * LS_SECOND;
    on_virtual_clock = true;
    for (long i = 0; i < seeds; i++) {
        seed = (uint64_t)i;
        steps_left = STEPS_PER_SEED;
        open_loop(i % 2);
        play();
        mprotect(loop, sizeof(*loop), PROT_NONE);
        segment = NULL;
    }
    printf("{\"libuv\":\"%s\",\"hash\":\"%016llx\",\"callbacks\":%ld,\"checked\":%ld,\"misplaced\":"
           "%ld}\n",
           uv_version_string(), (unsigned long long)hash, callbacks, checked, misplaced);
    return 0;
}
