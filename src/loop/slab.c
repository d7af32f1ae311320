#include "loop/slab.h"

#include <stdlib.h>

enum { BLOCK_SLOTS = 64, INDEX_BITS = 26, MOST_SLOTS = (1 << INDEX_BITS) - 1 };

static struct ls_slot *slot_at(const struct ls_slab *slab, uint32_t index) {
    char *block = slab->blocks[index / BLOCK_SLOTS];
    return (struct ls_slot *)(block + index % BLOCK_SLOTS * slab->slot_size);
}

static bool add_block(struct ls_slab *slab) {
    size_t used = slab->count / BLOCK_SLOTS;
    if ((used & (used - 1)) == 0) { /* The directory is full at each power of two. */
        char **blocks = realloc(slab->blocks, LS_MAX(2 * used, 1) * sizeof(*blocks));
        if (!blocks)
            return false;
        slab->blocks = blocks;
    }
    slab->blocks[used] = malloc(BLOCK_SLOTS * slab->slot_size);
    return slab->blocks[used];
}

struct ls_slot *ls_slab_take(struct ls_slab *slab) {
    struct ls_slot *slot = slab->free;
    if (slot) {
        slab->free = slot->next_free;
        return slot;
    }
    if (slab->count == MOST_SLOTS || (slab->count % BLOCK_SLOTS == 0 && !add_block(slab)))
        return NULL;
    slot = slot_at(slab, slab->count);
    *slot = (struct ls_slot){.index = slab->count++};
    return slot;
}

void ls_slab_give(struct ls_slab *slab, struct ls_slot *slot) {
    slot->task.fn = NULL;
    slot->generation++;
    slot->next_free = slab->free;
    slab->free = slot;
}

uint64_t ls_slot_serial(const struct ls_slot *slot) {
    return (uint64_t)slot->generation << INDEX_BITS | (slot->index + 1);
}

struct ls_slot *ls_slab_at(const struct ls_slab *slab, uint32_t index) {
    struct ls_slot *slot = index < slab->count ? slot_at(slab, index) : NULL;
    return slot && slot->task.fn ? slot : NULL;
}

struct ls_slot *ls_slab_find(const struct ls_slab *slab, uint64_t serial) {
    struct ls_slot *slot = ls_slab_at(slab, (uint32_t)(serial & MOST_SLOTS) - 1);
    return slot && ls_slot_serial(slot) == serial ? slot : NULL;
}

void ls_slab_free(struct ls_slab *slab) {
    for (uint32_t first = 0; first < slab->count; first += BLOCK_SLOTS)
        free(slab->blocks[first / BLOCK_SLOTS]);
    free(slab->blocks);
}
