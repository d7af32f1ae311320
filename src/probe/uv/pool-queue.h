/* Watches libuv's private queue of pool jobs. It writes nothing to libuv or to a job, and reads a
 * job only through ls_peek. */
#ifndef LS_POOL_QUEUE_H
#define LS_POOL_QUEUE_H

#include <uv.h>

#include "core/base.h"

/* A job has left the queue after `waited_ns`. Unless the pool was `full`, a thread was free and
 * only not scheduled. Runs with the pool locked. */
typedef void ls_pool_listener(const uv_loop_t *loop, uint64_t queued_ns, uint64_t waited_ns,
                              bool full);

/* Returns false if the queue cannot be watched. */
bool ls_pool_queue_hook(ls_pool_listener *listener);

/* For a forked child, in which libuv starts a new pool. */
void ls_pool_queue_forget(void);

/* The rest may be called on any thread. */

/* When the job at the head was queued, if it belongs to `loop`; else 0. */
uint64_t ls_pool_queue_oldest_ns(const uv_loop_t *loop);

/* About how many jobs have run, if the queue has not been found; else 0. */
uint64_t ls_pool_queue_missed_jobs(void);

/* The queue has been longer than can be kept track of, so some jobs were not timed. */
bool ls_pool_queue_has_overflowed(void);

/* What the first few pool threads are running: the address of a `struct uv__work`, which may be
 * freed at any moment; LS_POOL_SLOW_JOB; or 0. */
enum { LS_POOL_WATCHED_THREADS = 16, LS_POOL_SLOW_JOB = 1 };
uintptr_t ls_pool_queue_running(unsigned thread);

#endif
