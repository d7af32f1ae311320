/* Quick hashes, for small caches and for telling names apart. */
#ifndef LS_HASH_H
#define LS_HASH_H

#include "core/base.h"

/* `seed` is any number, such as an earlier hash. */
static inline uint64_t ls_hash(uint64_t seed, const void *bytes, size_t size) {
    const uint64_t prime = UINT64_C(0x100000001b3);
    uint64_t hash = (UINT64_C(0xcbf29ce484222325) ^ seed) * prime;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * prime;
    return hash;
}

static inline uint64_t ls_hash_word(uint64_t seed, uint64_t word) {
    return ((seed * UINT64_C(0x9e3779b97f4a7c15)) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline size_t ls_hash_slot(uint64_t hash, size_t slots) {
    return (hash ^ hash >> 32) % slots;
}

#endif
