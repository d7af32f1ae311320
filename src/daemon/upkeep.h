/* Keeps a daemon's database within its age, its size and its disk. */
#ifndef LS_DAEMON_UPKEEP_H
#define LS_DAEMON_UPKEEP_H

#include <limits.h>

#include "store/retention.h"

struct ls_upkeep {
    /* Set by the caller. */
    struct ls_store *store;
    struct ls_retention retention; /* `run` and `retain_ns`. */
    uint64_t most_bytes;

    /* Private. */
    char ballast[PATH_MAX];
    bool started, has_ballast, disk_full, said_too_large;
    uint64_t epoch_ns;  /* When uptime was 0, on the monotonic clock. */
    uint64_t offset_ns; /* Of the wall clock, when it was last marked. */
    uint64_t expire_ns, prune_ns, shrink_ns;
};

/* Sets some disk space aside in FILE-ballast, since a full disk cannot even delete rows. */
void ls_upkeep_open(struct ls_upkeep *upkeep);
void ls_upkeep_close(struct ls_upkeep *upkeep);

/* Fails while a reader that stays in a transaction has made the log too large to write more. */
int ls_upkeep_admit(struct ls_upkeep *upkeep, struct ls_error *err);

/* Call after each pass, with its result and with `err` as it left it. Returns the first problem, if
 * the daemon has one. */
int ls_upkeep_tend(struct ls_upkeep *upkeep, uint64_t now_wall_ns, int rc, struct ls_error *err);

#endif
