/* What the files that write share. For the files of this folder only. */
#ifndef LS_STORE_WORKSPACE_H
#define LS_STORE_WORKSPACE_H

#include "store/rows.h"
#include "store/write.h"

/* Each function may use these for as long as it runs. */
struct ls_workspace {
    struct ls_interval sum;
    uint8_t bytes[LS_INTERVAL_MOST_BYTES];
    char insert_interval[64 + 2 * LS_INTERVAL_COLUMNS]; /* Made on first use, and kept. */
};

/* Writes one row of `intervals`, listing it as unrolled. Uses `bytes`. */
void ls_insert_interval(struct ls_store *store, struct ls_origin origin, unsigned tier,
                        uint64_t time_ns, const struct ls_interval *interval);

#endif
