/* What a probe captured of one stack. */
#ifndef LS_SYMBOLS_CAPTURE_H
#define LS_SYMBOLS_CAPTURE_H

#include <sys/types.h>

#include "core/base.h"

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
    gid_t group; /* May be LS_GROUP_UNKNOWN. */
    /* When the loop started, or 0. A script written later may not be the one that runs. */
    uint64_t start_wall_ns;
    uint64_t collector_start_wall_ns; /* Or 0. */
    /* Gives the payload of the SCRIPT record at a position, valid until the next call. May be NULL.
     */
    struct ls_bytes (*script)(void *data, uint64_t position);
    void *data;
};

#endif
