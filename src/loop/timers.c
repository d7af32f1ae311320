/* The timers phase. All of a loop's timers share one libuv timer. */
#include "core/clock.h"
#include "loop/loop.h"

/* A century: longer delays would overflow the clock. */
#define MOST_DELAY_MS (UINT64_C(36500) * 86400 * 1000)

static struct ls_timer *timer_of(struct ls_slot *slot) {
    return LS_CONTAINER_OF(slot, struct ls_timer, slot);
}

static bool is_browser(const loopscope_loop *loop) {
    return loop->options.policy == LOOPSCOPE_BROWSER;
}

static void retire(loopscope_loop *loop, struct ls_timer *timer) {
    loop->timers.alive -= timer->keeps_alive;
    ls_lanes_leave(&loop->timers.lanes, timer);
    ls_slab_give(&loop->timers.slab, &timer->slot);
}

/* Leaves the macrotask open. */
static void fire(loopscope_loop *loop, struct ls_timer *timer) {
    struct ls_task task = timer->slot.task;
    ls_loop_begin(loop, &task);
    ls_hosted_timer(loop->recorder, timer->due_ns);
    if (!timer->repeats) {
        retire(loop, timer);
        task.fn(loop, task.data);
        return;
    }

    uint64_t serial = ls_slot_serial(&timer->slot), start_ns = ls_monotonic_ns();
    ls_lanes_remove(&loop->timers.lanes, timer);
    loop->current = ls_task_id(LS_TASK_TIMER, serial);
    task.fn(loop, task.data);
    loop->current = 0;
    if (ls_slab_find(&loop->timers.slab, serial))
        ls_lanes_add(&loop->timers.lanes, timer, start_ns + ls_timer_delay_ms(timer) * LS_MS);
}

static void run_lanes(loopscope_loop *loop) {
    struct ls_lanes *lanes = &loop->timers.lanes;
    uint64_t now_ns = loop->timers.batch_ns = ls_monotonic_ns();
    uint64_t delay_ms = 0, left = ls_loop_cap(loop);
    for (struct ls_timer *timer; left > 0 && (timer = ls_lanes_due(lanes, now_ns, true));) {
        /* Node 10 drains between lanes, and that drain may cancel this timer. */
        if (loop->in_task && ls_timer_delay_ms(timer) != delay_ms) {
            ls_loop_end(loop);
            continue;
        }
        delay_ms = ls_timer_delay_ms(timer);
        fire(loop, timer);
        if (loop->options.policy != LOOPSCOPE_NODE_LEGACY)
            ls_loop_end(loop);
        left--;
    }
    ls_loop_end(loop);
    /* A lane that the cap interrupted must not stay ahead of the others for ever. */
    if (left == 0)
        ls_lanes_due(lanes, now_ns, false);
}

/* The FIFO has room. A ticket carries its timer's serial, and so outlives a cancelled one safely.
 */
static void issue_ticket(loopscope_loop *loop, struct ls_timer *timer) {
    _Static_assert(sizeof(uintptr_t) >= sizeof(uint64_t), "a pointer must hold a serial");
    struct ls_fifo *fifo = &loop->queues[LOOPSCOPE_CHECK];
    *ls_fifo_at(fifo, fifo->tail++) = (struct ls_task){
        .fn = ls_loop_timer_ticket, .data = (void *)(uintptr_t)ls_slot_serial(&timer->slot)};
}

void ls_loop_timers_issue_tickets(loopscope_loop *loop) {
    struct ls_lanes *lanes = &loop->timers.lanes;
    if (ls_lanes_next_ns(lanes) == UINT64_MAX)
        return;
    uint64_t now_ns = ls_monotonic_ns();
    for (struct ls_timer *timer; (timer = ls_lanes_due(lanes, now_ns, false));) {
        if (ls_fifo_reserve(&loop->queues[LOOPSCOPE_CHECK]) < 0)
            return; /* The timer stays due, and gets its ticket when the queue has room. */
        ls_lanes_remove(lanes, timer);
        issue_ticket(loop, timer);
    }
}

void ls_loop_timer_ticket(loopscope_loop *loop, void *data) {
    struct ls_slot *slot = ls_slab_find(&loop->timers.slab, (uintptr_t)data);
    if (!slot)
        return;
    fire(loop, timer_of(slot));
    ls_loop_end(loop);
}

static const struct ls_task *next_ticket(loopscope_loop *loop, uint64_t end) {
    const struct ls_task *task = ls_fifo_peek(&loop->queues[LOOPSCOPE_CHECK], end);
    return task && task->fn == ls_loop_timer_ticket ? task : NULL;
}

static void run_tickets(loopscope_loop *loop) {
    struct ls_fifo *fifo = &loop->queues[LOOPSCOPE_CHECK];
    ls_loop_timers_issue_tickets(loop);
    uint64_t end = fifo->tail, left = ls_loop_cap(loop);
    for (const struct ls_task *ticket; left > 0 && (ticket = next_ticket(loop, end)); left--) {
        fifo->head++;
        ticket->fn(loop, ticket->data);
        ls_loop_timers_issue_tickets(loop);
    }
}

static void on_timer(uv_timer_t *handle) {
    loopscope_loop *loop = LS_CONTAINER_OF(handle, loopscope_loop, timers.handle);
    loop->timers.armed_ns = UINT64_MAX;
    if (loop->timers.alone)
        uv_stop(loop->uv);
    /* Depending on its version and run mode, libuv can get here twice with no poll in between. */
    if (!loop->timers.ran) {
        loop->timers.ran = true;
        ls_loop_catch_up(loop);
        if (is_browser(loop))
            run_tickets(loop);
        else
            run_lanes(loop);
    }
    loop->phases.time_stale = true;
    ls_loop_sync(loop);
}

static uint64_t next_ns(loopscope_loop *loop) {
    if (is_browser(loop) && next_ticket(loop, loop->queues[LOOPSCOPE_CHECK].tail))
        return 0;
    return ls_lanes_next_ns(&loop->timers.lanes);
}

bool ls_loop_timers_due(loopscope_loop *loop) {
    uint64_t due_ns = next_ns(loop);
    return due_ns != UINT64_MAX && due_ns <= ls_monotonic_ns();
}

/* Only the default mode still begins with timers, and it checks for a stop right after them. */
void ls_loop_timers_run_alone(loopscope_loop *loop) {
    uv_timer_start(&loop->timers.handle, on_timer, 0, 0);
    loop->timers.alone = true;
    ls_hosted_run(loop->recorder, loop->uv, UV_RUN_DEFAULT);
    loop->timers.alone = false;
}

/* libuv counts whole milliseconds, so it may fire up to one early; it is then set again. */
static uint64_t timeout_ms(loopscope_loop *loop, uint64_t due_ns) {
    uint64_t now_ns = ls_monotonic_ns();
    if (due_ns <= now_ns)
        return 0;
    loop->phases.time_stale |= now_ns / LS_MS > uv_now(loop->uv) + 1;
    return LS_MAX(ls_minus(due_ns / LS_MS, uv_now(loop->uv)), 1);
}

void ls_loop_timers_arm(loopscope_loop *loop) {
    /* Stands for "some time": the handle must be active to keep the loop alive, but before libuv
     * 1.48 a timeout of 0 would fire again in the same phase. The prepare phase sets it properly.
     */
    const uint64_t parked_ns = UINT64_MAX - 1;
    uv_timer_t *handle = &loop->timers.handle;
    uint64_t due_ns = next_ns(loop);
    if (loop->timers.ran && due_ns != UINT64_MAX)
        due_ns = parked_ns;

    if (due_ns != loop->timers.armed_ns) {
        loop->timers.armed_ns = due_ns;
        if (due_ns == UINT64_MAX)
            uv_timer_stop(handle);
        else
            uv_timer_start(handle, on_timer, timeout_ms(loop, due_ns), 0);
    }
    if (due_ns == UINT64_MAX)
        return;
    if (loop->timers.alive)
        uv_ref((uv_handle_t *)handle);
    else
        uv_unref((uv_handle_t *)handle);
}

static loopscope_id start(loopscope_loop *loop, uint64_t ms, bool repeats, loopscope_fn fn,
                          void *data) {
    bool at_once = ms == 0 && is_browser(loop);
    int rc = ls_loop_refusal(loop, fn);
    if (rc < 0 || (at_once && (rc = ls_fifo_reserve(&loop->queues[LOOPSCOPE_CHECK])) < 0))
        return rc;
    struct ls_slot *slot = ls_slab_take(&loop->timers.slab);
    if (!slot)
        return -ENOMEM;
    struct ls_timer *timer = timer_of(slot);
    ms = LS_MIN(ms, MOST_DELAY_MS);
    /* Node reads 0 ms as 1 ms. Here it is due at once, but keeps its place in that lane. */
    if ((rc = ls_lanes_join(&loop->timers.lanes, timer, LS_MAX(ms, 1))) < 0) {
        ls_slab_give(&loop->timers.slab, slot);
        return rc;
    }

    ls_loop_fill(loop, &slot->task, fn, data);
    timer->repeats = repeats;
    timer->keeps_alive = true;
    loop->timers.alive++;
    uint64_t due_ns = ls_monotonic_ns() + ms * LS_MS;
    timer->due_ns = LS_MAX(due_ns, loop->timers.batch_ns + 1);
    if (at_once)
        issue_ticket(loop, timer);
    else
        ls_lanes_add(&loop->timers.lanes, timer, timer->due_ns);
    ls_loop_sync(loop);
    return ls_task_id(LS_TASK_TIMER, ls_slot_serial(slot));
}

loopscope_id loopscope_set_timeout(loopscope_loop *loop, uint64_t ms, loopscope_fn fn, void *data) {
    return start(loop, ms, false, fn, data);
}

loopscope_id loopscope_set_interval(loopscope_loop *loop, uint64_t ms, loopscope_fn fn,
                                    void *data) {
    return start(loop, LS_MAX(ms, 1), true, fn, data);
}

int ls_loop_timer_cancel(loopscope_loop *loop, struct ls_slot *slot) {
    retire(loop, timer_of(slot));
    return 0;
}

void ls_loop_timer_keep_alive(loopscope_loop *loop, struct ls_slot *slot, bool keep) {
    struct ls_timer *timer = timer_of(slot);
    loop->timers.alive = loop->timers.alive - timer->keeps_alive + keep;
    timer->keeps_alive = keep;
}

void ls_loop_timers_open(loopscope_loop *loop) {
    loop->timers.slab.slot_size = sizeof(struct ls_timer);
    loop->timers.armed_ns = UINT64_MAX;
    uv_timer_init(loop->uv, &loop->timers.handle);
}
