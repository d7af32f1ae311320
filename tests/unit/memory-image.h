/* A copy of the parts of an address space that were read, as a target. It is one flat struct, so a
 * fuzzer can take it for its input. */
#ifndef LS_TEST_MEMORY_IMAGE_H
#define LS_TEST_MEMORY_IMAGE_H

#include <string.h>

#include "core/hash.h"
#include "target/arch.h"
#include "v8/stopped.h"

enum { IMAGE_BLOCK_BYTES = 64, IMAGE_MOST_BLOCKS = 4096, IMAGE_MOST_SYMBOLS = 64 };

struct image {
    uint64_t frame; /* An exit frame. */
    struct {
        uint64_t hash, address;
    } symbols[IMAGE_MOST_SYMBOLS];
    struct image_block {
        uint64_t address; /* 0 ends the list. */
        char bytes[IMAGE_BLOCK_BYTES];
    } blocks[IMAGE_MOST_BLOCKS];
};

/* What the image lacks is taken from `source`, if that has a `read`. */
struct imaging {
    struct image *image;
    struct ls_target source;
};

static inline const char *image_block(struct imaging *self, uint64_t address) {
    struct image_block *block = self->image->blocks;
    while (block->address && block->address != address &&
           block < self->image->blocks + IMAGE_MOST_BLOCKS - 1)
        block++;
    if (!block->address && self->source.read &&
        ls_target_read(&self->source, address, block->bytes, IMAGE_BLOCK_BYTES) ==
            IMAGE_BLOCK_BYTES)
        block->address = address;
    return address && block->address == address ? block->bytes : NULL;
}

static inline size_t image_read(void *context, uint64_t address, void *into, size_t size) {
    size_t copied = 0;
    while (copied < size) {
        size_t offset = (address + copied) % IMAGE_BLOCK_BYTES;
        size_t piece = LS_MIN(size - copied, IMAGE_BLOCK_BYTES - offset);
        const char *block = image_block(context, address + copied - offset);
        if (!block)
            break;
        memcpy((char *)into + copied, block + offset, piece);
        copied += piece;
    }
    return copied;
}

static inline uint64_t image_symbol(void *context, const char *name) {
    struct imaging *self = context;
    uint64_t hash = ls_hash(0, name, strlen(name));
    size_t i = 0;
    while (i < IMAGE_MOST_SYMBOLS - 1 && self->image->symbols[i].address &&
           self->image->symbols[i].hash != hash)
        i++;
    if (!self->image->symbols[i].address && self->source.read) {
        self->image->symbols[i].hash = hash;
        self->image->symbols[i].address = self->source.symbol(self->source.context, name);
    }
    return self->image->symbols[i].hash == hash ? self->image->symbols[i].address : 0;
}

static inline struct ls_target image_target(struct imaging *imaging) {
    return (struct ls_target){image_read, image_symbol, imaging};
}

static inline uint64_t image_page_before(void *unused LS_UNUSED, uint64_t pc) {
    return ls_minus(pc, 4096) | 1;
}

/* Reads the stack as that of a thread which was stopped in the exit frame. */
static inline void image_read_stopped(struct ls_heap *heap, uint64_t frame,
                                      void (*visit)(void *, const struct ls_walk_frame *, uint64_t,
                                                    uint64_t),
                                      void *context) {
    struct ls_bytecode_sizes sizes = {.count = 200};
    struct ls_snapshot thread = {0};
    memset(sizes.sizes, 2, sizeof(sizes.sizes));
    thread.registers[LS_ARCH_STACK_POINTER] = thread.registers[LS_ARCH_FRAME_POINTER] = frame;
    ls_stopped_read(&(struct ls_stopped){heap, &sizes, 0, &thread, frame + 65536, image_page_before,
                                         visit, context});
}

static inline size_t image_bytes(const struct image *image) {
    size_t count = 0;
    while (count < IMAGE_MOST_BLOCKS && image->blocks[count].address)
        count++;
    return offsetof(struct image, blocks) + count * sizeof(*image->blocks);
}

#endif
