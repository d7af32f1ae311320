/* Finds the functions that wait for a microtask's result, under the conditions in heap.h. This is
 * what names the application's line when only a package is on the stack. */
#ifndef LS_V8_AWAITERS_H
#define LS_V8_AWAITERS_H

#include "v8/heap.h"

struct ls_awaiter {
    const struct ls_heap_function *function;
    uint32_t
        position;  /* Of its `await`; 0 for a handler that was given to then(), or if unknown. */
    bool is_guess; /* It was reached through a closure's variable, not through V8's own links. */
};

struct ls_running_job {
    ls_tagged job;           /* 0 outside a microtask. */
    uint64_t queue;          /* The address of the v8::MicrotaskQueue, or 0. */
    const ls_tagged *scopes; /* Those of the stack's frames, innermost first. */
    size_t scope_count;
};

/* `visit` gets each function that has a script, innermost first, and returns whether it is of the
 * sort that is looked for: the search follows only the first branch that has one. Both searches do
 * bounded work. */
void ls_awaiters_find(const struct ls_heap *heap, const struct ls_running_job *running,
                      bool (*visit)(void *context, const struct ls_awaiter *awaiter),
                      void *context);

/* Gives the arguments of the async function that the job resumes, and of those that await it, until
 * `visit` returns true. Returns whether it has. This makes no guesses. */
bool ls_awaiters_find_arguments(const struct ls_heap *heap, const struct ls_running_job *running,
                                bool (*visit)(void *context, const ls_tagged *values, size_t count),
                                void *context);

#endif
