/* Merges intervals into the coarser tiers. */
#ifndef LS_STORE_ROLLUP_H
#define LS_STORE_ROLLUP_H

#include "store/store.h"

/* Loops take turns, so that the work is spread over this many calls. */
enum { LS_ROLLUP_TURNS = 10, LS_ROLLUP_EVERY_TURN = -1 };

/* For the run's loops whose turn it is, fills the cells that ended before `now_ns`, in the tiers up
 * to `top_tier`. Runs inside a write transaction. */
void ls_store_roll_up(struct ls_store *store, int64_t run, uint64_t now_ns, int turn,
                      unsigned top_tier);

#endif
