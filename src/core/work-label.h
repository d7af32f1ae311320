/* A host that runs all its pool work through one function leaves the real one in the spare words of
 * the libuv request, where any recorder in the process can find it. libuv does not initialise those
 * words, so a second one vouches for the first. */
#ifndef LS_WORK_LABEL_H
#define LS_WORK_LABEL_H

#include "core/base.h"

/* `reserved` is the request's array of that name. */
static inline void ls_work_label_set(void **reserved, uintptr_t function) {
    reserved[2] = (void *)function;
    reserved[3] = (void *)(~function ^ (uintptr_t)reserved);
}

/* Returns `otherwise` if the request has no label. */
static inline uintptr_t ls_work_label_get(void *const *reserved, uintptr_t otherwise) {
    uintptr_t function = (uintptr_t)reserved[2];
    return reserved[3] == (void *)(~function ^ (uintptr_t)reserved) ? function : otherwise;
}

#endif
