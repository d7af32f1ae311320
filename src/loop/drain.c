/* Macrotasks, the drains that end them, and the guard that can cut a drain short. */
#include "core/clock.h"
#include "loop/loop.h"

static inline void show(struct ls_jobs *jobs, const struct ls_task *task) {
    ls_label_copy(&jobs->running, task);
    ls_label_copy(&jobs->queued_by, &task->queued_by);
}

static inline uint64_t *counter(loopscope_loop *loop, unsigned kind) {
    return kind == LS_TASK_TICK ? &loop->jobs.ticks : &loop->jobs.microtasks;
}

/* The hottest code in the library: a job costs a few nanoseconds, so every instruction shows. */
static inline __attribute__((always_inline)) void run_all(loopscope_loop *loop, unsigned kind) {
    struct ls_fifo *fifo = &loop->queues[kind];
    uint64_t started = *counter(loop, kind);
    for (uint64_t head = fifo->head; head != fifo->tail;) {
        const struct ls_task *task = ls_fifo_at(fifo, head);
        loopscope_fn fn = task->fn;
        fifo->head = ++head;
        if (LS_UNLIKELY(!fn))
            continue;
        LS_STORE(*counter(loop, kind), ++started);
        show(&loop->jobs, task);
        fn(loop, task->data);
    }
}

static __attribute__((noinline)) void drain_freely(loopscope_loop *loop) {
    do {
        if (!ls_fifo_empty(&loop->queues[LS_TASK_TICK])) {
            ls_hosted_drain(loop->recorder, LS_QUEUE_TICK);
            run_all(loop, LS_TASK_TICK);
        }
        if (!ls_fifo_empty(&loop->queues[LS_TASK_MICROTASK])) {
            ls_hosted_drain(loop->recorder, LS_QUEUE_MICROTASK);
            run_all(loop, LS_TASK_MICROTASK);
        }
    } while (!ls_fifo_empty(&loop->queues[LS_TASK_TICK]));
}

static const struct ls_task *peek(loopscope_loop *loop, unsigned kind) {
    return ls_fifo_peek(&loop->queues[kind], loop->queues[kind].tail);
}

/* The clock is read after every job: any stride would let slow jobs overshoot by as many. */
static bool slice_is_over(const struct loopscope_options *options, uint64_t jobs,
                          uint64_t start_ns) {
    return (options->yield_after_jobs && jobs >= options->yield_after_jobs) ||
           (options->yield_after_ns && ls_monotonic_ns() - start_ns >= options->yield_after_ns);
}

/* Runs the same jobs in the same order as drain_freely, one slice at a time. */
static void drain_guarded(loopscope_loop *loop) {
    uint64_t start_ns = loop->options.yield_after_ns ? ls_monotonic_ns() : 0;
    unsigned kind = loop->guard.ticks_wait ? LS_TASK_MICROTASK : LS_TASK_TICK;
    loop->guard.ticks_wait = false;

    for (uint64_t jobs = 0;; jobs++) {
        const struct ls_task *task = peek(loop, kind);
        bool switched = !task;
        if (switched) {
            kind = kind == LS_TASK_TICK ? LS_TASK_MICROTASK : LS_TASK_TICK;
            if (!(task = peek(loop, kind)))
                return;
        }
        if (jobs > 0 && slice_is_over(&loop->options, jobs, start_ns))
            break;
        if (switched || jobs == 0)
            ls_hosted_drain(loop->recorder,
                            kind == LS_TASK_TICK ? LS_QUEUE_TICK : LS_QUEUE_MICROTASK);
        loop->queues[kind].head++;
        LS_ADD(*counter(loop, kind), 1);
        show(&loop->jobs, task);
        task->fn(loop, task->data);
    }

    /* Ticks that this drain's microtasks queued keep their place behind the other microtasks. If
     * there are none, the ticks of the callbacks that run meanwhile go first, as ticks do. */
    loop->guard.ticks_wait = kind == LS_TASK_MICROTASK && peek(loop, LS_TASK_TICK);
    loop->guard.cut = LS_CUT_MADE;
    LS_ADD(loop->jobs.yields, 1);
}

static void close_task(loopscope_loop *loop) {
    loop->macrotasks++;
    ls_hosted_callback_end(loop->recorder);
}

void ls_loop_become(loopscope_loop *loop, const struct ls_task *task) {
    loop->in_task = true;
    show(&loop->jobs, task);
}

void ls_loop_begin(loopscope_loop *loop, const struct ls_task *task) {
    if (loop->in_task)
        close_task(loop);
    ls_loop_become(loop, task);
}

void ls_loop_end(loopscope_loop *loop) {
    if (!loop->in_task)
        return;
    /* While a drain is cut, new jobs line up behind its own and wait for its next slice. */
    if (ls_loop_has_jobs(loop) && loop->guard.cut == LS_CUT_NONE) {
        if (loop->options.yield_after_ns || loop->options.yield_after_jobs)
            drain_guarded(loop);
        else
            drain_freely(loop);
    }
    close_task(loop);
    show(&loop->jobs, &(struct ls_task){0});
    loop->in_task = false;
    loop->tick_room = loop->microtask_room = 0;
}

void ls_loop_call(loopscope_loop *loop, const struct ls_task *task) {
    ls_loop_begin(loop, task);
    task->fn(loop, task->data);
    ls_loop_end(loop);
}

void loopscope_drain(loopscope_loop *loop) {
    if (loop->in_task || loop->closing)
        return;
    bool had_jobs = ls_loop_has_jobs(loop);
    loop->in_task = true;
    ls_loop_end(loop);
    if (had_jobs) {
        loop->phases.time_stale |= loop->timers.armed_ns != UINT64_MAX;
        ls_loop_sync(loop);
    }
}

static inline uint64_t *room(loopscope_loop *loop, unsigned kind) {
    return kind == LS_TASK_TICK ? &loop->tick_room : &loop->microtask_room;
}

static __attribute__((noinline)) loopscope_id add_job_slowly(loopscope_loop *loop, loopscope_fn fn,
                                                             void *data, unsigned kind) {
    if (loop->options.policy == LOOPSCOPE_BROWSER)
        kind = LS_TASK_MICROTASK;
    loopscope_id id = ls_loop_enqueue(loop, kind, fn, data);
    if (loop->in_task)
        *room(loop, kind) = loop->queues[kind].mask + 1;
    return id;
}

static inline __attribute__((always_inline)) loopscope_id
add_job(loopscope_loop *loop, unsigned kind, loopscope_fn fn, void *data) {
    struct ls_fifo *fifo = &loop->queues[kind];
    uint64_t serial = fifo->tail;
    if (LS_UNLIKELY(serial - fifo->head >= *room(loop, kind) || !fn))
        return add_job_slowly(loop, fn, data, kind);
    fifo->tail = serial + 1;
    ls_loop_fill(loop, ls_fifo_at(fifo, serial), fn, data);
    return ls_task_id(kind, serial);
}

loopscope_id loopscope_queue_microtask(loopscope_loop *loop, loopscope_fn fn, void *data) {
    return add_job(loop, LS_TASK_MICROTASK, fn, data);
}

loopscope_id loopscope_next_tick(loopscope_loop *loop, loopscope_fn fn, void *data) {
    return add_job(loop, LS_TASK_TICK, fn, data);
}
