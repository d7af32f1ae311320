/* The library's side of loop.cjs.
 *
 *     loop-jobs KIND WIDTH COUNT   prints the nanoseconds that an empty job takes, with WIDTH of
 *                                  them queued at a time
 *     loop-jobs guard              runs an endless microtask chain under a 5 ms guard for 2 s */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <loopscope.h>

static long width, left;

/* Each job of a generation queues one of the next, so `width` are always waiting. */
#define DEFINE_JOB(name, queue)                                                                    \
    static void name(loopscope_loop *loop, void *data) {                                           \
        if (--left >= width)                                                                       \
            (queue);                                                                               \
    }

DEFINE_JOB(microtask, loopscope_queue_microtask(loop, microtask, data))
DEFINE_JOB(tick, loopscope_next_tick(loop, tick, data))
DEFINE_JOB(immediate, loopscope_set_immediate(loop, immediate, data))
DEFINE_JOB(timer, loopscope_set_timeout(loop, 1, timer, data))

static const struct kind {
    const char *name;
    loopscope_fn job;
} kinds[] = {{"microtask", microtask}, {"tick", tick}, {"immediate", immediate}, {"timer", timer}};

static void begin(loopscope_loop *loop, void *data) {
    const struct kind *kind = data;
    left += width;
    for (long i = 0; i < width; i++)
        kind->job(loop, NULL);
}

static double now_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Wall time counts waiting, and CPU time other threads; the smaller is the job's own cost. */
static double measure(loopscope_loop *loop, const struct kind *kind, long count) {
    double wall_ns = now_ns(CLOCK_MONOTONIC), cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    left = count;
    loopscope_set_immediate(loop, begin, (void *)kind);
    loopscope_run(loop, NULL, NULL);
    wall_ns = now_ns(CLOCK_MONOTONIC) - wall_ns;
    cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
    return (wall_ns < cpu_ns ? wall_ns : cpu_ns) / (double)count;
}

static void forever(loopscope_loop *loop, void *data) {
    loopscope_queue_microtask(loop, forever, data);
}

static void stop(loopscope_loop *loop, void *data) {
    (void)data;
    loopscope_stop(loop);
}

int main(int argc, char **argv) {
    bool guard = argc == 2 && strcmp(argv[1], "guard") == 0;
    struct loopscope_options options = {.size = sizeof(options), .yield_after_ns = guard * 5000000};
    struct loopscope_stats stats = {.size = sizeof(stats)};
    loopscope_loop *loop;
    if (loopscope_create(&options, &loop) < 0 || loopscope_get_stats(loop, &stats) < 0 ||
        !stats.recording) {
        fprintf(stderr, "loop-jobs: the loop is not being recorded\n");
        return 1;
    }

    if (guard) {
        loopscope_set_timeout(loop, 2000, stop, NULL);
        loopscope_run(loop, forever, NULL);
    }
    for (size_t i = 0; argc == 4 && i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (strcmp(argv[1], kinds[i].name) != 0)
            continue;
        width = strtol(argv[2], NULL, 10);
        long count = strtol(argv[3], NULL, 10);
        measure(loop, &kinds[i], count / 4);
        printf("%g\n", measure(loop, &kinds[i], count));
    }
    return loopscope_destroy(loop) != 0;
}
