/* The recorder as seen by a loop that runs its own jobs on top of libuv. The recorder times the
 * phases; the host says where callbacks and drains end and which job is running.
 *
 * All calls are made on the thread that is running the loop. Every function accepts a NULL
 * recorder, which records nothing. */
#ifndef LS_HOSTED_H
#define LS_HOSTED_H

#include <uv.h>

#include "core/jobs.h"
#include "core/metric.h"

struct ls_recorder;

/* Starts recording `loop`, in the startup phase until it first runs. `jobs` must outlive the
 * recorder, and `service` may be NULL. Returns NULL when nothing can be recorded. */
struct ls_recorder *ls_hosted_open(uv_loop_t *loop, const struct ls_jobs *jobs,
                                   const char *service);

/* Call outside ls_hosted_run. */
void ls_hosted_close(struct ls_recorder *recorder);

/* uv_run, recorded. A program that calls uv_run on the loop itself is not. */
int ls_hosted_run(struct ls_recorder *recorder, uv_loop_t *loop, uv_run_mode mode);

/* uv_loop_alive and uv_backend_timeout, without the recorder's own marks in the loop. */
int ls_hosted_alive(struct ls_recorder *recorder, const uv_loop_t *loop);
int ls_hosted_timeout(struct ls_recorder *recorder, const uv_loop_t *loop);

/* From now on time goes to LS_QUEUE_TICK or LS_QUEUE_MICROTASK. The first call starts a drain.
 * Reads the clock, so call it when the queue changes and not for each job. */
void ls_hosted_drain(struct ls_recorder *recorder, enum ls_queue queue);

/* A macrotask has ended, and with it any drain. Reads the clock and returns it, in
 * CLOCK_MONOTONIC nanoseconds; returns 0 for a NULL recorder. */
uint64_t ls_hosted_callback_end(struct ls_recorder *recorder);

/* A timer that was due at `due_ns` is about to run. Does not read the clock. */
void ls_hosted_timer(struct ls_recorder *recorder, uint64_t due_ns);

#endif
