/* Turns what a probe captured into a readable stack: unwinds and names native frames, and applies
 * source maps to script frames. A symbolizer caches files within fixed bounds, and belongs to one
 * thread. */
#ifndef LS_SYMBOLS_H
#define LS_SYMBOLS_H

#include <sys/types.h>

#include "core/stack.h"

struct ls_symbols;

struct ls_bytes {
    const void *data; /* Aligned to 8 bytes. */
    size_t size;      /* 0 when absent. */
};

/* The payloads of the records that a sample refers to, unchecked. */
struct ls_capture {
    struct ls_bytes frames, snapshot, maps;
    struct ls_bytes later; /* The frames after a native call, as in `struct ls_return`. */
    /* The ls_function_hash of a function that runs without serving interrupts, or 0. */
    uint64_t unseen;
    uid_t owner; /* Files that the capture names are opened with no more than this user's rights. */
    gid_t group;
    /* When the loop started, or 0. A script written later may not be the one that runs. */
    uint64_t start_wall_ns;
    /* Gives the payload of the SCRIPT record at a position, valid until the next call. May be NULL.
     */
    struct ls_bytes (*script)(void *data, uint64_t position);
    void *data;
};

/* Returns NULL when out of memory. */
struct ls_symbols *ls_symbols_new(void);

/* Accepts NULL. */
void ls_symbols_free(struct ls_symbols *symbols);

/* Resolves as much as it can, which may be nothing. The stack is valid until the next call. */
const struct ls_stack *ls_symbols_resolve(struct ls_symbols *symbols,
                                          const struct ls_capture *capture);

/* Gives most of the memory of the files that no stack has needed since the last call back to the
 * system. Accepts NULL. */
void ls_symbols_trim(struct ls_symbols *symbols);

/* The name of one of this machine's system calls, or NULL. */
const char *ls_syscall_name(int number);

#endif
