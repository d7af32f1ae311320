/* Watches libuv's private queue of pool jobs. */
#ifndef LS_POOL_QUEUE_H
#define LS_POOL_QUEUE_H

#include <uv.h>

#include "recorder/got.h"
#include "recorder/pool.h"

/* A job has left the queue after `waited_ns`. If it had to wait for this thread, `filler` is the
 * job that held the thread for `filler_ns`; otherwise it is NULL. Runs with the pool locked. */
typedef void ls_pool_listener(const uv_loop_t *loop, uint64_t queued_ns, uint64_t waited_ns,
                              const struct ls_pool_job *filler, uint64_t filler_ns);

/* Node, whose jobs are C++ objects; empty in other programs. Set before the pool starts. */
extern struct ls_object ls_pool_queue_wrapper;

/* Returns false if the queue cannot be watched. */
bool ls_pool_queue_hook(ls_pool_listener *listener);

/* When the job at the head was queued, if it belongs to `loop`; else 0. Any thread. */
uint64_t ls_pool_queue_oldest_ns(const uv_loop_t *loop);

/* The job that a thread took last. Any thread; it may mix two jobs. */
struct ls_pool_job ls_pool_queue_latest_job(void);

/* For a forked child, in which libuv starts a new pool. */
void ls_pool_queue_forget(void);

#endif
