/* The two places where libuv calls out of itself, and the chain of ghosts is anchored: epoll, which
 * bounds the wait, and clock_gettime, which it calls right after epoll and right before the timers.
 * Those readings are used as ours. */
#include "probe/uv/hooks.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "core/clock.h"
#include "probe/host/got.h"
#include "probe/host/process.h"
#include "probe/uv/phases.h"

/* A poll that returns within this time has not slept: libuv sleeps for whole milliseconds. */
#define NO_SLEEP_NS LS_MS

static LS_THREAD_LOCAL bool (*on_first_poll)(int poll_fd);
static void (*on_every_poll)(int poll_fd);
static LS_THREAD_LOCAL clockid_t *clock_seen;

static __typeof__(clock_gettime) *next_clock_gettime;
static __typeof__(epoll_wait) *next_epoll_wait;
static __typeof__(epoll_pwait) *next_epoll_pwait;
static __typeof__(waitpid) *next_waitpid;
static __typeof__(accept4) *next_accept;
static __typeof__(recvmsg) *next_receive;

static void **poll_slot;
static const void *poll_target; /* What that slot held before. */

/* epoll has returned, and `fresh_ns` is when. */
static inline void after_epoll(struct ls_phases *phases) {
    struct ls_ledger *ledger = &phases->timeline.ledger;
    uint64_t waited_ns = ls_minus(phases->fresh_ns, ledger->since_ns);

    if (LS_UNLIKELY(waited_ns >= ledger->notable_ns))
        ls_timeline_woke(&phases->timeline, LS_MAX(phases->fresh_ns, ledger->since_ns),
                         phases->timeout_ms);

    if (LS_UNLIKELY(!phases->chained)) {
        ls_chain_enter(phases, LS_PHASE_POLL);
    } else if (phases->first_event->events) {
        ls_chain_enter(phases, LS_PHASE_POLL);
        ls_chain_mark_poll_end(phases);
    } else if (ls_link_is_alone(LS_LINK(phases->loop->pending_queue)) &&
               !ls_link_is_alone(LS_LINK(phases->loop->check_handles))) {
        /* With no events and nothing pending, either the check phase comes next, or libuv was woken
         * early and polls again. Marking poll's end would cost two ghosts, so we guess the first,
         * and before_epoll takes it back if need be. */
        phases->tentative = true;
        ls_chain_at_check(phases);
    } else {
        ls_chain_mark_poll_end(phases);
    }
}

static inline void before_epoll(struct ls_phases *phases, int timeout_ms) {
    struct ls_ledger *ledger = &phases->timeline.ledger;
    phases->expect = LS_EXPECT_NOTHING;
    phases->timeout_ms = timeout_ms;
    if (phases->tentative) {
        phases->tentative = false;
        ls_link_remove(LS_LINK(phases->ghosts->check_end.queue));
        ls_ledger_resume_wait(ledger);
    } else if (LS_LIKELY(ledger->phase != LS_PHASE_WAIT)) {
        /* When epoll fills its buffer of 1,024 events, libuv asks for more at once. The ghost that
         * ends poll has not run then, and this is no new wait. */
        if (LS_UNLIKELY(ls_chain_poll_end_is_marked(phases)) && timeout_ms == 0)
            return;
        if (LS_UNLIKELY(ls_timer_is_in_heap(&phases->ghosts->timers_end)))
            ls_chain_stop_timers(phases);
        ls_timeline_wait(&phases->timeline,
                         phases->fresh_ns ? phases->fresh_ns : ls_timeline_now(&phases->timeline));
    }
    phases->fresh_ns = 0;
}

/* The first poll of a loop's life tells how far below its run libuv polls. */
static __attribute__((noinline)) bool learn_poll_depth(struct ls_phases *phases, int fd,
                                                       uintptr_t depth) {
    int saved_errno = errno;
    bool is_ours = phases == ls_running && (!phases->poll_depth || depth < phases->poll_depth) &&
                   ls_phases_run_goes_on(phases, (uintptr_t)phases->token - depth) &&
                   fd == phases->loop->backend_fd;
    errno = saved_errno;
    if (is_ours)
        phases->poll_depth = depth;
    return is_ours;
}

/* An exception may have left our run, and its loop been freed since. So before the loop is touched,
 * the call must come from just where that run polls, with the run's token still above it. */
static inline bool is_poll_of_run(struct ls_phases *phases, int fd, uintptr_t stack) {
    uintptr_t depth = (uintptr_t)phases->token - stack;
    if (LS_UNLIKELY(depth != phases->poll_depth))
        return learn_poll_depth(phases, fd, depth);
    if (*phases->token != ls_run_serial || fd != phases->loop->backend_fd)
        return false;
    /* A nested run may not have returned either. */
    ls_running = phases;
    return true;
}

/* A run of an attached loop that is nested in a callback polls from deeper in the stack. */
static inline bool is_poll_of_attached(struct ls_phases *phases, int fd, uintptr_t stack) {
    if (!ls_running || fd != phases->loop->backend_fd || LS_UNLIKELY(stack < phases->poll_stack))
        return false;
    phases->poll_stack = stack;
    return true;
}

/* The loop that an epoll call concerns, if any. */
static inline struct ls_phases *poller(int fd, uintptr_t stack) {
    void (*visit)(int poll_fd) = LS_ACQUIRE(on_every_poll);
    if (LS_UNLIKELY(visit))
        visit(fd);
    if (LS_UNLIKELY(!ls_outermost && on_first_poll)) {
        if (on_first_poll(fd))
            on_first_poll = NULL;
    }
    struct ls_phases *phases = ls_outermost;
    if (!phases || !(phases->attached ? is_poll_of_attached(phases, fd, stack)
                                      : is_poll_of_run(phases, fd, stack)))
        return NULL;
    if (LS_UNLIKELY(ls_process_is_clone()))
        return ls_running = ls_outermost = NULL;
    if (LS_UNLIKELY(LS_LOAD(phases->renew)))
        LS_LOAD(phases->renew)(phases);
    phases->expect_from = stack;
    return phases;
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
 * a wait, which a signal handler may jump out of. */
static inline bool begin_epoll(struct ls_phases *phases, struct epoll_event *ready,
                               int timeout_ms) {
    /* An iteration is counted when it first polls. */
    if (!phases->tentative && !ls_chain_poll_end_is_marked(phases))
        LS_ADD(phases->timeline.ledger.segment->activity.counts.iterations, 1);
    before_epoll(phases, timeout_ms);
    ready->events = 0;
    phases->first_event = ready;
    if (LS_UNLIKELY(phases->timeline.after_stall)) {
        ls_timeline_before_poll(&phases->timeline);
        return false;
    }
    bool simple =
        timeout_ms == 0 && phases->chained && phases->timeline.ledger.phase == LS_PHASE_WAIT;
    if (simple)
        phases->expect = LS_EXPECT_WAKE;
    return simple;
}

static int end_epoll(struct ls_phases *phases, int events) {
    if (LS_UNLIKELY(phases->timeline.after_stall)) {
        /* Events that a poll finds without sleeping came during the stall before it. */
        bool at_once = ls_minus(ls_timeline_now(&phases->timeline),
                                phases->timeline.ledger.since_ns) < NO_SLEEP_NS;
        ls_timeline_victims(&phases->timeline,
                            at_once ? (uint64_t)count_io(phases->loop, phases->first_event, events)
                                    : 0);
    }
    if (LS_UNLIKELY(phases->timeline.ledger.phase != LS_PHASE_WAIT))
        return events;
    if (LS_LIKELY(phases->chained)) {
        phases->expect = LS_EXPECT_WAKE;
    } else {
        phases->fresh_ns = ls_timeline_now(&phases->timeline);
        after_epoll(phases);
    }
    return events;
}

static int hook_epoll_wait(int fd, struct epoll_event *ready, int most, int timeout_ms) {
    struct ls_phases *phases = poller(fd, LS_CALLER_STACK);
    if (!phases || begin_epoll(phases, ready, timeout_ms))
        return next_epoll_wait(fd, ready, most, timeout_ms);
    return end_epoll(phases, next_epoll_wait(fd, ready, most, timeout_ms));
}

static int hook_epoll_pwait(int fd, struct epoll_event *ready, int most, int timeout_ms,
                            const sigset_t *mask) {
    struct ls_phases *phases = poller(fd, LS_CALLER_STACK);
    if (!phases || begin_epoll(phases, ready, timeout_ms))
        return next_epoll_pwait(fd, ready, most, timeout_ms, mask);
    return end_epoll(phases, next_epoll_pwait(fd, ready, most, timeout_ms, mask));
}

static __attribute__((noinline)) int share_clock(struct ls_phases *phases, clockid_t clock,
                                                 struct timespec *time) {
    unsigned expected = phases->expect;
    phases->expect = LS_EXPECT_NOTHING;
    int rc = next_clock_gettime(clock, time);
    if (LS_UNLIKELY(rc < 0))
        return rc;
    uint64_t ns = ls_timespec_ns(time);
    phases->fresh_ns = clock == CLOCK_MONOTONIC ? ns : ls_timeline_now(&phases->timeline);
    if (expected == LS_EXPECT_WAKE)
        after_epoll(phases);
    else
        ls_chain_at_timers(phases, ns / LS_MS);
    return rc;
}

/* A signal handler may read the clock too, while libuv is in the middle of anything. But the kernel
 * puts over a kilobyte on the stack before a handler, and the reading that we expect comes from
 * within a few small frames of the last ghost or poll. */
static inline bool is_expected(const struct ls_phases *phases, uintptr_t stack) {
    return phases->expect && stack - phases->expect_from + LS_NEARBY_BYTES < 2 * LS_NEARBY_BYTES;
}

/* In a statically linked Node, all of V8's readings come through here too. */
static int hook_clock_gettime(clockid_t clock, struct timespec *time) {
    struct ls_phases *phases = ls_running;
    if (phases && is_expected(phases, LS_CALLER_STACK) && clock == ls_libuv.loop_clock)
        return share_clock(phases, clock, time);
    if (LS_UNLIKELY(!phases && clock_seen))
        *clock_seen = clock;
    return next_clock_gettime(clock, time);
}

/* Only its parent learns how a process died. */
static pid_t hook_waitpid(pid_t which, int *status, int options) {
    pid_t pid = next_waitpid(which, status, options);
    if (pid > 0 && status && WIFSIGNALED(*status) && ls_outermost && !ls_process_is_clone()) {
        ls_timeline_child_died(&ls_outermost->timeline, (uint32_t)pid, (uint32_t)WTERMSIG(*status));
    }
    return pid;
}

static int hook_accept(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags) {
    LS_STORE(ls_timeline_has_clients, true);
    if (ls_outermost && ls_traffic_is_counting(&ls_outermost->timeline.traffic) &&
        !ls_process_is_clone())
        ls_traffic_accepting(&ls_outermost->timeline.traffic, fd);
    return next_accept(fd, address, size, flags);
}

/* A cluster's worker is handed its connections, and a datagram's sender is a client too. */
static ssize_t hook_receive(int fd, struct msghdr *message, int flags) {
    ssize_t size = next_receive(fd, message, flags);
    if (size >= 0 && (message->msg_controllen || (message->msg_name && message->msg_namelen)))
        LS_STORE(ls_timeline_has_clients, true);
    return size;
}

void ls_hook_events(void) {
    LS_GOT_PATCH(&ls_libuv.object, recvmsg, hook_receive, next_receive);
    LS_GOT_PATCH(&ls_libuv.object, accept4, hook_accept, next_accept);
    LS_GOT_PATCH(&ls_libuv.object, waitpid, hook_waitpid, next_waitpid);
}

bool ls_hook_poll(void) {
    void **plain = LS_GOT_PATCH(&ls_libuv.object, epoll_wait, hook_epoll_wait, next_epoll_wait);
    void **masked = LS_GOT_PATCH(&ls_libuv.object, epoll_pwait, hook_epoll_pwait, next_epoll_pwait);
    poll_slot = masked ? masked : plain;
    poll_target = masked ? (void *)next_epoll_pwait : (void *)next_epoll_wait;
    return poll_slot;
}

static bool is_bound(const struct ls_object *object) {
    return poll_slot && object->dynamic == ls_libuv.object.dynamic &&
           object->end == ls_libuv.object.end;
}

/* A library that is loaded again often lands where it was, with the slot as the loader fills it.
 * Any other value is our hook, or another tool's that calls ours. */
bool ls_hook_poll_is_undone(const struct ls_object *loaded) {
    const void *value = is_bound(loaded) ? LS_LOAD(*poll_slot) : NULL;
    return value && (value == poll_target || ls_object_holds(loaded, (uintptr_t)value));
}

bool ls_hook_poll_holds(void) {
    struct ls_object now;
    return poll_slot && ls_object_find(poll_slot, &now) && is_bound(&now) &&
           !ls_hook_poll_is_undone(&now);
}

bool ls_hook_clock(__typeof__(uv_update_time) *update_time, uv_loop_t *scratch) {
    if (!LS_GOT_PATCH(&ls_libuv.object, clock_gettime, hook_clock_gettime, next_clock_gettime))
        return false;
    clockid_t clock = -1;
    clock_seen = &clock;
    update_time(scratch);
    clock_seen = NULL;
    ls_libuv.loop_clock = clock;
    return clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE;
}

void ls_hook_first_poll(bool (*callback)(int poll_fd)) {
    on_first_poll = callback;
}

void ls_hook_every_poll(void (*callback)(int poll_fd)) {
    LS_RELEASE(on_every_poll, callback);
}
