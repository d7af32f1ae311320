/* play.cjs on libloopscope: `play POLICY run|step FILE` prints a line for each schedule. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <loopscope.h>
#include <uv.h>

enum kind { ENTRY, TICK, MICROTASK, PROMISE, IMMEDIATE, TIMEOUT, INTERVAL, IO, CANCEL };

struct job {
    int kind, value, pause, parent;
    int runs;
    loopscope_id id; /* While it waits. */
};

static FILE *input;
static struct job jobs[256];
static int count, waiting;

static void start(loopscope_loop *loop, void *data);
static void queue(loopscope_loop *loop, struct job *job);

static void cancel(loopscope_loop *loop, struct job *job) {
    if (!job->id || job == jobs)
        return;
    if (loopscope_cancel(loop, job->id, NULL) < 0)
        abort();
    job->id = 0;
    waiting--;
}

static void run(loopscope_loop *loop, void *data) {
    struct job *job = data;
    printf(job == jobs ? "%td" : " %td", job - jobs);
    if (job->runs++ > 0) {
        cancel(loop, job);
    } else {
        if (job->kind != INTERVAL) {
            job->id = 0;
            waiting--;
        }
        for (int child = 0; child < count; child++) {
            if (jobs[child].parent == job - jobs)
                queue(loop, &jobs[child]);
        }
    }
    if (job->pause)
        uv_sleep(job->pause);
    if (waiting == 0) {
        putchar('\n');
        loopscope_set_immediate(loop, start, NULL);
    }
}

static void no_work(void *data) {
    (void)data;
}

static loopscope_id submit(loopscope_loop *loop, struct job *job) {
    switch (job->kind) {
    case TICK:
        return loopscope_next_tick(loop, run, job);
    case IMMEDIATE:
        return loopscope_set_immediate(loop, run, job);
    case TIMEOUT:
        return loopscope_set_timeout(loop, job->value, run, job);
    case INTERVAL:
        return loopscope_set_interval(loop, job->value, run, job);
    case IO:
        return loopscope_queue_work(loop, no_work, run, job);
    default:
        return loopscope_queue_microtask(loop, run, job);
    }
}

static void queue(loopscope_loop *loop, struct job *job) {
    if (job->kind == CANCEL) {
        cancel(loop, &jobs[job->value]);
        return;
    }
    waiting++;
    if (job->kind == ENTRY)
        run(loop, job);
    else if ((job->id = submit(loop, job)) < 0)
        abort();
}

static void start(loopscope_loop *loop, void *data) {
    (void)data;
    if (fscanf(input, "%d", &count) != 1)
        return;
    memset(jobs, 0, sizeof(jobs));
    for (struct job *job = jobs; job < jobs + count; job++) {
        if (fscanf(input, "%d%d%d%d", &job->kind, &job->value, &job->pause, &job->parent) != 4)
            abort();
    }
    queue(loop, jobs);
}

static void start_and_stop(loopscope_loop *loop, void *data) {
    start(loop, data);
    loopscope_stop(loop);
}

int main(int argc, char **argv) {
    if (argc != 4 || !(input = fopen(argv[3], "r")))
        return 2;
    struct loopscope_options options = {.size = sizeof(options)};
    options.policy = strcmp(argv[1], "browser") == 0       ? LOOPSCOPE_BROWSER
                     : strcmp(argv[1], "node-legacy") == 0 ? LOOPSCOPE_NODE_LEGACY
                                                           : LOOPSCOPE_NODE;
    loopscope_loop *loop;
    if (loopscope_create(&options, &loop) < 0)
        return 1;
    int alive = loopscope_run(loop, strcmp(argv[2], "run") == 0 ? start : start_and_stop, NULL);
    while (alive > 0)
        alive = loopscope_step(loop, true);
    return alive != 0 || loopscope_destroy(loop) != 0;
}
