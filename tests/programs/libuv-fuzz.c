/* Runs seeded random libuv programs on a virtual clock, and prints a hash of everything they could
 * observe: callback order, poll timeouts, uv_run's results, uv_loop_alive, uv_backend_timeout and
 * uv_walk. The hash must be the same with and without the probe. With it, every callback also
 * checks the phase that the probe has published.
 *
 *     libuv-fuzz SEEDS [nested] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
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
static bool may_nest;
static const struct ls_segment *segment;

static uv_loop_t loop;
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

static const struct ls_segment *find_segment(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t address = 0;
    for (char line[1024]; maps && fgets(line, sizeof(line), maps);) {
        if (strstr(line, ".loop"))
            address = strtoull(line, NULL, 16);
    }
    if (maps)
        fclose(maps);
    return (const struct ls_segment *)address;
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
        uv_timer_init(&loop, doomed);
        uv_close((uv_handle_t *)doomed, on_closed);
    }
}

static void step(enum ls_phase phase) {
    unsigned roll = pick(20);
    if (roll < 2) {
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
            uv_update_time(&loop);
    } else if (roll < 17) {
        if (pick(4) == 0)
            uv_stop(&loop);
    } else if (roll < 19) {
        observe(uv_loop_alive(&loop));
        observe(uv_backend_timeout(&loop));
        uv_walk(&loop, observe_handle, NULL);
    } else if (may_nest && nesting < DEEPEST_NESTING && phase != LS_PHASE_POLL &&
               phase != LS_PHASE_PENDING) {
        /* libuv itself cannot be entered again from an I/O callback. */
        nesting++;
        observe(uv_run(&loop, UV_RUN_NOWAIT));
        nesting--;
    }
}

static void act(enum ls_phase phase, long which) {
    callbacks++;
    observe((long)phase * 1024 + which);
    if (phase != LS_PHASE_OUTSIDE && nesting == 0) {
        segment = segment ? segment : find_segment();
        checked += segment != NULL;
        misplaced += segment && segment->activity.phase != phase;
    }
    for (unsigned steps = pick(4); steps > 0 && steps_left > 0; steps--) {
        steps_left--;
        step(phase);
    }
}

static void open_loop(bool measure_idle_time) {
    require(uv_loop_init(&loop) == 0);
    if (measure_idle_time)
        uv_loop_configure(&loop, UV_METRICS_IDLE_TIME);
    for (int i = 0; i < TIMERS; i++)
        uv_timer_init(&loop, &timers[i]);
    for (int i = 0; i < WATCHERS; i++) {
        uv_idle_init(&loop, &idles[i]);
        uv_prepare_init(&loop, &prepares[i]);
        uv_check_init(&loop, &checks[i]);
        uv_unref((uv_handle_t *)&prepares[i]);
        uv_unref((uv_handle_t *)&checks[i]);
    }
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, inbound) == 0 &&
            socketpair(AF_UNIX, SOCK_STREAM, 0, outbound) == 0);
    uv_pipe_init(&loop, &writer, 0);
    uv_pipe_open(&writer, outbound[0]);
    uv_pipe_init(&loop, &reader, 0);
    uv_pipe_open(&reader, inbound[1]);
    uv_read_start((uv_stream_t *)&reader, on_alloc, on_read);
    uv_unref((uv_handle_t *)&reader);
    uv_async_init(&loop, &wakeup, on_wakeup);
    uv_unref((uv_handle_t *)&wakeup);
}

static void close_loop(void) {
    while (uv_run(&loop, UV_RUN_DEFAULT))
        continue;
    uv_walk(&loop, close_handle, NULL);
    observe(uv_run(&loop, UV_RUN_DEFAULT));
    require(uv_loop_close(&loop) == 0);
    close(inbound[0]);
    close(outbound[1]);
    segment = NULL;
}

int main(int argc, char **argv) {
    long seeds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    may_nest = argc > 2;
    /* On a whole second, and ahead of the real clock that other threads see. */
    virtual_ns = (uv_hrtime() / LS_SECOND + 3600) * LS_SECOND;
    on_virtual_clock = true;
    for (long i = 0; i < seeds; i++) {
        seed = (uint64_t)i;
        steps_left = STEPS_PER_SEED;
        open_loop(i % 2);
        while (steps_left > 0) {
            act(LS_PHASE_OUTSIDE, 0);
            observe(uv_run(&loop, (uv_run_mode)pick(3)));
        }
        close_loop();
    }
    printf("{\"libuv\":\"%s\",\"hash\":\"%016llx\",\"callbacks\":%ld,\"checked\":%ld,\"misplaced\":"
           "%ld}\n",
           uv_version_string(), (unsigned long long)hash, callbacks, checked, misplaced);
    return 0;
}
