/* The state of a loop, and what the library's files share.
 *
 * Tasks wait in our own queues, and one libuv handle per phase runs each queue in that phase. Code
 * inside a task only changes the queues; ls_loop_sync then starts and stops the handles to match.
 */
#ifndef LS_LOOP_LOOP_H
#define LS_LOOP_LOOP_H

#include <errno.h>

#include "loop/fifo.h"
#include "loop/lanes.h"

/* How far the loop has turned since the guard cut a drain. */
enum ls_cut { LS_CUT_NONE, LS_CUT_MADE, LS_CUT_POLLING, LS_CUT_POLLED };

struct loopscope_loop {
    struct ls_fifo queues[LS_TASK_QUEUES];
    /* While fewer ticks or microtasks than this wait, one can be added with no further check: the
     * FIFO has room, and a task is running whose drain will see it. */
    uint64_t tick_room, microtask_room;
    uint64_t macrotasks;
    struct ls_jobs jobs; /* Here its labels fall on 16-byte boundaries. */
    bool in_task;        /* A macrotask or its drain is running. */
    bool running, stopped, closing;
    loopscope_id current; /* The interval or watch whose function is running, or 0. */
    struct loopscope_options options;
    struct ls_recorder *recorder;
    uv_loop_t *uv;
    unsigned unfinished; /* Handles and requests that libuv has yet to give back, plus one. */

    struct {
        enum ls_cut cut;
        bool ticks_wait; /* For the microtasks among which the drain was cut. */
    } guard;

    struct {
        uv_idle_t idle;
        uv_prepare_t prepare;
        uv_check_t check;
        uv_idle_t closer; /* Opened only to be closed. */
        uv_pipe_t sink;   /* libuv reports a finished write in the pending phase. */
        uv_write_t write;
        bool idle_active, prepare_active, check_active;
        bool closer_busy, sink_open, writing;
        bool pending_ran; /* In this iteration. */
        bool time_stale;  /* Tasks have run since libuv read the clock that times its poll. */
        uint64_t polled;  /* Tasks run in this poll phase. */
    } phases;

    struct {
        struct ls_slab slab;
        struct ls_lanes lanes;
        uv_timer_t handle;
        uint64_t armed_ns; /* What the handle is set for, or UINT64_MAX. */
        uint64_t batch_ns; /* Timers due by this time belong to the last timers phase. */
        size_t alive;
        bool ran;   /* Since the last prepare phase. */
        bool alone; /* Stop libuv after this timers phase. */
    } timers;

    struct {
        uv_mutex_t lock; /* Guards queues[LS_TASK_POST]. */
        uv_async_t handle;
        size_t holds;
    } posts;

    struct ls_slab works, watches;
};

/* ---- loop.c ---- */

/* Marks an initialised handle as the library's, and counts it as unfinished. */
void ls_loop_own(loopscope_loop *loop, void *handle);

/* libuv has given back a handle or a request. Frees a destroyed loop with the last one. */
void ls_loop_finished(loopscope_loop *loop);

/* Hands a task that will never run to the program's `discard`. */
void ls_loop_discard(const loopscope_loop *loop, loopscope_fn fn, void *data);

static inline loopscope_id ls_loop_resolve(const loopscope_loop *loop, loopscope_id id) {
    return id == LOOPSCOPE_CURRENT ? loop->current : id;
}

/* ---- drain.c ---- */

static inline bool ls_loop_has_jobs(const loopscope_loop *loop) {
    return !ls_fifo_empty(&loop->queues[LS_TASK_TICK]) ||
           !ls_fifo_empty(&loop->queues[LS_TASK_MICROTASK]);
}

/* Starts `task` as a macrotask; the caller then calls its function. One that is still open ends
 * without a drain, which is how the legacy policy runs a batch. */
void ls_loop_begin(loopscope_loop *loop, const struct ls_task *task);

/* The same, except that one that is open goes on as `task`. */
void ls_loop_become(loopscope_loop *loop, const struct ls_task *task);

/* Ends the open macrotask, if there is one, with a drain. */
void ls_loop_end(loopscope_loop *loop);

/* Runs a whole macrotask. */
void ls_loop_call(loopscope_loop *loop, const struct ls_task *task);

/* Drains what libuv callbacks have left behind. Every phase starts with this. */
static inline void ls_loop_catch_up(loopscope_loop *loop) {
    if (LS_UNLIKELY(ls_loop_has_jobs(loop)) && loop->guard.cut == LS_CUT_NONE)
        loopscope_drain(loop);
}

/* Why a task cannot be queued, or 0. */
static inline int ls_loop_refusal(const loopscope_loop *loop, bool has_function) {
    return !has_function ? -EINVAL : loop->closing ? -ECANCELED : 0;
}

static inline void ls_loop_fill(const loopscope_loop *loop, struct ls_task *task, loopscope_fn fn,
                                void *data) {
    ls_label_copy(task, &(ls_label_bits){0, (uintptr_t)fn});
    ls_label_copy(&task->queued_by, &loop->jobs.running);
    task->data = data;
}

/* ---- phases.c ---- */

/* Adds a task to one of the loop thread's FIFOs. */
loopscope_id ls_loop_enqueue(loopscope_loop *loop, unsigned kind, loopscope_fn fn, void *data);

void ls_loop_phases_open(loopscope_loop *loop);

/* Call after changing a queue. Inside a task it does nothing, since every phase ends with it. */
void ls_loop_sync(loopscope_loop *loop);

static inline uint64_t ls_loop_cap(const loopscope_loop *loop) {
    return loop->options.max_per_phase ? loop->options.max_per_phase : UINT64_MAX;
}

/* ---- timers.c ---- */

void ls_loop_timers_open(loopscope_loop *loop);
void ls_loop_timers_arm(loopscope_loop *loop);
bool ls_loop_timers_due(loopscope_loop *loop);

/* Runs a timers phase and nothing else. For libuv 1.45 and later, when timers are due. */
void ls_loop_timers_run_alone(loopscope_loop *loop);

/* Under the browser policy, a timer that is due joins the immediates' queue as a ticket: a task
 * that only the timers phase may run. */
void ls_loop_timers_issue_tickets(loopscope_loop *loop);
void ls_loop_timer_ticket(loopscope_loop *loop, void *data);

int ls_loop_timer_cancel(loopscope_loop *loop, struct ls_slot *slot);
void ls_loop_timer_keep_alive(loopscope_loop *loop, struct ls_slot *slot, bool keep);

/* ---- io.c ---- */

void ls_loop_io_open(loopscope_loop *loop);
void ls_loop_io_close(loopscope_loop *loop);

/* Whether a pending task is the library's own, standing for I/O that the cap put off. */
bool ls_loop_is_delivery(loopscope_fn fn);

int ls_loop_work_cancel(loopscope_loop *loop, struct ls_slot *slot);
int ls_loop_watch_cancel(loopscope_loop *loop, struct ls_slot *slot);
void ls_loop_watch_keep_alive(loopscope_loop *loop, struct ls_slot *slot, bool keep);

/* ---- post.c ---- */

int ls_loop_posts_open(loopscope_loop *loop);

/* Whether posted tasks are waiting; if so, they now keep the loop alive. */
bool ls_loop_posts_waiting(loopscope_loop *loop);

#endif
