/* What the files that write share. For the files of this folder only. */
#ifndef LS_STORE_WORKSPACE_H
#define LS_STORE_WORKSPACE_H

#include "store/rows.h"
#include "store/write.h"

/* Writes one row of `intervals`, listing it as unrolled. Uses the workspace's `bytes`. */
void ls_insert_interval(struct ls_store *store, struct ls_origin origin, unsigned tier,
                        uint64_t time_ns, const struct ls_interval *interval);

#endif
