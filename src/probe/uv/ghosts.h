/* A ghost is a handle-shaped struct that libuv never initialised. It is not in the loop's list of
 * handles, does not count as active and is invisible to uv_walk. This file is their memory.
 *
 * libuv moves a phase's queue to its own stack before it runs it. If a callback then throws or
 * jumps out of uv_run, a ghost is left linked to a dead frame, or into a loop that the program may
 * free. So a ghost's own links are not trusted once the program's code has run: it is taken out
 * only if it is found from a live loop, and until then its memory is not used again. */
#ifndef LS_GHOSTS_H
#define LS_GHOSTS_H

#include "probe/uv/libuv.h"

struct ls_ghosts {
    void *owner; /* NULL while they are free. */
    uv_check_t check_end, close_end;
    uv_idle_t idle_end;
    uv_poll_t poll_end, pending_end;
    uv_timer_t timers_end, run_begins;
};

/* For a loop that has none. They are never linked. */
extern struct ls_ghosts ls_no_ghosts;

static inline struct ls_link *ls_pending_link(uv_poll_t *ghost) {
    return LS_LINK(ghost->io_watcher.pending_queue);
}

/* Returns a set with no callbacks, whose `data` is the set itself; or NULL if none is left. */
struct ls_ghosts *ls_ghosts_take(void *owner);

/* Touches no loop. Ghosts that are still linked become strays, which belong to nobody. */
void ls_ghosts_give(struct ls_ghosts *ghosts);

bool ls_ghosts_are_linked(struct ls_ghosts *ghosts);

/* Takes out of a live loop all strays, and `ghosts` unless that is NULL. */
void ls_ghosts_sweep(uv_loop_t *loop, struct ls_ghosts *ghosts);

/* Whether `timer` can be found in a live loop's heap. */
bool ls_ghost_is_in_heap(const uv_loop_t *loop, const uv_timer_t *timer);

#endif
