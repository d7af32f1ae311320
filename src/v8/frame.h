/* Single frames of V8's stack. For the files of this folder only.
 *
 * They are chained by the frame pointer. Below the saved pointer, a JavaScript frame has its
 * context and then its function, and any other frame a small number for its type. A call to C++
 * builds an exit frame and stores its address in the isolate until the call returns. */
#ifndef LS_V8_FRAME_H
#define LS_V8_FRAME_H

#include <string.h>

#include "v8/walk.h"

/* In words from the frame pointer. */
enum {
    LS_SLOT_BYTECODE_OFFSET = -5, /* This and the next only in a frame that is not optimized. */
    LS_SLOT_BYTECODE = -4,
    LS_SLOT_FUNCTION = -2,
    LS_SLOT_CONTEXT_OR_TYPE = -1,
    LS_SLOT_CALLER = 0,
    LS_SLOT_RETURN = 1,
    LS_SLOT_FIRST_ARGUMENT = 2
};

/* A frame's type, as it is stored. */
enum { LS_ENTRY_FRAME = 1 << 1, LS_CONSTRUCT_ENTRY_FRAME = 2 << 1, LS_RUNTIME_EXIT_FRAME = 3 << 1 };

/* V8's whole stack is under a megabyte by default, which holds about 12,000 small frames. */
enum { LS_MOST_FRAMES = 40000, LS_LARGEST_FRAME_BYTES = 1 << 20 };

static inline uint64_t ls_slot_address(uint64_t frame, int index) {
    return frame + (uint64_t)((int64_t)index * 8);
}

/* Returns 0 if it cannot be read. */
uint64_t ls_slot(struct ls_walk *walk, uint64_t frame, int index);

static inline bool ls_is_frame_type(uint64_t word) {
    enum { LARGEST_TYPE = 63 << 1 };
    return word && word <= LARGEST_TYPE && word % 2 == 0;
}

/* If the walk starts at the exit frame of a built-in or of an addon's function, reads that function
 * and returns its shared part; otherwise returns 0. */
ls_tagged ls_walk_native_callee(struct ls_walk *walk, struct ls_heap_function *function);

#endif
