/* Copies part of a database into a new one. */
#ifndef LS_STORE_COPY_H
#define LS_STORE_COPY_H

#include "store/read.h"

struct ls_copy {
    struct ls_filter filter;
    const struct ls_loop_row *loops; /* Those that the filter selects. */
    size_t loop_count;
    uint64_t to_ns; /* When the selected data ends, and so the copy's run. */
};

/* Fills the empty file at `path`, and leaves syncing it to the caller. Call in a transaction of
 * `from`, to which its own failures stick; the result tells of the new file only. */
int ls_store_copy(struct ls_store *from, const struct ls_copy *copy, const char *path,
                  struct ls_error *err);

#endif
