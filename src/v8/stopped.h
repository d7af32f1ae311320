/* Reads the JavaScript stack of a thread that stands still, with the exact position of each frame
 * and the functions that were inlined. The thread may have been stopped at any instruction. */
#ifndef LS_V8_STOPPED_H
#define LS_V8_STOPPED_H

#include "core/segment.h"
#include "v8/code.h"
#include "v8/walk.h"

struct ls_stopped {
    struct ls_heap *heap; /* It learns where scripts keep their sourceURL. */
    const struct ls_bytecode_sizes *sizes;
    uint64_t isolate;
    const struct ls_snapshot *registers;
    uint64_t stack_end;
    /* The start of the mapping of generated code that holds `pc`; 0 if it is in none. */
    uint64_t (*generated_from)(void *context, uint64_t pc);
    /* Gets each frame that has a script, innermost first. Its own words are [from, to). */
    void (*visit)(void *context, const struct ls_walk_frame *frame, uint64_t from, uint64_t to);
    void *context;
};

enum { LS_STOPPED_SCOPES = 8 };

struct ls_stopped_stack {
    /* The GC was moving a function on it, so it lacks frames and must not be used. */
    bool is_torn;
    bool wants_sizes; /* A position is unknown for lack of them. */
    bool in_regexp;
    uint64_t innermost; /* The frame where native code ends, or 0. */
    uint64_t entry;     /* The outermost through which C++ called JavaScript, or 0. */
    uint64_t drain;     /* The innermost of those that runs microtasks, or 0. */
    size_t scope_count;
    ls_tagged scopes[LS_STOPPED_SCOPES];
};

struct ls_stopped_stack ls_stopped_read(const struct ls_stopped *thread);

#endif
