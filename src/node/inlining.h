/* Recovers the functions that were inlined between two frames of a stack read from outside.
 *
 * V8 inlines the targets that a function's feedback vector has recorded for its calls. So when a
 * function does not call the next frame's itself, and exactly one chain of small functions in that
 * record leads there, those are the missing frames. Calls must not overlap. */
#ifndef LS_INLINING_H
#define LS_INLINING_H

#include "node/heap.h"

enum { LS_MOST_INLINED = 5 };

struct ls_inlined {
    size_t count;
    ls_tagged shared[LS_MOST_INLINED]; /* Outermost first. */
};

/* `callee` is a function's shared part. Finds none when in doubt. */
struct ls_inlined ls_inlined_between(struct ls_heap_target caller, ls_tagged callee);

#endif
