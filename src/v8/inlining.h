/* Recovers the functions that were inlined between two frames of a stack read from outside.
 *
 * V8 inlines the targets that a function's feedback vector has recorded for its calls. So when a
 * function does not call the next frame's itself, and exactly one chain of small functions in that
 * record leads there, those are the missing frames. */
#ifndef LS_INLINING_H
#define LS_INLINING_H

#include "v8/heap.h"

enum { LS_MOST_INLINED = 5 };

struct ls_inlined {
    size_t count;
    ls_tagged shared[LS_MOST_INLINED]; /* Outermost first. */
};

/* A search takes hundreds of reads, so its results are remembered. Zero-initialised is empty. */
struct ls_inlining_cache {
    /* Change it to forget them: feedback changes, and a full GC moves the functions. */
    uint64_t epoch;
    struct ls_known_inlining {
        uint64_t key;
        struct ls_inlined inlined;
    } known[64];
};

/* `callee` is a function's shared part. Finds none when in doubt. */
struct ls_inlined ls_inlined_between(const struct ls_heap *heap, struct ls_inlining_cache *cache,
                                     struct ls_heap_callee caller, ls_tagged callee);

#endif
