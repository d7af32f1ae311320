#include "loop/fifo.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

int ls_fifo_init(struct ls_fifo *fifo) {
    *fifo = (struct ls_fifo){.head = 1, .tail = 1, .mask = FIRST_CAPACITY - 1};
    fifo->tasks = malloc(FIRST_CAPACITY * sizeof(*fifo->tasks));
    return fifo->tasks ? 0 : -ENOMEM;
}

int ls_fifo_grow(struct ls_fifo *fifo) {
    uint64_t capacity = fifo->mask + 1;
    if (capacity > SIZE_MAX / 2 / sizeof(struct ls_task))
        return -ENOMEM;
    struct ls_task *tasks = realloc(fifo->tasks, 2 * capacity * sizeof(*tasks));
    if (!tasks)
        return -ENOMEM;

    /* The mask gains a bit, and the tasks whose serial has it belong in the new half. */
    for (uint64_t serial = fifo->head; serial < fifo->tail; serial++) {
        if (serial & capacity)
            tasks[(serial & fifo->mask) + capacity] = tasks[serial & fifo->mask];
    }
    fifo->tasks = tasks;
    fifo->mask += capacity;
    return 0;
}

void ls_fifo_free(struct ls_fifo *fifo) {
    free(fifo->tasks);
}

struct ls_task *ls_fifo_find(const struct ls_fifo *fifo, uint64_t serial) {
    if (serial < fifo->head || serial >= fifo->tail)
        return NULL;
    struct ls_task *task = ls_fifo_at(fifo, serial);
    return task->fn ? task : NULL;
}
