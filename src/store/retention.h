/* Keeps a daemon's data within its age and size. Other runs are never touched.
 *
 * Age is counted in the time that daemons have run, not by the wall clock, so neither a step of the
 * clock nor a long absence erases anything. */
#ifndef LS_STORE_RETENTION_H
#define LS_STORE_RETENTION_H

#include "store/store.h"

struct ls_retention {
    int64_t run;
    uint64_t retain_ns;
    uint64_t uptime_ns, now_ns; /* Set by ls_store_mark_clock. */
};

/* The coarsest tier worth filling: its cells must be short beside `retain_ns`. */
unsigned ls_retention_top_tier(uint64_t retain_ns);

/* The functions below run inside a write transaction, except the last. */

/* How long daemons had run when the clock was last marked. */
uint64_t ls_store_uptime_ns(struct ls_store *store);

/* Records that the wall clock reads `now_ns` at `uptime_ns`. Call it after a step of the
 * clock, and before deleting. */
void ls_store_mark_clock(struct ls_store *store, struct ls_retention *retention, uint64_t uptime_ns,
                         uint64_t now_ns);

/* Deletes what is past its age. */
void ls_store_expire(struct ls_store *store, const struct ls_retention *retention);

/* Deletes the stacks and frames that no sample uses. It reads every sample. */
void ls_store_prune_stacks(struct ls_store *store);

/* The file's size without its free pages. */
uint64_t ls_store_used_bytes(struct ls_store *store);

enum ls_sacrifice {
    LS_SACRIFICE_DETAIL,  /* Iterations, profiles and the finer tiers. */
    LS_SACRIFICE_HISTORY, /* Those, then the oldest stalls, then the oldest of everything. */
};

/* Deletes until no more than `bytes` are used. Returns false if that was not possible. */
bool ls_store_shrink(struct ls_store *store, const struct ls_retention *retention, uint64_t bytes,
                     enum ls_sacrifice sacrifice);

/* Gives free pages back to the file system, until the file is no larger than `bytes`. */
void ls_store_trim(struct ls_store *store, uint64_t bytes);

/* If the write-ahead log is larger than `bytes`, tries to empty it, waiting only briefly for
 * readers. Returns false if it is still larger. */
bool ls_store_limit_log(struct ls_store *store, uint64_t bytes);

#endif
