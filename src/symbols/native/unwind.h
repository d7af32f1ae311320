/* Walks a snapshot's stack, one caller at a time. libdw reads the call frame information, but its
 * own unwinder is not used. The kernel gives only the pc and sp of a blocked thread, and libdw then
 * stops at the first function that keeps a frame pointer. It also needs a session for each process,
 * which reads that process's files anew. */
#ifndef LS_SYMBOLS_UNWIND_H
#define LS_SYMBOLS_UNWIND_H

#include "core/segment.h"
#include "symbols/capture.h"
#include "symbols/native/address-space.h"

/* DWARF's numbers for the stack pointer and the frame pointer. */
#if defined(__x86_64__)
enum { LS_REGISTER_SP = 7, LS_REGISTER_FP = 6, LS_REGISTER_COUNT = 17 };
#elif defined(__aarch64__)
enum { LS_REGISTER_SP = 31, LS_REGISTER_FP = 29, LS_REGISTER_COUNT = 32 };
#else
#error "The registers of this architecture are not known."
#endif

struct ls_unwinder {
    struct ls_address_space *space;
    struct ls_bytes stack;
    uint64_t stack_start;
    struct ls_snapshot frame; /* The registers as they are in the current frame. */
    bool returning;           /* The pc is a return address, so the call lies just before it. */
};

/* Returns false if the snapshot is cut short. */
bool ls_unwind_begin(struct ls_unwinder *unwinder, struct ls_address_space *space,
                     struct ls_bytes snapshot);

/* An address within the current frame's instruction. */
static inline uint64_t ls_unwind_address(const struct ls_unwinder *unwinder) {
    return unwinder->frame.pc - unwinder->returning;
}

/* Moves to the caller. Returns false at the end of the stack, or of what can be known. */
bool ls_unwind_step(struct ls_unwinder *unwinder);

/* Reads one word of the captured stack. */
bool ls_unwind_read(const struct ls_unwinder *unwinder, uint64_t address, uint64_t *word);

#endif
