/* A task, and the ids by which a program refers to one. */
#ifndef LS_LOOP_TASK_H
#define LS_LOOP_TASK_H

#include "loop/loopscope.h"
#include "recorder/hosted.h"

struct ls_task {
    loopscope_fn fn; /* NULL once cancelled. */
    void *data;
    const char *name;
    struct ls_job_label queued_by;
};

/* Where a task waits. The first five have the numbers of `enum loopscope_phase`. */
enum ls_task_kind {
    LS_TASK_TICK = LOOPSCOPE_CLOSE + 1,
    LS_TASK_MICROTASK,
    LS_TASK_POST,
    LS_TASK_QUEUES, /* The kinds above wait in a FIFO, those below in a slab. */
    LS_TASK_TIMER = LS_TASK_QUEUES,
    LS_TASK_WORK,
    LS_TASK_WATCH,
};

enum { LS_TASK_KIND_BITS = 4 };

/* `serial` is positive and below 2^59. */
static inline loopscope_id ls_task_id(unsigned kind, uint64_t serial) {
    return (loopscope_id)(serial << LS_TASK_KIND_BITS | kind);
}

static inline unsigned ls_task_kind(loopscope_id id) {
    return (unsigned)id & ((1U << LS_TASK_KIND_BITS) - 1);
}

static inline uint64_t ls_task_serial(loopscope_id id) {
    return (uint64_t)id >> LS_TASK_KIND_BITS;
}

#endif
