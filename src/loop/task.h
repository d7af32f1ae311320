/* A task, and the ids by which a program refers to one. */
#ifndef LS_LOOP_TASK_H
#define LS_LOOP_TASK_H

#include "loop/loopscope.h"
#include "probe/recorder/hosted.h"

/* Begins as a `struct ls_job_label` does, so that one move shows the task to the recorder. */
struct ls_task {
    _Alignas(16) const char *name;
    loopscope_fn fn; /* NULL once cancelled. */
    struct ls_job_label queued_by;
    void *data;
};

_Static_assert(offsetof(struct ls_task, fn) == offsetof(struct ls_job_label, function),
               "a task begins with its label");

/* A label as one vector. Stores are what limits the rate of jobs, and this halves them. A sampler
 * may pair the name of one job with the function of the next, as it may with two stores. */
typedef uintptr_t ls_label_bits
    __attribute__((vector_size(sizeof(struct ls_job_label)), aligned(sizeof(void *)), may_alias));

static inline void ls_label_copy(void *to, const void *from) {
    *(ls_label_bits *)to = *(const ls_label_bits *)from;
}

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
