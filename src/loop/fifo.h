/* A growing ring of tasks. Each has a serial number for life, so finding one is an index, and a
 * cancelled task just keeps its place with a NULL function. */
#ifndef LS_LOOP_FIFO_H
#define LS_LOOP_FIFO_H

#include "loop/task.h"

struct ls_fifo {
    uint64_t head, tail; /* The serials of the oldest task and of the next. */
    uint64_t mask;       /* The capacity, less one. */
    struct ls_task *tasks;
};

/* These two return 0 or -ENOMEM. Growing moves the tasks. */
int ls_fifo_init(struct ls_fifo *fifo);
int ls_fifo_grow(struct ls_fifo *fifo);

/* Accepts a zeroed FIFO. */
void ls_fifo_free(struct ls_fifo *fifo);

/* NULL if the task has left or was cancelled. */
struct ls_task *ls_fifo_find(const struct ls_fifo *fifo, uint64_t serial);

static inline bool ls_fifo_empty(const struct ls_fifo *fifo) {
    return fifo->head == fifo->tail;
}

static inline bool ls_fifo_full(const struct ls_fifo *fifo) {
    return fifo->tail - fifo->head > fifo->mask;
}

/* Makes room for one more task. Returns 0 or -ENOMEM. */
static inline int ls_fifo_reserve(struct ls_fifo *fifo) {
    return ls_fifo_full(fifo) ? ls_fifo_grow(fifo) : 0;
}

/* Like every pointer into the ring, valid until the next task is added. */
static inline struct ls_task *ls_fifo_at(const struct ls_fifo *fifo, uint64_t serial) {
    return &fifo->tasks[serial & fifo->mask];
}

/* The oldest live task before serial `end`, or NULL. Drops the cancelled ones on the way. */
static inline struct ls_task *ls_fifo_peek(struct ls_fifo *fifo, uint64_t end) {
    for (; fifo->head < end; fifo->head++) {
        struct ls_task *task = ls_fifo_at(fifo, fifo->head);
        if (LS_LIKELY(task->fn))
            return task;
    }
    return NULL;
}

#endif
