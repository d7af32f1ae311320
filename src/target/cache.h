/* Remembers what was read from a target. A walk of V8's heap makes hundreds of small reads of a few
 * neighbouring objects, and each would be a system call. */
#ifndef LS_TARGET_CACHE_H
#define LS_TARGET_CACHE_H

#include "target/target.h"

/* A block never crosses a page, so it can be read whole or not at all. */
enum { LS_TARGET_BLOCK_BYTES = 512, LS_TARGET_BLOCKS = 128 };

struct ls_target_cache {
    struct ls_target source;
    uint64_t addresses[LS_TARGET_BLOCKS]; /* 0 for none. */
    char blocks[LS_TARGET_BLOCKS][LS_TARGET_BLOCK_BYTES];
};

/* Empties the cache, and returns a target that reads `source` through it. */
struct ls_target ls_target_cache_reset(struct ls_target_cache *cache, struct ls_target source);

#endif
