/* Reads a thread's JavaScript stack from outside, while it is in native code and cannot answer an
 * interrupt. This is what names the caller of JSON.parse, and of an execSync that never returns.
 * Its frames have no lines: the collector finds those in the text. */
#ifndef LS_WALK_H
#define LS_WALK_H

#include "node/heap.h"
#include "node/js-stack.h"

/* The innermost part of a stack, copied at one instant. The rest is read as it is needed. */
struct ls_walk_start {
    uintptr_t frame, base;
    size_t size;
    _Alignas(8) char bytes[4096];
};

/* Finds where this V8 keeps what a walk needs, by walking the caller's own stack, which must be
 * that of a native call from the function `caller` in the probe's own script. Returns whether walks
 * work. Any thread. */
bool ls_walk_calibrate(void *isolate, const char *caller);

/* Of the innermost exit frame's address, within the isolate; 0 if unknown. */
extern size_t ls_walk_exit_offset __attribute__((visibility("hidden")));

/* False only if the isolate's thread is certainly not in a call from JavaScript to C++. */
static inline bool ls_walk_may_be_in_call(const void *isolate) {
    size_t offset = LS_LOAD(ls_walk_exit_offset);
    return !offset || *(const uintptr_t *)((const char *)isolate + offset);
}

/* Returns false unless the isolate's thread is in a call from JavaScript to C++. */
bool ls_walk_start_in_call(const void *isolate, struct ls_walk_start *start);

/* Starts from a frame pointer, in a copy of the stack from `base` up. */
bool ls_walk_start_at(uintptr_t frame, uintptr_t base, const char *bytes, size_t size,
                      struct ls_walk_start *start);

/* The shared part of the function whose frame is the start's innermost, or 0. */
ls_tagged ls_walk_running(struct ls_walk_start *start);

/* The same for the function that made the call to C++ that the calling thread is in. */
ls_tagged ls_walk_calling(const void *isolate);

/* Reads the stack again, after a GC has moved the functions on it. Returns false if its innermost
 * JavaScript frame has returned since. */
bool ls_walk_refresh(struct ls_walk_start *start);

/* Right only if no GC has run since the start was copied. Calls must not overlap. */
void ls_walk(struct ls_walk_start *start, struct ls_js_stack *stack);

#endif
