/* The always-on collector: its claims, its second-by-second work and its health. */
#ifndef LS_DAEMON_DAEMON_H
#define LS_DAEMON_DAEMON_H

#include "core/error.h"

struct ls_daemon;

struct ls_daemon_options {
    const char *db;
    const char *spool; /* NULL for the default. */
    bool shared;       /* Every user may add to the spool. */
    bool quiet;        /* No log of stalls. */
    uint64_t retain_ns, most_bytes;
};

/* `options` and its strings must outlive the daemon. */
int ls_daemon_open(const struct ls_daemon_options *options, struct ls_daemon **out,
                   struct ls_error *err);

const char *ls_daemon_spool(const struct ls_daemon *daemon);

/* Whether its database has been deleted, moved or replaced. It then takes nothing more from the
 * spool, and must be closed. */
bool ls_daemon_lost_database(struct ls_daemon *daemon);

/* Collects whatever is due, and returns how many milliseconds to wait before the next call. A
 * failure is logged when it starts and when it ends, and is retried. */
uint64_t ls_daemon_tick(struct ls_daemon *daemon);

/* The failure that stands now, or NULL. */
const char *ls_daemon_problem(const struct ls_daemon *daemon);

/* Stores what is left and closes. No other store may be open in this process. Accepts NULL. */
void ls_daemon_close(struct ls_daemon *daemon);

#endif
