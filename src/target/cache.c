#include "target/cache.h"

#include <string.h>

#include "core/hash.h"

static const char *block_at(struct ls_target_cache *cache, uint64_t address) {
    size_t slot = ls_hash_slot(ls_hash_word(0, address), LS_TARGET_BLOCKS);
    if (cache->addresses[slot] != address) {
        size_t size =
            ls_target_read(&cache->source, address, cache->blocks[slot], LS_TARGET_BLOCK_BYTES);
        cache->addresses[slot] = size == LS_TARGET_BLOCK_BYTES ? address : 0;
    }
    return cache->addresses[slot] ? cache->blocks[slot] : NULL;
}

static size_t read_cached(void *context, uint64_t address, void *into, size_t size) {
    struct ls_target_cache *cache = context;
    if (size > LS_TARGET_BLOCK_BYTES)
        return ls_target_read(&cache->source, address, into, size);
    size_t copied = 0;
    while (copied < size) {
        size_t offset = (address + copied) % LS_TARGET_BLOCK_BYTES;
        size_t piece = LS_MIN(size - copied, LS_TARGET_BLOCK_BYTES - offset);
        uint64_t start = address + copied - offset;
        const char *block = start ? block_at(cache, start) : NULL;
        if (!block)
            break;
        memcpy((char *)into + copied, block + offset, piece);
        copied += piece;
    }
    return copied;
}

static uint64_t find_symbol(void *context, const char *name) {
    const struct ls_target *source = &((struct ls_target_cache *)context)->source;
    return source->symbol(source->context, name);
}

struct ls_target ls_target_cache_reset(struct ls_target_cache *cache, struct ls_target source) {
    cache->source = source;
    memset(cache->addresses, 0, sizeof(cache->addresses));
    return (struct ls_target){read_cached, find_symbol, cache};
}
