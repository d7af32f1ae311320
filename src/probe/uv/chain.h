/* The chain of ghosts that marks the end of each of libuv's phases. For the files of this folder.
 */
#ifndef LS_CHAIN_H
#define LS_CHAIN_H

#include "probe/ledger/timeline.h"
#include "probe/uv/ghosts.h"

struct epoll_event;

struct ls_phases {
    struct ls_timeline timeline;
    uv_loop_t *loop;
    uint8_t expect;  /* What libuv's next look at the clock means. */
    uint8_t mode;    /* uv_run_mode */
    bool chained;    /* Ghosts may be used. */
    bool attached;   /* uv_run is called behind our back, in its default mode. */
    bool each_timer; /* Time every timer's callback. */
    bool first_timers;
    bool tentative;        /* The check phase was entered on the guess that poll is over. */
    int8_t pending_rounds; /* Since poll; -1 for the pending phase before it. */
    /* Of the latest epoll call. The event is zero unless the call found any. */
    int timeout_ms;
    const struct epoll_event *first_event;
    uint64_t fresh_ns;     /* A clock reading since which nothing has run, or 0. */
    uintptr_t expect_from; /* About where the stack will end at libuv's next reading. */
    uintptr_t poll_stack,
        ghost_stack; /* When attached: the shallowest that they were called from. */
    /* Otherwise: a word in the run's frame that holds its serial, and how far below it libuv polls.
     */
    const volatile uintptr_t *token;
    uintptr_t poll_depth;
    const struct ls_object *quiet; /* Idle and prepare callbacks in it are not worth timing. */
    struct ls_ghosts *ghosts;
    /* Called at the next poll: in a forked child, and once the segment needs a new file. */
    void (*renew)(struct ls_phases *phases);
};

/* What libuv's next look at the clock means. */
enum { LS_EXPECT_NOTHING, LS_EXPECT_WAKE, LS_EXPECT_TIMERS };

/* libuv calls the ghosts and the clock of one run from within this many bytes of stack. */
#define LS_NEARBY_BYTES ((uintptr_t)768)

/* The loop that this thread is running; NULL outside uv_run and inside a nested one. */
extern LS_THREAD_LOCAL struct ls_phases *ls_running;
/* The same, but also during a nested run. */
extern LS_THREAD_LOCAL struct ls_phases *ls_outermost;
/* Differs for each outermost run in the process. */
extern LS_THREAD_LOCAL uintptr_t ls_run_serial;

/* Enters a phase, on libuv's latest reading of the clock if nothing has run since. */
static inline void ls_chain_enter(struct ls_phases *phases, unsigned phase) {
    uint64_t now = phases->fresh_ns ? phases->fresh_ns : ls_timeline_now(&phases->timeline);
    phases->fresh_ns = 0;
    ls_timeline_enter(&phases->timeline, phase, now);
}

/* Where the chain is picked up: each is called when no user code can come before that phase.
 * `loop_ms` is what the loop's time is about to become. */
void ls_chain_at_timers(struct ls_phases *phases, uint64_t loop_ms);
void ls_chain_at_pending(struct ls_phases *phases);
void ls_chain_at_check(struct ls_phases *phases);
void ls_chain_mark_poll_end(struct ls_phases *phases);

static inline bool ls_chain_poll_end_is_marked(const struct ls_phases *phases) {
    return !ls_link_is_alone(ls_pending_link(&phases->ghosts->poll_end));
}

/* As uv_run decides it. */
bool ls_chain_is_alive(const uv_loop_t *loop);

/* Gets ghosts for a run of the loop. Returns false if there are none to be had. */
bool ls_chain_begin(struct ls_phases *phases);

/* Takes the timer ghosts, or all ghosts, out of the loop, which must be live. */
void ls_chain_stop_timers(struct ls_phases *phases);
void ls_chain_end(struct ls_phases *phases);

/* Gives the ghosts up, without touching the loop. */
void ls_chain_let_go(struct ls_phases *phases);

/* Call after the program's code has run outside an attached loop, since uv_run may come next. */
void ls_chain_expect_run(struct ls_phases *phases);

/* For the timeline. Gives LS_UNKNOWN if no timer was notably late. */
uint64_t ls_chain_timer_late_ns(const struct ls_timeline *timeline, bool came_back);

/* The ghosts that a callback could find in the loop. The others are in lists on libuv's stack. */
struct ls_hidden_ghosts {
    uintptr_t serial;
    bool poll_end, timers_end;
};

/* Hides nothing unless this thread is running `loop`. */
struct ls_hidden_ghosts ls_chain_hide(const uv_loop_t *loop);
void ls_chain_restore(struct ls_hidden_ghosts hidden);

#endif
