/* The kernel gives only the pc and sp of a blocked thread, but a function that keeps a frame
 * pointer describes its frame in terms of that. This works it out from the stack and the code. */
#ifndef LS_SYMBOLS_FRAME_POINTER_H
#define LS_SYMBOLS_FRAME_POINTER_H

#include "symbols/native/unwind.h"

/* For the unwinder's current frame, which is at `place` and has pushed `pushed` bytes of registers.
 * Always fails except on x86-64. */
bool ls_frame_pointer_recover(const struct ls_unwinder *unwinder, const struct ls_place *place,
                              uint64_t pushed, uint64_t *pointer);

#endif
