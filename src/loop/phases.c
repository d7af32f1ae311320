/* The pending, idle, prepare, check and close phases, and keeping libuv in step with the queues. */
#include <fcntl.h>
#include <unistd.h>

#include "loop/loop.h"

#define LOOP_OF(pointer, member) LS_CONTAINER_OF(pointer, loopscope_loop, phases.member)

static bool waits(const loopscope_loop *loop, enum loopscope_phase phase) {
    return !ls_fifo_empty(&loop->queues[phase]);
}

/* Runs the tasks that were waiting when the phase began. */
static void run_phase(loopscope_loop *loop, enum loopscope_phase phase) {
    ls_loop_catch_up(loop);
    struct ls_fifo *fifo = &loop->queues[phase];
    enum loopscope_policy policy = loop->options.policy;
    /* Node 10 drains after each I/O and close callback, as later versions do. */
    bool batch =
        policy == LOOPSCOPE_NODE_LEGACY && phase != LOOPSCOPE_PENDING && phase != LOOPSCOPE_CLOSE;

    uint64_t end = fifo->tail;
    for (uint64_t left = ls_loop_cap(loop); left > 0; left--) {
        const struct ls_task *task = ls_fifo_peek(fifo, end);
        if (!task || task->fn == ls_loop_timer_ticket)
            break;
        fifo->head++;
        ls_loop_begin(loop, task);
        task->fn(loop, task->data);
        if (!batch)
            ls_loop_end(loop);
        if (policy == LOOPSCOPE_BROWSER)
            ls_loop_timers_issue_tickets(loop);
        /* After check and close, libuv reads the clock itself. */
        loop->phases.time_stale |= phase < LOOPSCOPE_CHECK;
    }
    ls_loop_end(loop);
}

static void on_pending(uv_write_t *write, int status LS_UNUSED) {
    loopscope_loop *loop = LOOP_OF(write, write);
    loop->phases.writing = false;
    if (loop->closing)
        return;
    loop->phases.pending_ran = true;
    run_phase(loop, LOOPSCOPE_PENDING);
    ls_loop_sync(loop);
}

static void on_idle(uv_idle_t *handle) {
    loopscope_loop *loop = LOOP_OF(handle, idle);
    /* Poll and then timers have had their turn, so the drain that was cut goes on. */
    if (loop->guard.cut == LS_CUT_POLLED)
        loop->guard.cut = LS_CUT_NONE;
    if (!waits(loop, LOOPSCOPE_IDLE) && !ls_loop_has_jobs(loop) && waits(loop, LOOPSCOPE_CHECK))
        return; /* The usual case: the handle is active only to keep poll from blocking. */
    run_phase(loop, LOOPSCOPE_IDLE);
    ls_loop_sync(loop);
}

static void on_prepare(uv_prepare_t *handle) {
    loopscope_loop *loop = LOOP_OF(handle, prepare);
    run_phase(loop, LOOPSCOPE_PREPARE);
    if (loop->guard.cut == LS_CUT_MADE)
        loop->guard.cut = LS_CUT_POLLING;
    /* Otherwise poll would oversleep by as long as the tasks took. This is the one safe place:
     * before libuv 1.48, moving its clock during the timers phase can prolong that phase forever.
     */
    if (loop->phases.time_stale)
        uv_update_time(loop->uv);
    loop->phases.time_stale = false;
    loop->phases.polled = 0;
    loop->timers.ran = false;
    ls_loop_sync(loop);
}

static void on_check(uv_check_t *handle) {
    loopscope_loop *loop = LOOP_OF(handle, check);
    if (loop->guard.cut == LS_CUT_POLLING)
        loop->guard.cut = LS_CUT_POLLED;
    loop->phases.pending_ran = false;
    run_phase(loop, LOOPSCOPE_CHECK);
    ls_loop_sync(loop);
}

static void on_close(uv_handle_t *handle) {
    loopscope_loop *loop = LOOP_OF(handle, closer);
    if (!loop->closing) {
        run_phase(loop, LOOPSCOPE_CLOSE);
        loop->phases.closer_busy = false;
        ls_loop_sync(loop);
    }
    ls_loop_finished(loop);
}

static void request_close_phase(loopscope_loop *loop) {
    loop->phases.closer_busy = true;
    uv_idle_init(loop->uv, &loop->phases.closer);
    ls_loop_own(loop, &loop->phases.closer);
    uv_close((uv_handle_t *)&loop->phases.closer, on_close);
}

/* libuv has no call for its pending queue, but a write that finishes at once goes through it. */
static void request_pending_phase(loopscope_loop *loop) {
    uv_buf_t byte = uv_buf_init("", 1);
    uv_stream_t *sink = (uv_stream_t *)&loop->phases.sink;
    loop->phases.writing = uv_write(&loop->phases.write, sink, &byte, 1, on_pending) == 0;
}

static int open_sink(loopscope_loop *loop) {
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int rc = uv_pipe_open(&loop->phases.sink, fd);
    if (rc < 0)
        close(fd);
    loop->phases.sink_open = rc == 0;
    return rc;
}

/* Calls into libuv only for a change. */
#define KEEP_ACTIVE(loop, type, condition)                                                         \
    do {                                                                                           \
        bool wanted = (condition);                                                                 \
        if (wanted && !(loop)->phases.type##_active)                                               \
            uv_##type##_start(&(loop)->phases.type, on_##type);                                    \
        else if (!wanted && (loop)->phases.type##_active)                                          \
            uv_##type##_stop(&(loop)->phases.type);                                                \
        (loop)->phases.type##_active = wanted;                                                     \
    } while (0)

void ls_loop_sync(loopscope_loop *loop) {
    if (loop->in_task || loop->closing)
        return;
    ls_loop_timers_arm(loop);
    bool cut = loop->guard.cut != LS_CUT_NONE, jobs = cut || ls_loop_has_jobs(loop);

    /* The idle handle keeps the loop alive and poll from blocking; the other two do neither. */
    KEEP_ACTIVE(loop, idle,
                jobs || waits(loop, LOOPSCOPE_CHECK) || waits(loop, LOOPSCOPE_PENDING) ||
                    waits(loop, LOOPSCOPE_IDLE) || waits(loop, LOOPSCOPE_PREPARE));
    KEEP_ACTIVE(loop, prepare,
                cut || waits(loop, LOOPSCOPE_PREPARE) || loop->phases.time_stale ||
                    loop->options.max_per_phase);
    KEEP_ACTIVE(loop, check, jobs || waits(loop, LOOPSCOPE_CHECK) || loop->phases.pending_ran);

    /* libuv would come back to its pending queue up to nine times in one iteration. */
    if (waits(loop, LOOPSCOPE_PENDING) && !loop->phases.writing && !loop->phases.pending_ran)
        request_pending_phase(loop);
    if (waits(loop, LOOPSCOPE_CLOSE) && !loop->phases.closer_busy)
        request_close_phase(loop);
}

loopscope_id ls_loop_enqueue(loopscope_loop *loop, unsigned kind, loopscope_fn fn, void *data) {
    struct ls_fifo *fifo = &loop->queues[kind];
    int rc = ls_loop_refusal(loop, fn);
    if (rc == 0 && kind == LOOPSCOPE_PENDING && !loop->phases.sink_open)
        rc = open_sink(loop);
    if (rc < 0 || (rc = ls_fifo_reserve(fifo)) < 0)
        return rc;
    uint64_t serial = fifo->tail++;
    ls_loop_fill(loop, ls_fifo_at(fifo, serial), fn, data);
    ls_loop_sync(loop);
    return ls_task_id(kind, serial);
}

loopscope_id loopscope_set_immediate(loopscope_loop *loop, loopscope_fn fn, void *data) {
    return ls_loop_enqueue(loop, LOOPSCOPE_CHECK, fn, data);
}

loopscope_id loopscope_defer(loopscope_loop *loop, enum loopscope_phase phase, loopscope_fn fn,
                             void *data) {
    return (unsigned)phase <= LOOPSCOPE_CLOSE ? ls_loop_enqueue(loop, phase, fn, data) : -EINVAL;
}

void ls_loop_phases_open(loopscope_loop *loop) {
    uv_idle_init(loop->uv, &loop->phases.idle);
    uv_prepare_init(loop->uv, &loop->phases.prepare);
    uv_check_init(loop->uv, &loop->phases.check);
    uv_pipe_init(loop->uv, &loop->phases.sink, 0);
    uv_unref((uv_handle_t *)&loop->phases.prepare);
    uv_unref((uv_handle_t *)&loop->phases.check);
}
