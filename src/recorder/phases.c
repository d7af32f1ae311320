/* libuv has no phase events, so the boundaries are found with two hooks and a chain of ghosts.
 *
 * The hooks sit on libuv's calls to epoll, which bound the wait, and to clock_gettime, which it
 * makes right after epoll and right before the timers. Those readings are used as ours.
 *
 * A ghost is a handle-shaped struct that was never initialised, so it is not in the loop's list of
 * handles, does not count as active and is invisible to uv_walk. It is linked at the end of a
 * phase's queue just before that phase runs, and only if the phase has work. Its callback marks the
 * phase's end and looks at the next one. Each at_PHASE function below runs when no user code can
 * come before that phase; an empty phase costs one comparison and no clock reading.
 *
 * One iteration of uv_run, from 1.45 (before, the timers came first):
 *
 *     pending, idle, prepare, poll, pending up to 8 times, check, close, [clock] timers
 */
#include "recorder/phases.h"

#include <sys/epoll.h>

#include "core/clock.h"
#include "recorder/recorder.h"
#include "recorder/stall.h"

enum { EXPECT_NOTHING, EXPECT_WAKE, EXPECT_TIMERS };

/* libuv drains the pending queue at most this often after poll. */
#define PENDING_ROUNDS 8
/* Ghosts of one uv_run are called within this many bytes of stack of each other. */
#define SAME_RUN_BYTES 512

#define FRAME ((uintptr_t)__builtin_frame_address(0))
#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

/* NULL outside uv_run and inside a nested one. */
THREAD_LOCAL struct ls_recorder *current;
/* The outermost run's recorder, also during a nested one. */
THREAD_LOCAL struct ls_recorder *outermost;
THREAD_LOCAL void (*on_first_poll)(void);
THREAD_LOCAL clockid_t *clock_seen;

static __typeof__(clock_gettime) *next_clock_gettime;
static __typeof__(epoll_wait) *next_epoll_wait;
static __typeof__(epoll_pwait) *next_epoll_pwait;

static struct ls_link *pending_link(uv_poll_t *ghost) {
    return LS_LINK(ghost->io_watcher.pending_queue);
}

static bool is_alive(const uv_loop_t *loop) {
    return loop->active_handles || loop->active_reqs.count ||
           !ls_link_is_alone(LS_LINK(loop->pending_queue)) || loop->closing_handles;
}

static bool is_in_heap(const uv_timer_t *timer) {
    return timer->flags & LS_HANDLE_ACTIVE;
}

static inline void enter(struct ls_recorder *recorder, unsigned phase) {
    struct ls_phases *phases = &recorder->phases;
    uint64_t now = phases->fresh_ns ? phases->fresh_ns : ls_recorder_now(recorder);
    phases->fresh_ns = 0;
    ls_recorder_enter(recorder, phase, now);
}

/* A ghost's recorder, or NULL if a nested run called it: that breaks the chain until the next poll.
 */
static inline struct ls_recorder *ghost_owner(void *ghost, uintptr_t frame) {
    struct ls_recorder *recorder = ((uv_handle_t *)ghost)->data;
    struct ls_phases *phases = &recorder->phases;
    if (LS_UNLIKELY(recorder != current))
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

static void stop_ghost_timers(struct ls_phases *phases) {
    if (is_in_heap(&phases->timers_end))
        ls_libuv.timer_stop(&phases->timers_end);
    if (is_in_heap(&phases->run_begins))
        ls_libuv.timer_stop(&phases->run_begins);
    unwrap_timer(phases);
}

static void leave(struct ls_recorder *recorder) {
    enter(recorder, LS_PHASE_OUTSIDE);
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
        enter(recorder, LS_PHASE_PREPARE);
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
    enter(recorder, LS_PHASE_IDLE);
}

static void on_idle_end(uv_idle_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
    ls_link_remove(LS_LINK(ghost->queue));
    if (recorder)
        at_prepare(recorder);
}

static inline void at_pending(struct ls_recorder *recorder) {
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
    enter(recorder, LS_PHASE_PENDING);
}

static inline void after_timers(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    bool first = phases->first_timers, ends;
    phases->first_timers = false;
    if (ls_libuv.timers_after_poll)
        ends = phases->loop->stop_flag ||
               (!first && (phases->mode != UV_RUN_DEFAULT || !is_alive(phases->loop)));
    else
        ends = phases->mode == UV_RUN_ONCE && !first;
    if (LS_UNLIKELY(ends))
        leave(recorder);
    else
        at_pending(recorder);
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
    return is_in_heap(&phases->timers_end)
               ? NULL
               : ls_node_timer(ls_timer_node(&phases->timers_end)->next->next);
}

static void run_wrapped_timer(uv_timer_t *timer) {
    struct ls_recorder *recorder = outermost;
    struct ls_phases *phases = &recorder->phases;
    unwrap_timer(phases);
    ls_ledger_timer_late(&recorder->ledger, phases->wrapped_due_ms * LS_MS);
    timer->timer_cb(timer);
    ls_ledger_end_callback(&recorder->ledger, ls_recorder_now(recorder), 0, 0);
    if (recorder->loop_phase == LS_PHASE_TIMERS)
        before_timer(recorder, next_timer(phases));
}

static void on_timers_end(uv_timer_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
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
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
    if (!recorder)
        return;
    struct ls_phases *phases = &recorder->phases;
    enter(recorder, LS_PHASE_TIMERS);
    /* The other ghost is next in the batch, after the list's head. It belongs at the end. */
    struct ls_link *end = ls_timer_node(&phases->timers_end);
    if (ls_libuv.timers_batched && !is_in_heap(&phases->timers_end) && !ls_link_is_alone(end)) {
        struct ls_link *head = end->prev;
        ls_link_remove(end);
        ls_link_insert(end, head);
        before_timer(recorder, next_timer(phases));
    }
}

/* `loop_ms` is what the loop's time is about to become. */
static inline void at_timers(struct ls_recorder *recorder, uint64_t loop_ms) {
    struct ls_phases *phases = &recorder->phases;
    uv_timer_t *due = due_timer(phases->loop, loop_ms);
    if (LS_LIKELY(!due)) {
        after_timers(recorder);
        /* Registering descriptors before poll is work, which the reading would book as wait. */
        if (!ls_link_is_alone(LS_LINK(phases->loop->watcher_queue)))
            phases->fresh_ns = 0;
        return;
    }
    enter(recorder, LS_PHASE_TIMERS);
    start_ghost_timer(&phases->timers_end, on_timers_end, loop_ms, UINT64_MAX);
    before_timer(recorder, due);
}

static inline void after_close(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    if (LS_LIKELY(ls_libuv.timers_after_poll) || phases->mode == UV_RUN_ONCE ||
        (phases->mode == UV_RUN_DEFAULT && is_alive(phases->loop) && !phases->loop->stop_flag))
        phases->expect = EXPECT_TIMERS;
    else
        leave(recorder);
}

static void on_close_end(uv_handle_t *ghost) {
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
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
    enter(recorder, LS_PHASE_CLOSE);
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
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
    ls_link_remove(LS_LINK(ghost->queue));
    if (recorder) {
        recorder->phases.tentative = false;
        at_close(recorder);
    }
}

static inline void at_check(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_link *queue = LS_LINK(phases->loop->check_handles),
                   *ghost = LS_LINK(phases->check_end.queue);
    if (ls_link_is_alone(queue)) {
        at_close(recorder);
        return;
    }
    if (ls_link_is_alone(ghost))
        ls_link_insert(ghost, queue);
    enter(recorder, LS_PHASE_CHECK);
}

static void on_pending_end(uv_poll_t *ghost, int status LS_UNUSED, int events LS_UNUSED) {
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
    if (!recorder)
        return;
    struct ls_phases *phases = &recorder->phases;
    struct ls_link *queue = LS_LINK(phases->loop->pending_queue);
    if (phases->pending_rounds < 0)
        at_idle(recorder);
    else if (++phases->pending_rounds < PENDING_ROUNDS && !ls_link_is_alone(queue))
        ls_link_insert(pending_link(ghost), queue);
    else
        at_check(recorder);
}

/* Poll has no queue of its own, so its end is the first entry of the pending round after it. libuv
 * moves that round to a list on its stack, and the second ghost is how to find the list. */
static void mark_poll_end(struct ls_phases *phases) {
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
    struct ls_recorder *recorder = ghost_owner(ghost, FRAME);
    if (!recorder)
        return;
    if (ls_link_is_alone(round)) {
        at_check(recorder);
        return;
    }
    ls_link_insert(second, round);
    phases->pending_rounds = 0;
    enter(recorder, LS_PHASE_PENDING);
}

/* epoll has returned, and `fresh_ns` is when. */
static inline void after_epoll(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_ledger *ledger = &recorder->ledger;
    uint64_t waited_ns = ls_minus(phases->fresh_ns, ledger->since_ns);
    if (LS_UNLIKELY(recorder->victims_of))
        ls_stall_victims(recorder, waited_ns < LS_MS ? (uint64_t)LS_MAX(phases->events, 0) : 0);
    if (LS_UNLIKELY(waited_ns >= ledger->threshold_ns) && phases->timeout_ms >= 0) {
        /* The kernel may add up to 0.5% to a timeout, to group wake-ups. */
        uint64_t allowed_ns = (uint64_t)phases->timeout_ms * (LS_MS + LS_MS / 200);
        if (waited_ns >= allowed_ns + ledger->threshold_ns)
            ls_stall_overslept(recorder, phases->fresh_ns, waited_ns - allowed_ns);
    }

    if (LS_UNLIKELY(!phases->chained)) {
        enter(recorder, LS_PHASE_POLL);
    } else if (phases->events > 0) {
        enter(recorder, LS_PHASE_POLL);
        mark_poll_end(phases);
    } else if (ls_link_is_alone(LS_LINK(phases->loop->pending_queue)) &&
               !ls_link_is_alone(LS_LINK(phases->loop->check_handles))) {
        /* Either the check phase or another epoll call comes next, with nothing before it. */
        phases->tentative = true;
        at_check(recorder);
    } else {
        mark_poll_end(phases);
    }
}

static inline void before_epoll(struct ls_recorder *recorder, int timeout_ms) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_ledger *ledger = &recorder->ledger;
    phases->expect = EXPECT_NOTHING;
    phases->timeout_ms = timeout_ms;
    if (phases->tentative) {
        phases->tentative = false;
        ls_link_remove(LS_LINK(phases->check_end.queue));
        ls_ledger_resume_wait(ledger);
    } else if (LS_LIKELY(ledger->phase != LS_PHASE_WAIT)) {
        /* After a full batch of events libuv asks for more at once, within the same iteration. */
        if (LS_UNLIKELY(!ls_link_is_alone(pending_link(&phases->poll_end))) && timeout_ms == 0)
            return;
        if (LS_UNLIKELY(is_in_heap(&phases->timers_end)))
            stop_ghost_timers(phases);
        ls_recorder_wait(recorder, phases->fresh_ns ? phases->fresh_ns : ls_recorder_now(recorder));
    }
    phases->fresh_ns = 0;
}

/* The recorder that an epoll call concerns, if any. */
static inline struct ls_recorder *poller(int fd, uintptr_t frame) {
    if (LS_UNLIKELY(!current && on_first_poll)) {
        void (*callback)(void) = on_first_poll;
        on_first_poll = NULL;
        callback();
    }
    struct ls_recorder *recorder = current;
    if (!recorder || fd != recorder->phases.loop->backend_fd)
        return NULL;
    if (recorder->phases.attached) {
        if (LS_UNLIKELY(frame < recorder->phases.poll_frame))
            return NULL;
        recorder->phases.poll_frame = frame;
    }
    if (LS_UNLIKELY(recorder->forked))
        ls_recorder_watch(recorder);
    return recorder;
}

static inline int polled(struct ls_recorder *recorder, int events) {
    struct ls_phases *phases = &recorder->phases;
    phases->events = events;
    if (LS_UNLIKELY(recorder->ledger.phase != LS_PHASE_WAIT))
        return events;
    if (LS_LIKELY(phases->chained)) {
        phases->expect = EXPECT_WAKE;
    } else {
        phases->fresh_ns = ls_recorder_now(recorder);
        after_epoll(recorder);
    }
    return events;
}

/* An iteration is counted when it first polls. */
static inline void count_iteration(struct ls_recorder *recorder) {
    const struct ls_phases *phases = &recorder->phases;
    if (!phases->tentative && ls_link_is_alone(LS_LINK(phases->poll_end.io_watcher.pending_queue)))
        LS_ADD(recorder->ledger.segment->activity.counts.iterations, 1);
}

static int hook_epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms) {
    struct ls_recorder *recorder = poller(fd, FRAME);
    if (!recorder)
        return next_epoll_wait(fd, events, most, timeout_ms);
    count_iteration(recorder);
    before_epoll(recorder, timeout_ms);
    return polled(recorder, next_epoll_wait(fd, events, most, timeout_ms));
}

static int hook_epoll_pwait(int fd, struct epoll_event *events, int most, int timeout_ms,
                            const sigset_t *mask) {
    struct ls_recorder *recorder = poller(fd, FRAME);
    if (!recorder)
        return next_epoll_pwait(fd, events, most, timeout_ms, mask);
    count_iteration(recorder);
    before_epoll(recorder, timeout_ms);
    return polled(recorder, next_epoll_pwait(fd, events, most, timeout_ms, mask));
}

static __attribute__((noinline)) int share_clock(struct ls_recorder *recorder, clockid_t clock,
                                                 struct timespec *time) {
    struct ls_phases *phases = &recorder->phases;
    unsigned expected = phases->expect;
    /* First, since a signal handler can read the clock too. */
    phases->expect = EXPECT_NOTHING;
    int rc = next_clock_gettime(clock, time);
    if (LS_UNLIKELY(rc < 0))
        return rc;
    uint64_t ns = ls_timespec_ns(time);
    phases->fresh_ns = clock == CLOCK_MONOTONIC ? ns : ls_recorder_now(recorder);
    if (expected == EXPECT_WAKE)
        after_epoll(recorder);
    else
        at_timers(recorder, ns / LS_MS);
    return rc;
}

/* In a statically linked Node, all of V8's readings come through here too. */
static int hook_clock_gettime(clockid_t clock, struct timespec *time) {
    struct ls_recorder *recorder = current;
    if (recorder && recorder->phases.expect && clock == ls_libuv.loop_clock)
        return share_clock(recorder, clock, time);
    if (LS_UNLIKELY(!recorder && clock_seen))
        *clock_seen = clock;
    return next_clock_gettime(clock, time);
}

bool ls_phases_hook_poll(void) {
    bool plain = ls_got_patch(&ls_libuv.object, "epoll_wait", hook_epoll_wait, &next_epoll_wait);
    bool masked =
        ls_got_patch(&ls_libuv.object, "epoll_pwait", hook_epoll_pwait, &next_epoll_pwait);
    return plain || masked;
}

bool ls_phases_hook_clock(__typeof__(uv_update_time) *update_time, uv_loop_t *scratch) {
    if (!ls_got_patch(&ls_libuv.object, "clock_gettime", hook_clock_gettime, &next_clock_gettime))
        return false;
    clockid_t clock = -1;
    clock_seen = &clock;
    update_time(scratch);
    clock_seen = NULL;
    ls_libuv.loop_clock = clock;
    return clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE;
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

struct ls_recorder *ls_phases_current(void) {
    return outermost;
}

static void remove_ghosts(struct ls_phases *phases) {
    ls_link_remove(pending_link(&phases->poll_end));
    ls_link_remove(pending_link(&phases->pending_end));
    ls_link_remove(LS_LINK(phases->idle_end.queue));
    ls_link_remove(LS_LINK(phases->check_end.queue));
    stop_ghost_timers(phases);
    phases->expect = EXPECT_NOTHING;
    phases->tentative = false;
}

/* The ghosts that a callback could find in the loop. The others are in lists on libuv's stack. */
struct hidden {
    struct ls_phases *phases;
    bool poll_end, timers_end;
};

static struct hidden hide_ghosts(const uv_loop_t *loop) {
    if (!current || current->phases.loop != loop)
        return (struct hidden){0};
    struct ls_phases *phases = &current->phases;
    struct hidden hidden = {phases, unmark_poll_end(phases), is_in_heap(&phases->timers_end)};
    if (hidden.timers_end)
        ls_libuv.timer_stop(&phases->timers_end);
    return hidden;
}

static void restore_ghosts(struct hidden hidden) {
    if (hidden.poll_end)
        mark_poll_end(hidden.phases);
    if (hidden.timers_end) {
        uv_timer_t *ghost = &hidden.phases->timers_end;
        start_ghost_timer(ghost, on_timers_end, ghost->timeout, UINT64_MAX);
    }
}

int ls_phases_ask(int (*question)(const uv_loop_t *), const uv_loop_t *loop) {
    struct hidden hidden = hide_ghosts(loop);
    int answer = question(loop);
    restore_ghosts(hidden);
    return answer;
}

static int run_nested(__typeof__(uv_run) *run, uv_loop_t *loop, uv_run_mode mode) {
    struct ls_recorder *outer = current;
    struct hidden hidden = hide_ghosts(loop);
    current = NULL;
    int rc = run(loop, mode);
    current = outer;
    restore_ghosts(hidden);
    return rc;
}

int ls_phases_run(struct ls_recorder *recorder, __typeof__(uv_run) *run, uv_loop_t *loop,
                  uv_run_mode mode) {
    if (outermost || !recorder)
        return run_nested(run, loop, mode);

    struct ls_phases *phases = &recorder->phases;
    ls_recorder_watch(recorder);
    current = outermost = recorder;
    LS_STORE(phases->loop, loop);
    phases->timers_end.loop = loop;
    phases->mode = (uint8_t)mode;
    ls_recorder_end_startup(recorder);
    if (!phases->chained) {
        enter(recorder, LS_PHASE_POLL);
    } else if (is_alive(loop) && !loop->stop_flag) {
        phases->first_timers = !ls_libuv.timers_after_poll || mode == UV_RUN_DEFAULT;
        if (phases->first_timers)
            phases->expect = EXPECT_TIMERS;
        else
            at_pending(recorder);
    }

    int rc = run(loop, mode);

    remove_ghosts(phases);
    phases->fresh_ns = 0;
    if (recorder->loop_phase != LS_PHASE_OUTSIDE || recorder->ledger.phase == LS_PHASE_WAIT)
        enter(recorder, LS_PHASE_OUTSIDE);
    current = outermost = NULL;
    return rc;
}

void ls_phases_attach(struct ls_recorder *recorder, const struct ls_object *quiet) {
    struct ls_phases *phases = &recorder->phases;
    current = outermost = recorder;
    phases->attached = true;
    phases->each_timer = false;
    phases->quiet = quiet;
    phases->mode = UV_RUN_DEFAULT;
    /* A worker's script runs from a message, in a loop that has registered its descriptors. */
    if (!phases->chained) {
        enter(recorder, LS_PHASE_POLL);
    } else if (phases->loop->async_io_watcher.events) {
        enter(recorder, LS_PHASE_POLL);
        mark_poll_end(phases);
    }
}

/* Two timers that were due at time 0 are the first things that the next uv_run finds. */
void ls_phases_expect_run(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    if (!phases->chained || is_in_heap(&phases->run_begins))
        return;
    start_ghost_timer(&phases->run_begins, on_run_begins, 0, 0);
    start_ghost_timer(&phases->timers_end, on_timers_end, 0, 1);
}

void ls_phases_detach(struct ls_recorder *recorder) {
    remove_ghosts(&recorder->phases);
    if (outermost == recorder)
        current = outermost = NULL;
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

void ls_phases_on_first_poll(void (*callback)(void)) {
    on_first_poll = callback;
}
