/* libuv has no phase events, so each phase is ended by a ghost. It is linked at the end of a
 * phase's queue just before that phase runs, and only if the phase has work. Its callback marks the
 * phase's end and looks at the next one, so an empty phase costs one comparison and no clock
 * reading.
 *
 * One iteration of uv_run, from 1.45 (before, the timers came first):
 *
 *     pending, idle, prepare, poll, pending up to 8 times, check, close, [clock] timers
 */
#include "probe/uv/chain.h"

/* libuv drains the pending queue at most this often after poll. */
#define PENDING_ROUNDS 8

LS_THREAD_LOCAL struct ls_phases *ls_running, *ls_outermost;
LS_THREAD_LOCAL uintptr_t ls_run_serial;

/* What the timer that runs next really is. */
static LS_THREAD_LOCAL struct {
    uv_timer_cb callback;
    uint64_t due_ms;
} wrapped;

bool ls_chain_is_alive(const uv_loop_t *loop) {
    return loop->active_handles || loop->active_reqs.count ||
           !ls_link_is_alone(LS_LINK(loop->pending_queue)) || loop->closing_handles;
}

/* The loop that a ghost is for. NULL for a stray, or if a nested run called it: that breaks the
 * chain until the next poll. */
static inline struct ls_phases *ghost_owner(void *ghost, uintptr_t stack) {
    const struct ls_ghosts *ghosts = ((uv_handle_t *)ghost)->data;
    struct ls_phases *phases = ls_running;
    if (LS_UNLIKELY(!phases || LS_LOAD(ghosts->owner) != phases))
        return NULL;
    if (phases->attached) {
        phases->ghost_stack = LS_MAX(phases->ghost_stack, stack);
        if (stack + LS_NEARBY_BYTES < phases->ghost_stack)
            return NULL;
    }
    phases->expect_from = stack;
    return phases;
}

/* Timers that are due together run in the order of `start_id`. */
static void start_ghost_timer(uv_timer_t *ghost, uv_timer_cb callback, uint64_t due_ms,
                              uint64_t start_id) {
    uv_loop_t *loop = ghost->loop;
    uint64_t time = loop->time, counter = loop->timer_counter;
    loop->time = due_ms;
    loop->timer_counter = start_id;
    ls_libuv.timer_start(ghost, callback, 0, 0);
    loop->time = time;
    loop->timer_counter = counter;
}

static void on_timers_end(uv_timer_t *ghost);

void ls_chain_stop_timers(struct ls_phases *phases) {
    if (ls_timer_is_in_heap(&phases->ghosts->timers_end))
        ls_libuv.timer_stop(&phases->ghosts->timers_end);
    if (ls_timer_is_in_heap(&phases->ghosts->run_begins))
        ls_libuv.timer_stop(&phases->ghosts->run_begins);
}

static void leave(struct ls_phases *phases) {
    ls_chain_enter(phases, LS_PHASE_OUTSIDE);
}

/* Node keeps an empty idle callback to stop poll from blocking, and a prepare one for profilers. */
static inline bool has_work(const struct ls_phases *phases, const struct ls_link *queue) {
    _Static_assert(offsetof(uv_idle_t, queue) == offsetof(uv_prepare_t, queue), "one layout");
    if (ls_link_is_alone(queue))
        return false;
    if (!phases->quiet || queue->next != queue->prev)
        return true;
    const uv_idle_t *only = LS_CONTAINER_OF(queue->next, uv_idle_t, queue);
    return !ls_object_holds(phases->quiet, (uintptr_t)only->idle_cb);
}

/* Poll ends this phase, so it needs no ghost. */
static inline void at_prepare(struct ls_phases *phases) {
    if (has_work(phases, LS_LINK(phases->loop->prepare_handles)))
        ls_chain_enter(phases, LS_PHASE_PREPARE);
}

static inline void at_idle(struct ls_phases *phases) {
    struct ls_link *queue = LS_LINK(phases->loop->idle_handles),
                   *ghost = LS_LINK(phases->ghosts->idle_end.queue);
    if (!has_work(phases, queue)) {
        at_prepare(phases);
        return;
    }
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    ls_chain_enter(phases, LS_PHASE_IDLE);
}

static void on_idle_end(uv_idle_t *ghost) {
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    ls_link_remove(LS_LINK(ghost->queue));
    if (phases)
        at_prepare(phases);
}

void ls_chain_at_pending(struct ls_phases *phases) {
    struct ls_link *queue = LS_LINK(phases->loop->pending_queue),
                   *ghost = ls_pending_link(&phases->ghosts->pending_end);
    if (ls_link_is_alone(queue)) {
        at_idle(phases);
        return;
    }
    phases->pending_rounds = -1;
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    ls_chain_enter(phases, LS_PHASE_PENDING);
}

static inline void after_timers(struct ls_phases *phases) {
    bool first = phases->first_timers, ends;
    phases->first_timers = false;
    if (ls_libuv.timers_after_poll)
        ends = phases->loop->stop_flag ||
               (!first && (phases->mode != UV_RUN_DEFAULT || !ls_chain_is_alive(phases->loop)));
    else
        ends = phases->mode == UV_RUN_ONCE && !first;
    if (LS_UNLIKELY(ends))
        leave(phases);
    else
        ls_chain_at_pending(phases);
}

static uv_timer_t *due_timer(const uv_loop_t *loop, uint64_t now_ms) {
    uv_timer_t *timer = ls_node_timer(loop->timer_heap.min);
    return timer && timer->timeout <= now_ms ? timer : NULL;
}

static void run_wrapped_timer(uv_timer_t *timer);

/* `timer` runs next. It is wrapped only until then, so none of the program's code sees the wrapper
 * or can free the timer meanwhile. */
static void before_timer(struct ls_phases *phases, uv_timer_t *timer) {
    if (!timer || timer == &phases->ghosts->timers_end)
        return;
    if (phases->each_timer) {
        wrapped.callback = timer->timer_cb;
        wrapped.due_ms = timer->timeout;
        timer->timer_cb = run_wrapped_timer;
    } else if (phases->attached) {
        ls_ledger_timer_late(&phases->timeline.ledger, timer->timeout * LS_MS);
    }
}

/* From 1.48 libuv moves all due timers to a circular list on its stack, and runs them from the
 * front. Our ghost is the last of them, so after it comes the list's head, and after that the next
 * to run. */
static uv_timer_t *next_timer(struct ls_phases *phases) {
    if (!ls_libuv.timers_batched)
        return due_timer(phases->loop, phases->loop->time);
    return ls_timer_is_in_heap(&phases->ghosts->timers_end)
               ? NULL
               : ls_node_timer(ls_timer_node(&phases->ghosts->timers_end)->next->next);
}

static void run_wrapped_timer(uv_timer_t *timer) {
    struct ls_phases *phases = ls_running;
    uintptr_t serial = ls_run_serial;
    timer->timer_cb = wrapped.callback;
    ls_ledger_timer_late(&phases->timeline.ledger, wrapped.due_ms * LS_MS);
    timer->timer_cb(timer);
    /* A coroutine can come back here long after its run was given up for left. */
    if (LS_UNLIKELY(ls_run_serial != serial || ls_running != phases))
        return;
    ls_timeline_end_callback(&phases->timeline, 0, 0);
    if (phases->timeline.loop_phase == LS_PHASE_TIMERS)
        before_timer(phases, next_timer(phases));
}

static void on_timers_end(uv_timer_t *ghost) {
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    if (!phases)
        return;
    /* Before 1.48 libuv takes timers from the heap for as long as one is due. If a callback has
     * moved the loop's time forward, as Node's do, more can be due behind this ghost, so it goes in
     * again. */
    uv_timer_t *due = ls_libuv.timers_batched ? NULL : due_timer(ghost->loop, ghost->loop->time);
    if (due) {
        start_ghost_timer(ghost, on_timers_end, ghost->loop->time, UINT64_MAX);
        before_timer(phases, due);
    } else {
        after_timers(phases);
    }
}

static void on_run_begins(uv_timer_t *ghost) {
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    if (!phases)
        return;
    ls_chain_enter(phases, LS_PHASE_TIMERS);
    /* The second ghost was due before any real timer, so it is now first in the batch, just after
     * the list's head. To mark the phase's end it has to be last. */
    struct ls_link *end = ls_timer_node(&phases->ghosts->timers_end);
    if (ls_libuv.timers_batched && !ls_timer_is_in_heap(&phases->ghosts->timers_end) &&
        !ls_link_is_alone(end)) {
        struct ls_link *head = end->prev;
        ls_link_remove(end);
        ls_link_insert(end, head);
        before_timer(phases, next_timer(phases));
    }
}

void ls_chain_at_timers(struct ls_phases *phases, uint64_t loop_ms) {
    uv_timer_t *due = due_timer(phases->loop, loop_ms);
    if (LS_LIKELY(!due)) {
        after_timers(phases);
        /* With no timer due, this reading would also serve as the start of the wait. But if libuv
         * has descriptors to register first, that work would be booked as wait, so it is not
         * reused. */
        if (!ls_link_is_alone(LS_LINK(phases->loop->watcher_queue)))
            phases->fresh_ns = 0;
        return;
    }
    ls_chain_enter(phases, LS_PHASE_TIMERS);
    start_ghost_timer(&phases->ghosts->timers_end, on_timers_end, loop_ms, UINT64_MAX);
    before_timer(phases, due);
}

static inline void after_close(struct ls_phases *phases) {
    if (LS_LIKELY(ls_libuv.timers_after_poll) || phases->mode == UV_RUN_ONCE ||
        (phases->mode == UV_RUN_DEFAULT && ls_chain_is_alive(phases->loop) &&
         !phases->loop->stop_flag))
        phases->expect = LS_EXPECT_TIMERS;
    else
        leave(phases);
}

static void on_close_end(uv_handle_t *ghost) {
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    ghost->flags = 0;
    if (phases)
        after_close(phases);
}

static inline void at_close(struct ls_phases *phases) {
    uv_handle_t *last = phases->loop->closing_handles;
    uv_handle_t *ghost = (uv_handle_t *)&phases->ghosts->close_end;
    if (LS_LIKELY(!last)) {
        after_close(phases);
        return;
    }
    ls_chain_enter(phases, LS_PHASE_CLOSE);
    if (ghost->flags)
        return;
    while (last->next_closing)
        last = last->next_closing;
    ghost->flags = LS_HANDLE_CLOSING;
    ghost->next_closing = NULL;
    ls_link_init(LS_LINK(ghost->handle_queue));
    last->next_closing = ghost;
}

static void on_check_end(uv_check_t *ghost) {
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    ls_link_remove(LS_LINK(ghost->queue));
    if (phases) {
        phases->tentative = false;
        at_close(phases);
    }
}

void ls_chain_at_check(struct ls_phases *phases) {
    struct ls_link *queue = LS_LINK(phases->loop->check_handles),
                   *ghost = LS_LINK(phases->ghosts->check_end.queue);
    if (ls_link_is_alone(queue)) {
        at_close(phases);
        return;
    }
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    ls_chain_enter(phases, LS_PHASE_CHECK);
}

static void on_pending_end(uv_poll_t *ghost, int status LS_UNUSED, int events LS_UNUSED) {
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    if (!phases)
        return;
    struct ls_link *queue = LS_LINK(phases->loop->pending_queue);
    if (phases->pending_rounds < 0)
        at_idle(phases);
    else if (++phases->pending_rounds < PENDING_ROUNDS && !ls_link_is_alone(queue))
        ls_link_insert(ls_pending_link(ghost), queue);
    else
        ls_chain_at_check(phases);
}

/* Poll has no queue of its own, so its end is the first entry of the pending round after it. libuv
 * moves that round to a list on its stack, and the second ghost is how to find the list. */
void ls_chain_mark_poll_end(struct ls_phases *phases) {
    struct ls_link *first = ls_pending_link(&phases->ghosts->poll_end),
                   *second = ls_pending_link(&phases->ghosts->pending_end);
    if (!ls_link_is_alone(first))
        return;
    ls_link_remove(second);
    ls_link_insert(second, LS_LINK(phases->loop->pending_queue)->next);
    ls_link_insert(first, second);
}

static void on_poll_end(uv_poll_t *ghost, int status LS_UNUSED, int events LS_UNUSED) {
    struct ls_ghosts *ghosts = ghost->data;
    struct ls_link *second = ls_pending_link(&ghosts->pending_end), *round = second->prev;
    ls_link_remove(second);
    struct ls_phases *phases = ghost_owner(ghost, LS_CALLER_STACK);
    if (!phases)
        return;
    if (ls_link_is_alone(round)) {
        ls_chain_at_check(phases);
        return;
    }
    ls_link_insert(second, round);
    phases->pending_rounds = 0;
    ls_chain_enter(phases, LS_PHASE_PENDING);
}

/* Node calls uv_run again when 'beforeExit' or a task has given the loop new work, and we cannot
 * wrap that call. But two timers that were due at time 0 are the first things that it finds. */
void ls_chain_expect_run(struct ls_phases *phases) {
    if (phases->ghosts == &ls_no_ghosts || ls_timer_is_in_heap(&phases->ghosts->run_begins))
        return;
    start_ghost_timer(&phases->ghosts->run_begins, on_run_begins, 0, 0);
    start_ghost_timer(&phases->ghosts->timers_end, on_timers_end, 0, 1);
}

bool ls_chain_begin(struct ls_phases *phases) {
    struct ls_ghosts *ghosts = phases->ghosts;
    if (ghosts == &ls_no_ghosts) {
        if (!(ghosts = ls_ghosts_take(phases)))
            return false;
        ghosts->check_end.check_cb = on_check_end;
        ghosts->close_end.close_cb = on_close_end;
        ghosts->idle_end.idle_cb = on_idle_end;
        ghosts->poll_end.poll_cb = on_poll_end;
        ghosts->pending_end.poll_cb = on_pending_end;
        phases->ghosts = ghosts;
    }
    ghosts->timers_end.loop = ghosts->run_begins.loop = phases->loop;
    return true;
}

void ls_chain_let_go(struct ls_phases *phases) {
    if (phases->ghosts != &ls_no_ghosts)
        ls_ghosts_give(phases->ghosts);
    phases->ghosts = &ls_no_ghosts;
}

void ls_chain_end(struct ls_phases *phases) {
    if (phases->ghosts == &ls_no_ghosts || LS_LIKELY(!ls_ghosts_are_linked(phases->ghosts)))
        return;
    ls_ghosts_sweep(phases->loop, phases->ghosts);
    if (ls_ghosts_are_linked(phases->ghosts))
        ls_chain_let_go(phases);
}

struct ls_hidden_ghosts ls_chain_hide(const uv_loop_t *loop) {
    struct ls_hidden_ghosts hidden = {.serial = ls_run_serial};
    if (!ls_running || ls_running->loop != loop)
        return hidden;
    struct ls_ghosts *ghosts = ls_running->ghosts;
    struct ls_link *first = ls_pending_link(&ghosts->poll_end);
    hidden.poll_end = LS_LINK(loop->pending_queue)->next == first;
    hidden.timers_end = ls_ghost_is_in_heap(loop, &ghosts->timers_end);
    if (hidden.poll_end) {
        ls_link_remove(first);
        ls_link_remove(ls_pending_link(&ghosts->pending_end));
    }
    if (hidden.timers_end)
        ls_libuv.timer_stop(&ghosts->timers_end);
    return hidden;
}

void ls_chain_restore(struct ls_hidden_ghosts hidden) {
    if (hidden.serial != ls_run_serial || !ls_running)
        return;
    if (hidden.poll_end)
        ls_chain_mark_poll_end(ls_running);
    if (hidden.timers_end) {
        uv_timer_t *ghost = &ls_running->ghosts->timers_end;
        start_ghost_timer(ghost, on_timers_end, ghost->timeout, UINT64_MAX);
    }
}

uint64_t ls_chain_timer_late_ns(const struct ls_timeline *timeline, bool came_back) {
    const struct ls_phases *phases = LS_CONTAINER_OF(timeline, struct ls_phases, timeline);
    const struct ls_ledger *ledger = &phases->timeline.ledger;
    if (!phases->chained || ledger->phase >= LS_PHASE_OUTSIDE)
        return LS_UNKNOWN;
    uint64_t late_ns = ledger->longest.timer_late_ns;
    const uv_timer_t *due = came_back && ls_running == phases
                                ? due_timer(phases->loop, ledger->since_ns / LS_MS)
                                : NULL;
    /* A timer that was started with the loop's stale time was not due before the stretch began. */
    if (due && due != &phases->ghosts->timers_end && due != &phases->ghosts->run_begins)
        late_ns =
            LS_MAX(late_ns, ledger->since_ns - LS_MAX(due->timeout * LS_MS, ledger->stretch_ns));
    return late_ns >= ledger->notable_ns ? late_ns : LS_UNKNOWN;
}
