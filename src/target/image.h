/* An executable or library as a target has loaded it. Its exported symbols are read from memory, so
 * its file need not exist any more, nor be within reach. */
#ifndef LS_TARGET_IMAGE_H
#define LS_TARGET_IMAGE_H

#include "target/target.h"

/* Addresses are the target's. */
struct ls_image {
    uint64_t bias;
    uint64_t symbols, names;
    uint64_t buckets, chains; /* Of the GNU hash table, or else of the older one. */
    uint32_t bucket_count;
    bool has_gnu_hash;
};

/* `start` is where the first byte of its file is mapped. False unless it exports symbols. */
bool ls_image_open(struct ls_image *image, const struct ls_target *target, uint64_t start);

/* The address of a function or variable that it defines, or 0. */
uint64_t ls_image_symbol(const struct ls_image *image, const struct ls_target *target,
                         const char *name);

#endif
