/* Turns the records that a sample refers to into a readable stack, each distinct one once. For the
 * files of this folder only. */
#ifndef LS_COLLECTOR_STACKS_H
#define LS_COLLECTOR_STACKS_H

#include <sys/types.h>

#include "collector/batch.h"
#include "collector/reader.h"

/* Positions in the samples ring; any may be LS_NO_RECORD. */
struct ls_stack_key {
    uint64_t frames, snapshot, maps, later;
    uint64_t unseen; /* As in `struct ls_capture`. */
};

struct ls_symbols;

/* Borrows `symbols`, unless that is NULL. Returns NULL when out of memory. */
struct ls_stack_cache *ls_stacks_new(struct ls_symbols *symbols);

/* Accepts NULL. */
void ls_stacks_free(struct ls_stack_cache *cache);

/* One loop's samples ring, and whose it is. */
struct ls_stack_source {
    const struct ls_ring_copy *ring;
    uid_t owner; /* This and the next two as in `struct ls_capture`. */
    gid_t group;
    uint64_t start_wall_ns;
    uint64_t deadline_ns; /* After this, on our clock, only a few more stacks are resolved. */
};

/* Turns to another ring, whose stacks go into `batch`. */
void ls_stacks_begin(struct ls_stack_cache *cache, struct ls_stack_source source,
                     struct ls_batch *batch);

/* Call after each pass. Now and then it lets go of the files that stalls have stopped naming. */
void ls_stacks_tidy(struct ls_stack_cache *cache);

static inline bool ls_stack_key_is_empty(struct ls_stack_key key) {
    return key.frames == LS_NO_RECORD && key.snapshot == LS_NO_RECORD;
}

/* May read and parse files for seconds. Returns NULL if the key is empty, its records have been
 * overwritten, or the loop has used up its share of the pass. */
struct ls_kept_stack *ls_stacks_resolve(struct ls_stack_cache *cache, struct ls_stack_key key);

/* A record of the ring, which lasts until the next call here; or NULL. */
const struct ls_record *ls_stacks_fetch(struct ls_stack_cache *cache, uint64_t position,
                                        enum ls_record_type type);

#endif
