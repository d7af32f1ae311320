/* Reads an isolate's stack from another thread of this process, for when it cannot answer an
 * interrupt. */
#ifndef LS_OUTSIDE_H
#define LS_OUTSIDE_H

#include "probe/host/thread.h"
#include "probe/node/js-stack.h"
#include "target/cache.h"
#include "v8/walk.h"

/* Constant once ls_outside_calibrate has returned. */
extern struct ls_outside {
    size_t exit_field; /* As ls_walk_find_exit_field gives it; 0 if nothing can be read. */
    struct ls_heap heap;
} ls_outside __attribute__((visibility("hidden")));

/* Must be called, in C++, from the function `caller` of the probe's own script. Returns whether
 * stacks can be read. Any thread. */
bool ls_outside_calibrate(void *isolate, const char *caller);

/* The isolate's innermost exit frame: 0 unless its thread is in a call from JavaScript to C++. */
static inline uintptr_t ls_outside_exit_frame(const void *isolate) {
    return LS_LOAD(*(const uintptr_t *)((const char *)isolate + ls_outside.exit_field));
}

/* False only if the isolate's thread is certainly not in such a call. */
static inline bool ls_outside_may_be_in_call(const void *isolate) {
    return !ls_outside.exit_field || ls_outside_exit_frame(isolate);
}

/* The first returns false unless it is in one, and the second if the copy has no frame. */
bool ls_outside_start_in_call(const void *isolate, struct ls_walk *walk);
bool ls_outside_start_in_copy(const struct ls_stack_copy *copy, struct ls_walk *walk);

/* The heap, read through an emptied cache. */
struct ls_heap ls_outside_cached_heap(struct ls_target_cache *cache);

/* The microtask that the isolate is running; between two, or if it cannot be found, some other
 * value. Any thread. */
ls_tagged ls_outside_job(const struct ls_heap *heap, const void *isolate);

/* Under the watchdog's lock. Right only if no GC has run since the start. */
void ls_outside_read(struct ls_walk *walk, struct ls_js_stack *stack);

/* Makes `stack` the one function that the isolate's current microtask runs, or else empty. Under
 * the same conditions. */
void ls_outside_read_job(const void *isolate, struct ls_js_stack *stack);

#endif
