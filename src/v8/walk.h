/* Reads a thread's JavaScript stack without its help. This is what names the caller of JSON.parse,
 * and of an execSync that never returns. Its frames have no lines: those are found in the text. */
#ifndef LS_WALK_H
#define LS_WALK_H

#include "v8/inlining.h"

/* A walk's position, with the innermost part of the stack as it was at one instant. The rest is
 * read as it is needed. */
struct ls_walk {
    const struct ls_heap *heap;
    uint64_t frame, base;
    size_t size;
    _Alignas(8) char bytes[4096];
};

/* Both start at a frame pointer, and return false if there is no stack there. The second starts in
 * a copy of the stack from `base` up. */
bool ls_walk_start(struct ls_walk *walk, const struct ls_heap *heap, uint64_t frame);
bool ls_walk_start_in_copy(struct ls_walk *walk, const struct ls_heap *heap, uint64_t frame,
                           uint64_t base, const char *bytes, size_t size);

/* Reads the stack again, after a GC has moved the functions on it. Returns false if its innermost
 * JavaScript frame has returned since. */
bool ls_walk_refresh(struct ls_walk *walk);

/* The shared part of the function whose frame is the start, if it has a script; or 0. */
ls_tagged ls_walk_running(struct ls_walk *walk);

/* That of the innermost function, whatever frames come before it; or 0. */
ls_tagged ls_walk_innermost(struct ls_walk *walk);

/* Gives the contexts of up to `most` of the innermost frames, and returns how many. */
size_t ls_walk_scopes(struct ls_walk *walk, ls_tagged *scopes, size_t most);

/* Whether the start is the exit frame of a call that runs a regular expression. */
bool ls_walk_is_in_regexp(struct ls_walk *walk);

/* Whether the start is the exit frame of a call to C++, and if so which function made the call. */
bool ls_walk_exit_caller(struct ls_walk *walk, struct ls_heap_function *caller);

/* A call to C++ stores its exit frame's address in the isolate. Given a thread that is in such a
 * call from the function `caller`, with its stack ending at `sp`, returns that field's offset, or
 * 0. */
size_t ls_walk_find_exit_field(const struct ls_heap *heap, uint64_t isolate, uint64_t sp,
                               const char *caller);

struct ls_walk_frame {
    const struct ls_heap_function *function;
    const char *callee;    /* The name of what it has called, or empty. */
    bool inferred, is_job; /* As in `struct ls_raw_script`. */
    uint32_t position;     /* Where in its script it is, or 0 if that is not known. */
    bool is_rough;
};

/* Calls `visit` for each frame that has a script, innermost first, until it returns false. Right
 * only if no GC has run since the start. */
void ls_walk_frames(struct ls_walk *walk, struct ls_inlining_cache *inlining,
                    bool (*visit)(void *context, const struct ls_walk_frame *frame), void *context);

#endif
