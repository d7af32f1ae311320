/* Follows a libuv loop from phase to phase. All of it runs on the loop's thread. */
#ifndef LS_PHASES_H
#define LS_PHASES_H

#include "core/segment.h"
#include "recorder/ghosts.h"

struct epoll_event;
struct ls_recorder;

struct ls_phases {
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
};

void ls_phases_init(struct ls_phases *phases, uv_loop_t *loop, enum ls_source source);

/* Touches no loop. */
void ls_phases_close(struct ls_recorder *recorder);

/* The recorder whose loop this thread is running, or NULL. */
struct ls_recorder *ls_phases_current(void);

/* Call first whenever the program hands over a live loop (or NULL), with LS_CALLER_STACK. Notices
 * if it has left this thread's run without returning from it, and clears up after such runs. */
void ls_phases_look_back(const uv_loop_t *loop, uintptr_t stack);

/* Whether the thread's outermost run still has its frame, above `stack`. Changes errno. */
bool ls_phases_run_goes_on(const struct ls_phases *phases, uintptr_t stack);

/* Calls `run` and records it. `recorder` may be NULL. A run inside another run's callback is part
 * of that callback. */
int ls_phases_run(struct ls_recorder *recorder, __typeof__(uv_run) *run, uv_loop_t *loop,
                  uv_run_mode mode);

/* Makes this the thread's recorder, for a loop whose uv_run cannot be wrapped. The loop must live
 * until ls_phases_detach. */
void ls_phases_adopt(struct ls_recorder *recorder);

/* Starts to follow an adopted loop. Call from outside it or from one of its I/O callbacks. `quiet`
 * may be NULL. */
void ls_phases_attach(struct ls_recorder *recorder, const struct ls_object *quiet);
void ls_phases_detach(struct ls_recorder *recorder);

/* Call after user code has run outside an attached loop, since uv_run may come next. */
void ls_phases_expect_run(struct ls_recorder *recorder);

/* Calls uv_loop_alive or uv_backend_timeout, the two public calls that could see a ghost. */
int ls_phases_ask(int (*question)(const uv_loop_t *), const uv_loop_t *loop);

/* How late the stretch that just ended made a timer, or LS_UNKNOWN. Unless the loop
 * `came_back`, it may have been freed, and is not read. */
uint64_t ls_phases_timer_late_ns(const struct ls_recorder *recorder, bool came_back);

#endif
