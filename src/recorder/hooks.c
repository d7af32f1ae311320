/* The two places where libuv calls out of itself, and the chain of ghosts is anchored: epoll, which
 * bounds the wait, and clock_gettime, which it calls right after epoll and right before the timers.
 * Those readings are used as ours. */
#include "recorder/hooks.h"

#include <sys/epoll.h>

#include "core/clock.h"
#include "recorder/chain.h"
#include "recorder/stall.h"

static LS_THREAD_LOCAL void (*on_first_poll)(void);
static LS_THREAD_LOCAL clockid_t *clock_seen;

static __typeof__(clock_gettime) *next_clock_gettime;
static __typeof__(epoll_wait) *next_epoll_wait;
static __typeof__(epoll_pwait) *next_epoll_pwait;

/* epoll has returned, and `fresh_ns` is when. */
static inline void after_epoll(struct ls_recorder *recorder) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_ledger *ledger = &recorder->ledger;
    uint64_t waited_ns = ls_minus(phases->fresh_ns, ledger->since_ns);

    if (LS_UNLIKELY(waited_ns >= ledger->threshold_ns) && phases->timeout_ms >= 0) {
        /* The kernel may add up to 0.5% to a timeout, to group wake-ups. */
        uint64_t allowed_ns = (uint64_t)phases->timeout_ms * (LS_MS + LS_MS / 200);
        if (waited_ns >= allowed_ns + ledger->threshold_ns)
            ls_stall_overslept(recorder, phases->fresh_ns, waited_ns - allowed_ns);
    }

    if (LS_UNLIKELY(!phases->chained)) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
    } else if (phases->first_event->events) {
        ls_chain_enter(recorder, LS_PHASE_POLL);
        ls_chain_mark_poll_end(phases);
    } else if (ls_link_is_alone(LS_LINK(phases->loop->pending_queue)) &&
               !ls_link_is_alone(LS_LINK(phases->loop->check_handles))) {
        /* Either the check phase or another epoll call comes next, with nothing before it. */
        phases->tentative = true;
        ls_chain_at_check(recorder);
    } else {
        ls_chain_mark_poll_end(phases);
    }
}

static inline void before_epoll(struct ls_recorder *recorder, int timeout_ms) {
    struct ls_phases *phases = &recorder->phases;
    struct ls_ledger *ledger = &recorder->ledger;
    phases->expect = LS_EXPECT_NOTHING;
    phases->timeout_ms = timeout_ms;
    if (phases->tentative) {
        phases->tentative = false;
        ls_link_remove(LS_LINK(phases->check_end.queue));
        ls_ledger_resume_wait(ledger);
    } else if (LS_LIKELY(ledger->phase != LS_PHASE_WAIT)) {
        /* After a full batch of events libuv asks for more at once, within the same iteration. */
        if (LS_UNLIKELY(ls_chain_poll_end_is_marked(phases)) && timeout_ms == 0)
            return;
        if (LS_UNLIKELY(ls_timer_is_in_heap(&phases->timers_end)))
            ls_chain_stop_timers(phases);
        ls_recorder_wait(recorder, phases->fresh_ns ? phases->fresh_ns : ls_recorder_now(recorder));
    }
    phases->fresh_ns = 0;
}

/* The recorder that an epoll call concerns, if any. */
static inline struct ls_recorder *poller(int fd, uintptr_t frame) {
    if (LS_UNLIKELY(!ls_running && on_first_poll)) {
        void (*callback)(void) = on_first_poll;
        on_first_poll = NULL;
        callback();
    }
    struct ls_recorder *recorder = ls_running;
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

/* The loop's own wake-up descriptor is no victim: V8 writes to it for its housekeeping. */
static int count_io(const uv_loop_t *loop, const struct epoll_event *ready, int events) {
    int count = 0;
    for (int i = 0; i < events; i++)
        count += ready[i].data.fd != loop->async_io_watcher.fd;
    return count;
}

/* Returns true if nothing remains to be done until libuv reads the clock. The hook then ends in a
 * tail call, since returning through a frame just after a system call is slow. That is not done for
 * a wait, which a signal handler's reading of the clock could seem to end early. */
static inline bool begin_epoll(struct ls_recorder *recorder, struct epoll_event *ready,
                               int timeout_ms) {
    struct ls_phases *phases = &recorder->phases;
    /* An iteration is counted when it first polls. */
    if (!phases->tentative && !ls_chain_poll_end_is_marked(phases))
        LS_ADD(recorder->ledger.segment->activity.counts.iterations, 1);
    before_epoll(recorder, timeout_ms);
    ready->events = 0;
    phases->first_event = ready;
    bool simple = timeout_ms == 0 && phases->chained && !recorder->victims_of &&
                  recorder->ledger.phase == LS_PHASE_WAIT;
    if (simple)
        phases->expect = LS_EXPECT_WAKE;
    return simple;
}

static int end_epoll(struct ls_recorder *recorder, int events) {
    struct ls_phases *phases = &recorder->phases;
    if (LS_UNLIKELY(recorder->victims_of)) {
        bool at_once = ls_minus(ls_recorder_now(recorder), recorder->ledger.since_ns) < LS_MS;
        ls_stall_victims(
            recorder, at_once ? (uint64_t)count_io(phases->loop, phases->first_event, events) : 0);
    }
    if (LS_UNLIKELY(recorder->ledger.phase != LS_PHASE_WAIT))
        return events;
    if (LS_LIKELY(phases->chained)) {
        phases->expect = LS_EXPECT_WAKE;
    } else {
        phases->fresh_ns = ls_recorder_now(recorder);
        after_epoll(recorder);
    }
    return events;
}

static int hook_epoll_wait(int fd, struct epoll_event *ready, int most, int timeout_ms) {
    struct ls_recorder *recorder = poller(fd, LS_FRAME_ADDRESS);
    if (!recorder || begin_epoll(recorder, ready, timeout_ms))
        return next_epoll_wait(fd, ready, most, timeout_ms);
    return end_epoll(recorder, next_epoll_wait(fd, ready, most, timeout_ms));
}

static int hook_epoll_pwait(int fd, struct epoll_event *ready, int most, int timeout_ms,
                            const sigset_t *mask) {
    struct ls_recorder *recorder = poller(fd, LS_FRAME_ADDRESS);
    if (!recorder || begin_epoll(recorder, ready, timeout_ms))
        return next_epoll_pwait(fd, ready, most, timeout_ms, mask);
    return end_epoll(recorder, next_epoll_pwait(fd, ready, most, timeout_ms, mask));
}

static __attribute__((noinline)) int share_clock(struct ls_recorder *recorder, clockid_t clock,
                                                 struct timespec *time) {
    struct ls_phases *phases = &recorder->phases;
    unsigned expected = phases->expect;
    /* First, since a signal handler can read the clock too. */
    phases->expect = LS_EXPECT_NOTHING;
    int rc = next_clock_gettime(clock, time);
    if (LS_UNLIKELY(rc < 0))
        return rc;
    uint64_t ns = ls_timespec_ns(time);
    phases->fresh_ns = clock == CLOCK_MONOTONIC ? ns : ls_recorder_now(recorder);
    if (expected == LS_EXPECT_WAKE)
        after_epoll(recorder);
    else
        ls_chain_at_timers(recorder, ns / LS_MS);
    return rc;
}

/* In a statically linked Node, all of V8's readings come through here too. */
static int hook_clock_gettime(clockid_t clock, struct timespec *time) {
    struct ls_recorder *recorder = ls_running;
    if (recorder && recorder->phases.expect && clock == ls_libuv.loop_clock)
        return share_clock(recorder, clock, time);
    if (LS_UNLIKELY(!recorder && clock_seen))
        *clock_seen = clock;
    return next_clock_gettime(clock, time);
}

bool ls_hook_poll(void) {
    bool plain = ls_got_patch(&ls_libuv.object, "epoll_wait", hook_epoll_wait, &next_epoll_wait);
    bool masked =
        ls_got_patch(&ls_libuv.object, "epoll_pwait", hook_epoll_pwait, &next_epoll_pwait);
    return plain || masked;
}

bool ls_hook_clock(__typeof__(uv_update_time) *update_time, uv_loop_t *scratch) {
    if (!ls_got_patch(&ls_libuv.object, "clock_gettime", hook_clock_gettime, &next_clock_gettime))
        return false;
    clockid_t clock = -1;
    clock_seen = &clock;
    update_time(scratch);
    clock_seen = NULL;
    ls_libuv.loop_clock = clock;
    return clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE;
}

void ls_hook_first_poll(void (*callback)(void)) {
    on_first_poll = callback;
}
