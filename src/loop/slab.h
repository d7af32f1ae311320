/* Reusable slots for tasks that need a fixed address: timers, pool work and watches. A slot's
 * serial changes with each use, so a stale id finds nothing. */
#ifndef LS_LOOP_SLAB_H
#define LS_LOOP_SLAB_H

#include "loop/task.h"

/* The first member of whatever a slab holds. */
struct ls_slot {
    struct ls_task task;
    uint32_t index, generation;
    struct ls_slot *next_free;
};

/* Zero, with `slot_size` set, is empty. */
struct ls_slab {
    size_t slot_size;
    char **blocks;
    uint32_t count; /* Slots ever used. */
    struct ls_slot *free;
};

/* NULL when out of memory. The caller fills in the task and whatever follows it. */
struct ls_slot *ls_slab_take(struct ls_slab *slab);
void ls_slab_give(struct ls_slab *slab, struct ls_slot *slot);

uint64_t ls_slot_serial(const struct ls_slot *slot);

/* Both return NULL unless the slot holds a task that has not been cancelled. */
struct ls_slot *ls_slab_at(const struct ls_slab *slab, uint32_t index);
struct ls_slot *ls_slab_find(const struct ls_slab *slab, uint64_t serial);

void ls_slab_free(struct ls_slab *slab);

#endif
