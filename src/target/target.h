/* An address space to be read: this process's, another's, or a copy of one. What is read from it is
 * untrusted, and may change between two reads. */
#ifndef LS_TARGET_H
#define LS_TARGET_H

#include "core/base.h"

struct ls_target {
    /* Copies up to the first byte that cannot be read, and returns how many that was. */
    size_t (*read)(void *context, uint64_t address, void *into, size_t size);
    /* The address of an exported symbol, or 0. */
    uint64_t (*symbol)(void *context, const char *name);
    void *context;
};

static inline size_t ls_target_read(const struct ls_target *target, uint64_t address, void *into,
                                    size_t size) {
    return target->read(target->context, address, into, size);
}

/* Returns 0 if the word is unreadable. */
static inline uint64_t ls_target_word(const struct ls_target *target, uint64_t address) {
    uint64_t word = 0;
    return ls_target_read(target, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

#endif
