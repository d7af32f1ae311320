/* A host that runs all its pool work through one function leaves the real one in the spare words of
 * its own libuv request, where any recorder in the process can find it. libuv does not initialise
 * those words, so a second one vouches for the first. */
#ifndef LS_WORK_LABEL_H
#define LS_WORK_LABEL_H

#include "core/base.h"

/* `reserved` is the request's array of that name, and `wrapper` its `work_cb`. */
static inline void ls_work_label_set(void **reserved, uintptr_t wrapper, uintptr_t function) {
    reserved[2] = (void *)function;
    reserved[3] = (void *)(~function ^ wrapper);
}

/* Returns `wrapper` if the request has no label. */
static inline uintptr_t ls_work_label_get(void *const *reserved, uintptr_t wrapper) {
    uintptr_t function = (uintptr_t)reserved[2];
    return reserved[3] == (void *)(~function ^ wrapper) ? function : wrapper;
}

#endif
