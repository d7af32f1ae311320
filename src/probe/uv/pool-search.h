/* Finds libuv's queue of pool jobs, a static variable that lies near the mutex that guards it. It
 * only reads, so a wrong answer costs a measure and nothing else. */
#ifndef LS_POOL_SEARCH_H
#define LS_POOL_SEARCH_H

#include "probe/uv/libuv.h"

struct ls_pool_sighting {
    const struct ls_link *queue; /* NULL if none was found. */
    const uv_loop_t *loop;       /* That of the one job in it. */
};

/* `mutex` lies in `libuv` and is held by the caller. The queue is recognised only while it has
 * exactly one job, as it does when a program has queued its first. Changes errno. */
struct ls_pool_sighting ls_pool_search(const struct ls_object *libuv, const void *mutex);

/* The pool's variables are declared together, and take about 230 bytes. */
enum { LS_POOL_REACH = 256 };

static inline bool ls_pool_is_near(uintptr_t variable, uintptr_t other) {
    return other - (variable - LS_POOL_REACH) < 2 * LS_POOL_REACH;
}

#endif
