/* A plain libuv loop in which every iteration reads a byte from a pipe and writes the next. Prints
 * the CPU nanoseconds of an iteration in the best of several short rounds. With an argument it has
 * a second thread, which makes glibc's system calls dearer, as the probe's own thread does. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "core/clock.h"

enum { ROUNDS = 30, ITERATIONS = 5000 };

static int pipe_ends[2], left;

static void on_readable(uv_poll_t *poll, int status LS_UNUSED, int events LS_UNUSED) {
    char byte;
    if (read(pipe_ends[0], &byte, 1) != 1 || write(pipe_ends[1], &byte, 1) != 1 || --left == 0)
        uv_stop(poll->loop);
}

static uint64_t cpu_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return ls_timespec_ns(&time);
}

static void rest(void *unused LS_UNUSED) {
    pause();
}

int main(int argc, char **argv LS_UNUSED) {
    uv_thread_t thread;
    if (argc > 1)
        uv_thread_create(&thread, rest, NULL);
    uv_poll_t poll;
    if (pipe(pipe_ends) < 0 || write(pipe_ends[1], "x", 1) != 1)
        return 1;
    uv_poll_init(uv_default_loop(), &poll, pipe_ends[0]);
    uv_poll_start(&poll, UV_READABLE, on_readable);

    uint64_t best_ns = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = cpu_ns();
        left = ITERATIONS;
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
        uint64_t round_ns = cpu_ns() - start_ns;
        best_ns = LS_MIN(best_ns, round_ns);
    }
    printf("%f\n", (double)best_ns / ITERATIONS);
    return 0;
}
