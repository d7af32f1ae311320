/* The chain of ghosts that marks the end of each of libuv's phases. For phases.c and hooks.c alone.
 */
#ifndef LS_CHAIN_H
#define LS_CHAIN_H

#include "recorder/recorder.h"

/* What libuv's next look at the clock means. */
enum { LS_EXPECT_NOTHING, LS_EXPECT_WAKE, LS_EXPECT_TIMERS };

/* libuv calls the ghosts and the clock of one run from within this many bytes of stack. */
#define LS_NEARBY_BYTES ((uintptr_t)768)

/* The recorder whose loop this thread is running; NULL outside uv_run and inside a nested one. */
extern LS_THREAD_LOCAL struct ls_recorder *ls_running;
/* The same, but also during a nested run. */
extern LS_THREAD_LOCAL struct ls_recorder *ls_outermost;
/* Differs for each outermost run in the process. */
extern LS_THREAD_LOCAL uintptr_t ls_run_serial;

/* Enters a phase, on libuv's latest reading of the clock if nothing has run since. */
static inline void ls_chain_enter(struct ls_recorder *recorder, unsigned phase) {
    struct ls_phases *phases = &recorder->phases;
    uint64_t now = phases->fresh_ns ? phases->fresh_ns : ls_recorder_now(recorder);
    phases->fresh_ns = 0;
    ls_recorder_enter(recorder, phase, now);
}

/* Where the chain is picked up: each is called when no user code can come before that phase.
 * `loop_ms` is what the loop's time is about to become. */
void ls_chain_at_timers(struct ls_recorder *recorder, uint64_t loop_ms);
void ls_chain_at_pending(struct ls_recorder *recorder);
void ls_chain_at_check(struct ls_recorder *recorder);
void ls_chain_mark_poll_end(struct ls_phases *phases);

static inline bool ls_chain_poll_end_is_marked(const struct ls_phases *phases) {
    return !ls_link_is_alone(ls_pending_link(&phases->ghosts->poll_end));
}

/* As uv_run decides it. */
bool ls_chain_is_alive(const uv_loop_t *loop);

/* Gets ghosts for a run of the recorder's loop. Returns false if there are none to be had. */
bool ls_chain_begin(struct ls_recorder *recorder);

/* Takes the timer ghosts, or all ghosts, out of the loop, which must be live. */
void ls_chain_stop_timers(struct ls_phases *phases);
void ls_chain_end(struct ls_phases *phases);

/* Gives the ghosts up, without touching the loop. */
void ls_chain_let_go(struct ls_phases *phases);

/* The ghosts that a callback could find in the loop. The others are in lists on libuv's stack. */
struct ls_hidden_ghosts {
    uintptr_t serial;
    bool poll_end, timers_end;
};

/* Hides nothing unless this thread is running `loop`. */
struct ls_hidden_ghosts ls_chain_hide(const uv_loop_t *loop);
void ls_chain_restore(struct ls_hidden_ghosts hidden);

#endif
