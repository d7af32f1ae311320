/* Measures how long jobs wait for one of libuv's pool threads, and what kept those threads busy. */
#ifndef LS_POOL_H
#define LS_POOL_H

#include "probe/spool/sample-ring.h"
#include "probe/uv/chain.h"
#include "probe/uv/pool-job.h"

/* A run of long waits. Pool threads add to it and the watchdog publishes it, under a lock. */
struct ls_pool_episode {
    uint64_t start_ns; /* When its first job was queued; 0 if there is none. */
    uint64_t longest_ns, jobs;
};

struct ls_pool_waits {
    struct ls_phases *phases;
    struct ls_sample_ring *ring;
    struct ls_pool_episode episode;
    /* What the watchdog has found the pool's threads running while a job waited. */
    struct {
        struct ls_pool_job job;
        uint64_t ns;
    } fillers[4];
    uint64_t sampled_ns;
    uint64_t publish_ns; /* When to write it as open next, or 0. */
    bool published;
    struct ls_pool_waits *next;
};

/* For ls_libuv_bind. It does not start the pool. */
void ls_pool_hook(void);

void ls_pool_in_forked_child(void);

/* Start and stop crediting waits to a loop. Removing is safe to repeat. */
void ls_pool_add(struct ls_pool_waits *waits, struct ls_phases *phases,
                 struct ls_sample_ring *ring);
void ls_pool_remove(struct ls_pool_waits *waits);

/* Under the watchdog's lock: publishes the loop's episode, open or ended. Returns whether one of
 * its jobs is waiting, so that it needs another look. */
bool ls_pool_step(struct ls_pool_waits *waits, uint64_t now);

/* Under the watchdog's lock: publishes what is left, since the loop is closing. */
void ls_pool_settle(struct ls_pool_waits *waits);

#endif
