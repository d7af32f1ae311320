/* Turns the records that a sample refers to into a stored stack, each distinct one once. For the
 * files of this folder only. */
#ifndef LS_COLLECTOR_STACKS_H
#define LS_COLLECTOR_STACKS_H

#include "collector/follower.h"

/* Positions in the samples ring; any may be LS_NO_RECORD. */
struct ls_stack_key {
    uint64_t frames, snapshot, maps, later;
    uint64_t unseen; /* As in `struct ls_capture`. */
};

/* Returns NULL when out of memory. */
struct ls_stack_cache *ls_stacks_new(void);

/* Accepts NULL. */
void ls_stacks_free(struct ls_stack_cache *cache);

/* Forgets all positions. Call before each ring that is drained. */
void ls_stacks_begin(struct ls_stack_cache *cache);

/* Call after each pass. Now and then it lets go of the files that stalls have stopped naming. */
void ls_stacks_tidy(struct ls_stack_cache *cache);

enum { LS_STACK_DROPPED = -1 };

/* Returns the stack's id, 0 if there is none, or LS_STACK_DROPPED if its records have been
 * overwritten or the loop has used up its share of the pass. */
int64_t ls_stacks_resolve(struct ls_pass_state *state, const struct ls_follower *follower,
                          const struct ls_ring_copy *ring, struct ls_stack_key key);

#endif
