/* Follows a libuv loop from phase to phase. All of it runs on the loop's thread. */
#ifndef LS_PHASES_H
#define LS_PHASES_H

#include "probe/uv/chain.h"

#define LS_MEASURES_OF_PHASES (LS_MEASURES_PHASES | LS_MEASURES_TIMERS | LS_MEASURES_TIMERS_EXACTLY)

/* For zeroed `phases`. */
void ls_phases_init(struct ls_phases *phases, uv_loop_t *loop, enum ls_source source);

/* Touches no loop. */
void ls_phases_close(struct ls_phases *phases);

/* Call first whenever the program hands over a live loop (or NULL), with LS_CALLER_STACK. Notices
 * if it has left this thread's run without returning from it, and clears up after such runs. */
void ls_phases_look_back(const uv_loop_t *loop, uintptr_t stack);

/* Whether the thread's outermost run still has its frame, above `stack`. Changes errno. */
bool ls_phases_run_goes_on(const struct ls_phases *phases, uintptr_t stack);

/* Calls `run` and records it. `phases` must be NULL for a run inside another run's callback, which
 * is part of that callback. */
int ls_phases_run(struct ls_phases *phases, __typeof__(uv_run) *run, uv_loop_t *loop,
                  uv_run_mode mode);

/* Makes it this thread's loop, where its uv_run cannot be wrapped. The loop must live until
 * ls_phases_detach. */
void ls_phases_adopt(struct ls_phases *phases);

/* Starts to follow an adopted loop. Call from outside it or from one of its I/O callbacks. `quiet`
 * may be NULL. */
void ls_phases_attach(struct ls_phases *phases, const struct ls_object *quiet);

/* Calls `run`, in a process whose loops are adopted. */
int ls_phases_run_adopted(__typeof__(uv_run) *run, uv_loop_t *loop, uv_run_mode mode);

/* Takes the ghosts out of the loop, and forgets it. */
void ls_phases_detach(struct ls_phases *phases);

/* Call after the program's code has run outside an attached loop, since uv_run may come next. */
static inline void ls_phases_expect_run(struct ls_phases *phases) {
    ls_chain_expect_run(phases);
}

static inline bool ls_phases_has_idle_handles(const struct ls_phases *phases) {
    return !ls_link_is_alone(LS_LINK(phases->loop->idle_handles));
}

/* Whether this thread is in a run that is being recorded, or has adopted a loop. */
static inline bool ls_phases_are_followed(void) {
    return ls_outermost;
}

/* Calls uv_loop_alive or uv_backend_timeout, the two public calls that could see a ghost. */
int ls_phases_ask(int (*question)(const uv_loop_t *), const uv_loop_t *loop);

#endif
