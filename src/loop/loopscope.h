/* libloopscope: an event loop with phases, a tick queue and a microtask queue, on libuv.
 *
 * Errors are negative errno values; a call that fails has changed nothing. A loop belongs to one
 * thread at a time, and only loopscope_post may be called from others. Tasks must return: no
 * longjmp or C++ exception may leave one. */
#ifndef LOOPSCOPE_H
#define LOOPSCOPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A microtask costs so little that the jump through the PLT would be a tenth of it. */
#if defined(__GNUC__) && !defined(__clang__)
#define LS_API __attribute__((visibility("default"), noplt))
#else
#define LS_API __attribute__((visibility("default")))
#endif

struct uv_loop_s;
struct uv_handle_s;

typedef struct loopscope_loop loopscope_loop;

/* What queueing a task returns: a positive id, or a negative errno. An id stays safe to use after
 * its task is gone, and the calls that take one pass a negative id on as their result. */
typedef int64_t loopscope_id;

/* Stands for the task or libuv callback that is running. */
#define LOOPSCOPE_CURRENT ((loopscope_id)0)

typedef void (*loopscope_fn)(loopscope_loop *loop, void *data);

/* ---- The loop ---- */

enum loopscope_policy {
    LOOPSCOPE_NODE,        /* Drain after each callback, as Node 11 and later. */
    LOOPSCOPE_NODE_LEGACY, /* Drain after a phase's timers or immediates, as Node 10. */
    LOOPSCOPE_BROWSER      /* One queue of tasks, microtasks after each; a tick is a microtask. */
};

/* Zero is the default of every field. */
struct loopscope_options {
    size_t size;          /* sizeof(struct loopscope_options) */
    struct uv_loop_s *uv; /* A loop to adopt, which must outlive this one. */
    const char *service;  /* The name under which the loop is recorded. */
    void *data;           /* For loopscope_data. */
    /* Called for each task that destroying the loop drops, to free its data. `fn` is NULL for a
     * watch. It must not use the loop. */
    void (*discard)(loopscope_fn fn, void *data);
    /* The starvation guard: a drain that has run this long, or this many jobs, lets the loop turn
     * before it goes on. */
    uint64_t yield_after_ns;
    uint64_t yield_after_jobs;
    uint32_t max_per_phase; /* The most tasks that one phase runs before the loop moves on. */
    enum loopscope_policy policy;
};

/* `options` may be NULL. Fails with -E2BIG if it sets a field that this version does not know. */
LS_API int loopscope_create(const struct loopscope_options *options, loopscope_loop **out);

/* Drops the tasks that are left and frees the loop. Accepts NULL. Fails with -EBUSY while the loop
 * is running.
 *
 * A loop with its own uv_loop_t waits for pool work that has started, and fails with -EBUSY if the
 * program has left a handle on it without calling uv_close. An adopted uv_loop_t is not run here:
 * as after any uv_close, run it once more before uv_loop_close. */
LS_API int loopscope_destroy(loopscope_loop *loop);

/* Runs `entry`, which may be NULL, as the first macrotask, then the loop until nothing keeps it
 * alive. Use it in place of uv_run on an adopted loop. Returns 0, or 1 if the loop was stopped with
 * work left, or -EBUSY if it is already running. */
LS_API int loopscope_run(loopscope_loop *loop, loopscope_fn entry, void *data);

/* The same for one iteration, in which poll blocks only if `wait` is set. */
LS_API int loopscope_step(loopscope_loop *loop, bool wait);

/* Makes loopscope_run return at the end of this iteration. Does nothing outside a run. */
LS_API void loopscope_stop(loopscope_loop *loop);

/* For driving the loop from another one: the milliseconds for which uv_backend_fd may be polled
 * before the next step, or -1 for no limit. */
LS_API int loopscope_poll_timeout(loopscope_loop *loop);

LS_API void *loopscope_data(const loopscope_loop *loop);

/* ---- Tasks ---- */

/* Each fails with -ENOMEM, with -EINVAL for a NULL function, or with -ECANCELED while the loop is
 * being destroyed. */
LS_API loopscope_id loopscope_next_tick(loopscope_loop *loop, loopscope_fn fn, void *data);
LS_API loopscope_id loopscope_queue_microtask(loopscope_loop *loop, loopscope_fn fn, void *data);
LS_API loopscope_id loopscope_set_immediate(loopscope_loop *loop, loopscope_fn fn, void *data);

/* A timer never fires early, and counts from this call, not from the start of the iteration. An
 * interval is at least 1 ms, counts from the start of its last run, and lasts until cancelled. */
LS_API loopscope_id loopscope_set_timeout(loopscope_loop *loop, uint64_t ms, loopscope_fn fn,
                                          void *data);
LS_API loopscope_id loopscope_set_interval(loopscope_loop *loop, uint64_t ms, loopscope_fn fn,
                                           void *data);

enum loopscope_phase {
    LOOPSCOPE_PENDING,
    LOOPSCOPE_IDLE,
    LOOPSCOPE_PREPARE,
    LOOPSCOPE_CHECK, /* Where immediates run. */
    LOOPSCOPE_CLOSE
};

/* Runs `fn` once, the next time that `phase` starts. Poll does not block meanwhile. */
LS_API loopscope_id loopscope_defer(loopscope_loop *loop, enum loopscope_phase phase,
                                    loopscope_fn fn, void *data);

/* Runs `work` on libuv's thread pool, then `done` in the poll phase. */
LS_API loopscope_id loopscope_queue_work(loopscope_loop *loop, void (*work)(void *data),
                                         loopscope_fn done, void *data);

enum { LOOPSCOPE_READABLE = 1, LOOPSCOPE_WRITABLE = 2 };

/* `events` is what `fd` may be ready for, or a negative errno, after which the watch is paused. */
typedef void (*loopscope_io_fn)(loopscope_loop *loop, int events, void *data);

/* Calls `fn` whenever `fd`, which becomes non-blocking, is ready for one of `events`. Cancel the
 * watch before closing `fd`. A descriptor can have one watch. */
LS_API loopscope_id loopscope_watch(loopscope_loop *loop, int fd, int events, loopscope_io_fn fn,
                                    void *data);

/* Changes what a watch waits for; 0 pauses it. */
LS_API int loopscope_rewatch(loopscope_loop *loop, loopscope_id id, int events);

/* From any thread: runs `fn` in the poll phase, in the order posted. The caller must know that the
 * loop has not been destroyed; loopscope_hold keeps it running meanwhile. */
LS_API loopscope_id loopscope_post(loopscope_loop *loop, loopscope_fn fn, void *data);

/* The loop stays alive while it has had more holds than releases. */
LS_API void loopscope_hold(loopscope_loop *loop);
LS_API void loopscope_release(loopscope_loop *loop);

/* Drops a task, and gives back its data if `data` is not NULL. An interval or a watch may cancel
 * itself, also as LOOPSCOPE_CURRENT. Fails with -ENOENT if the task has started or is gone, and
 * with -EBUSY for work that the pool has taken, whose `done` will still run. */
LS_API int loopscope_cancel(loopscope_loop *loop, loopscope_id id, void **data);

/* Names a task in findings, which otherwise use its function's name. `name` is not copied, and
 * must last until the task and those it queues have run. Returns `id`, or -ENOENT. */
LS_API loopscope_id loopscope_name(loopscope_loop *loop, loopscope_id id, const char *name);

/* Whether a timer or a watch keeps the loop alive, as it does at first. Fails with -EINVAL for
 * other tasks. */
LS_API int loopscope_keep_alive(loopscope_loop *loop, loopscope_id id, bool keep);

/* ---- libuv's own handles ---- */

LS_API struct uv_loop_s *loopscope_uv(const loopscope_loop *loop);

/* Call last in a libuv callback to end it as a macrotask: the ticks and microtasks that it queued
 * run now. Without this they run later in the iteration. Does nothing inside a task. */
LS_API void loopscope_drain(loopscope_loop *loop);

/* Whether a handle that uv_walk shows is the library's, which the program must leave alone. */
LS_API bool loopscope_owns_handle(const struct uv_handle_s *handle);

/* ---- Counters ---- */

struct loopscope_stats {
    size_t size; /* sizeof(struct loopscope_stats), set by the caller. */
    uint64_t macrotasks, ticks, microtasks;
    uint64_t yields; /* Times that the guard interrupted a drain. */
    bool recording;  /* Whether a collector can see this loop. */
};

LS_API int loopscope_get_stats(const loopscope_loop *loop, struct loopscope_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
