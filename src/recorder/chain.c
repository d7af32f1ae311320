/* libuv has no phase events, so each phase is ended by a ghost: a handle-shaped struct that was
 * never initialised. It is not in the loop's list of handles, does not count as active and is
 * invisible to uv_walk. It is linked at the end of a phase's queue just before that phase runs, and
 * only if the phase has work. Its callback marks the phase's end and looks at the next one, so an
 * empty phase costs one comparison and no clock reading.
 *
 * One iteration of uv_run, from 1.45 (before, the timers came first):
 *
 *     pending, idle, prepare, poll, pending up to 8 times, check, close, [clock] timers
 */
#include "recorder/chain.h"

/* libuv drains the pending queue at most this often after poll. */
#define PENDING_ROUNDS 8
/* Ghosts of one uv_run are called within this many bytes of stack of each other. */
#define SAME_RUN_BYTES 512

LS_THREAD_LOCAL struct ls_recorder *ls_running, *ls_outermost;

static struct ls_link *pending_link(uv_poll_t *ghost) {
    return LS_LINK(ghost->io_watcher.pending_queue);
}

bool ls_chain_is_alive(const uv_loop_t *loop) {
    return loop->active_handles || loop->active_reqs.count ||
           !ls_link_is_alone(LS_LINK(loop->pending_queue)) || loop->closing_handles;
}

/* A ghost's recorder, or NULL if a nested run called it: that breaks the chain until the next poll.
 */
static inline struct ls_recorder *ghost_owner(void *ghost, uintptr_t frame) {
    struct ls_recorder *recorder = ((uv_handle_t *)ghost)->data;
    struct ls_phases *phases = &recorder->phases;
    if (LS_UNLIKELY(recorder != ls_running))
        return NULL;
    if (!phases->attached)
        return recorder;
    phases->ghost_frame = LS_MAX(phases->ghost_frame, frame);
    return frame + SAME_RUN_BYTES >= phases->ghost_frame ? recorder : NULL;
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

static void unwrap_timer(struct ls_phases *phases) {
    if (phases->wrapped)
        phases->wrapped->timer_cb = phases->wrapped_callback;
    phases->wrapped = NULL;
}

void ls_chain_stop_timers(struct ls_phases *phases) {
    if (ls_timer_is_in_heap(&phases->timers_end))
        ls_libuv.timer_stop(&phases->timers_end);
    if (ls_timer_is_in_heap(&phases->run_begins))
        ls_libuv.timer_stop(&phases->run_begins);
    unwrap_timer(phases);
}

static void leave(struct ls_recorder *recorder) {
    ls_chain_enter(recorder, LS_PHASE_OUTSIDE);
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
static inline void at_prepare(struct ls_recorder *recorder) {
    if (has_work(&recorder->phases, LS_LINK(recorder->phases.loop->prepare_handles)))
        ls_chain_enter(recorder, LS_PHASE_PREPARE);
}

static inline void at_idle(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_link *queue = LS_LINK(phases->loop->idle_handles),
                   *ghost = LS_LINK(phases->idle_end.queue);
    if (!has_work(phases, queue)) {
        at_prepare(recorder);
        return;
    }
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    ls_chain_enter(recorder, LS_PHASE_IDLE);
}

static void on_idle_end(uv_idle_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    ls_link_remove(LS_LINK(ghost->queue));
    if (recorder)
        at_prepare(recorder);
}

void ls_chain_at_pending(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_link *queue = LS_LINK(phases->loop->pending_queue),
                   *ghost = pending_link(&phases->pending_end);
    if (ls_link_is_alone(queue)) {
        at_idle(recorder);
        return;
    }
    phases->pending_rounds = -1;
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    ls_chain_enter(recorder, LS_PHASE_PENDING);
}

static inline void after_timers(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    bool first = phases->first_timers, ends;
    phases->first_timers = false;
    if (ls_libuv.timers_after_poll)
        ends = phases->loop->stop_flag ||
               (!first && (phases->mode != UV_RUN_DEFAULT || !ls_chain_is_alive(phases->loop)));
    else
        ends = phases->mode == UV_RUN_ONCE && !first;
    if (LS_UNLIKELY(ends))
        leave(recorder);
    else
        ls_chain_at_pending(recorder);
}

static uv_timer_t *due_timer(const uv_loop_t *loop, uint64_t now_ms) {
    uv_timer_t *timer = ls_node_timer(loop->timer_heap.min);
    return timer && timer->timeout <= now_ms ? timer : NULL;
}

static void run_wrapped_timer(uv_timer_t *timer);

/* `timer` runs next. It is wrapped only until then, so no user code sees the wrapper. */
static void before_timer(struct ls_recorder *recorder, uv_timer_t *timer) {
    struct ls_phases *phases = &recorder->phases;
    if (!timer || timer == &phases->timers_end)
        return;
    if (phases->each_timer) {
        phases->wrapped = timer;
        phases->wrapped_callback = timer->timer_cb;
        phases->wrapped_due_ms = timer->timeout;
        timer->timer_cb = run_wrapped_timer;
    } else if (phases->attached) {
        ls_ledger_timer_late(&recorder->ledger, timer->timeout * LS_MS);
    }
}

/* With the ghost last in the batch, what follows it is the list's head. */
static uv_timer_t *next_timer(struct ls_phases *phases) {
    if (!ls_libuv.timers_batched)
        return due_timer(phases->loop, phases->loop->time);
    return ls_timer_is_in_heap(&phases->timers_end)
               ? NULL
               : ls_node_timer(ls_timer_node(&phases->timers_end)->next->next);
}

static void run_wrapped_timer(uv_timer_t *timer) {
    struct ls_recorder *recorder = ls_outermost;
    struct ls_phases *phases = &recorder->phases;
    unwrap_timer(phases);
    ls_ledger_timer_late(&recorder->ledger, phases->wrapped_due_ms * LS_MS);
    timer->timer_cb(timer);
    ls_ledger_end_callback(&recorder->ledger, ls_recorder_now(recorder), 0, 0);
    if (recorder->loop_phase == LS_PHASE_TIMERS)
        before_timer(recorder, next_timer(phases));
}

static void on_timers_end(uv_timer_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    if (!recorder)
        return;
    /* Unbatched, the phase goes on if a callback moved the loop's time forward, as Node's do. */
    uv_timer_t *due = ls_libuv.timers_batched ? NULL : due_timer(ghost->loop, ghost->loop->time);
    if (due) {
        start_ghost_timer(ghost, on_timers_end, ghost->loop->time, UINT64_MAX);
        before_timer(recorder, due);
    } else {
        after_timers(recorder);
    }
}

static void on_run_begins(uv_timer_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    if (!recorder)
        return;
    struct ls_phases *phases = &recorder->phases;
    ls_chain_enter(recorder, LS_PHASE_TIMERS);
    /* The other ghost is next in the batch, after the list's head. It belongs at the end. */
    struct ls_link *end = ls_timer_node(&phases->timers_end);
    if (ls_libuv.timers_batched && !ls_timer_is_in_heap(&phases->timers_end) &&
        !ls_link_is_alone(end)) {
        struct ls_link *head = end->prev;
        ls_link_remove(end);
        ls_link_insert(end, head);
        before_timer(recorder, next_timer(phases));
    }
}

void ls_chain_at_timers(struct ls_recorder *recorder, uint64_t loop_ms) {
    struct ls_phases *phases = &recorder->phases;
    uv_timer_t *due = due_timer(phases->loop, loop_ms);
    if (LS_LIKELY(!due)) {
        after_timers(recorder);
        /* Registering descriptors before poll is work, which the reading would book as wait. */
        if (!ls_link_is_alone(LS_LINK(phases->loop->watcher_queue)))
            phases->fresh_ns = 0;
        return;
    }
    ls_chain_enter(recorder, LS_PHASE_TIMERS);
    start_ghost_timer(&phases->timers_end, on_timers_end, loop_ms, UINT64_MAX);
    before_timer(recorder, due);
}

static inline void after_close(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    if (LS_LIKELY(ls_libuv.timers_after_poll) || phases->mode == UV_RUN_ONCE ||
        (phases->mode == UV_RUN_DEFAULT && ls_chain_is_alive(phases->loop) &&
         !phases->loop->stop_flag))
        phases->expect = LS_EXPECT_TIMERS;
    else
        leave(recorder);
}

static void on_close_end(uv_handle_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    ghost->flags = 0;
    if (recorder)
        after_close(recorder);
}

static inline void at_close(struct ls_recorder *recorder) {
    uv_handle_t *last = recorder->phases.loop->closing_handles;
    uv_handle_t *ghost = (uv_handle_t *)&recorder->phases.close_end;
    if (LS_LIKELY(!last)) {
        after_close(recorder);
        return;
    }
    ls_chain_enter(recorder, LS_PHASE_CLOSE);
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
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    ls_link_remove(LS_LINK(ghost->queue));
    if (recorder) {
        recorder->phases.tentative = false;
        at_close(recorder);
    }
}

void ls_chain_at_check(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_link *queue = LS_LINK(phases->loop->check_handles),
                   *ghost = LS_LINK(phases->check_end.queue);
    if (ls_link_is_alone(queue)) {
        at_close(recorder);
        return;
    }
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    ls_chain_enter(recorder, LS_PHASE_CHECK);
}

static void on_pending_end(uv_poll_t *ghost, int status LS_UNUSED, int events LS_UNUSED) {
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    if (!recorder)
        return;
    struct ls_phases *phases = &recorder->phases;
    struct ls_link *queue = LS_LINK(phases->loop->pending_queue);
    if (phases->pending_rounds < 0)
        at_idle(recorder);
    else if (++phases->pending_rounds < PENDING_ROUNDS && !ls_link_is_alone(queue))
        ls_link_insert(pending_link(ghost), queue);
    else
        ls_chain_at_check(recorder);
}

/* Poll has no queue of its own, so its end is the first entry of the pending round after it. libuv
 * moves that round to a list on its stack, and the second ghost is how to find the list. */
void ls_chain_mark_poll_end(struct ls_phases *phases) {
    struct ls_link *first = pending_link(&phases->poll_end),
                   *second = pending_link(&phases->pending_end);
    if (!ls_link_is_alone(first))
        return;
    ls_link_remove(second);
    ls_link_insert(second, LS_LINK(phases->loop->pending_queue)->next);
    ls_link_insert(first, second);
}

static bool unmark_poll_end(struct ls_phases *phases) {
    if (ls_link_is_alone(pending_link(&phases->poll_end)))
        return false;
    ls_link_remove(pending_link(&phases->poll_end));
    ls_link_remove(pending_link(&phases->pending_end));
    return true;
}

static void on_poll_end(uv_poll_t *ghost, int status LS_UNUSED, int events LS_UNUSED) {
    struct ls_phases *phases = &((struct ls_recorder *)ghost->data)->phases;
    struct ls_link *second = pending_link(&phases->pending_end), *round = second->prev;
    ls_link_remove(second);
    struct ls_recorder *recorder = ghost_owner(ghost, LS_FRAME_ADDRESS);
    if (!recorder)
        return;
    if (ls_link_is_alone(round)) {
        ls_chain_at_check(recorder);
        return;
    }
    ls_link_insert(second, round);
    phases->pending_rounds = 0;
    ls_chain_enter(recorder, LS_PHASE_PENDING);
}

/* Two timers that were due at time 0 are the first things that the next uv_run finds. */
void ls_phases_expect_run(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    if (!phases->chained || ls_timer_is_in_heap(&phases->run_begins))
        return;
    start_ghost_timer(&phases->run_begins, on_run_begins, 0, 0);
    start_ghost_timer(&phases->timers_end, on_timers_end, 0, 1);
}

void ls_phases_init(struct ls_recorder *recorder, uv_loop_t *loop, enum ls_source source) {
    struct ls_phases *phases = &recorder->phases;
    *phases = (struct ls_phases){
        .loop = loop,
        .chained = !ls_libuv.limitation,
        .each_timer = source == LS_SOURCE_LIBUV,
        .check_end = {.data = recorder, .check_cb = on_check_end},
        .close_end = {.data = recorder, .type = UV_CHECK, .close_cb = on_close_end},
        .idle_end = {.data = recorder, .idle_cb = on_idle_end},
        .poll_end = ls_libuv.poll_template,
        .pending_end = ls_libuv.poll_template,
        .timers_end = {.data = recorder, .loop = loop, .type = UV_TIMER},
        .run_begins = {.data = recorder, .loop = loop, .type = UV_TIMER},
    };
    phases->poll_end.data = phases->pending_end.data = recorder;
    phases->poll_end.poll_cb = on_poll_end;
    phases->pending_end.poll_cb = on_pending_end;
    ls_link_init(LS_LINK(phases->check_end.queue));
    ls_link_init(LS_LINK(phases->idle_end.queue));
    ls_link_init(pending_link(&phases->poll_end));
    ls_link_init(pending_link(&phases->pending_end));
    ls_link_init(ls_timer_node(&phases->timers_end));
    ls_link_init(ls_timer_node(&phases->run_begins));
}

void ls_chain_remove(struct ls_phases *phases) {
    ls_link_remove(pending_link(&phases->poll_end));
    ls_link_remove(pending_link(&phases->pending_end));
    ls_link_remove(LS_LINK(phases->idle_end.queue));
    ls_link_remove(LS_LINK(phases->check_end.queue));
    ls_chain_stop_timers(phases);
    phases->expect = LS_EXPECT_NOTHING;
    phases->tentative = false;
}

struct ls_hidden_ghosts ls_chain_hide(const uv_loop_t *loop) {
    if (!ls_running || ls_running->phases.loop != loop)
        return (struct ls_hidden_ghosts){0};
    struct ls_phases *phases = &ls_running->phases;
    struct ls_hidden_ghosts hidden = {phases, unmark_poll_end(phases),
                                      ls_timer_is_in_heap(&phases->timers_end)};
    if (hidden.timers_end)
        ls_libuv.timer_stop(&phases->timers_end);
    return hidden;
}

void ls_chain_restore(struct ls_hidden_ghosts hidden) {
    if (hidden.poll_end)
        ls_chain_mark_poll_end(hidden.phases);
    if (hidden.timers_end) {
        uv_timer_t *ghost = &hidden.phases->timers_end;
        start_ghost_timer(ghost, on_timers_end, ghost->timeout, UINT64_MAX);
    }
}

uint64_t ls_phases_timer_late_ns(const struct ls_recorder *recorder) {
    const struct ls_phases *phases = &recorder->phases;
    const struct ls_ledger *ledger = &recorder->ledger;
    if (!phases->chained || ledger->phase >= LS_PHASE_OUTSIDE)
        return LS_UNKNOWN;
    uint64_t late_ns = ledger->longest.timer_late_ns;
    const uv_timer_t *due = due_timer(phases->loop, ledger->since_ns / LS_MS);
    /* A timer that was started with the loop's stale time was not due before the stretch began. */
    if (due && due != &phases->timers_end && due != &phases->run_begins)
        late_ns =
            LS_MAX(late_ns, ledger->since_ns - LS_MAX(due->timeout * LS_MS, ledger->stretch_ns));
    return late_ns >= ledger->notable_ns ? late_ns : LS_UNKNOWN;
}
