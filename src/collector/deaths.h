/* Gives loops the signal that their process died of. For the files of this folder only.
 *
 * A loop's end and the news of a death come apart, in either order, so each is kept for a while.
 * The news is a pid, which may have been used before or belong to another pid namespace. Where that
 * leaves a doubt the signal stays unknown. Instants are on the host's monotonic clock. */
#ifndef LS_COLLECTOR_DEATHS_H
#define LS_COLLECTOR_DEATHS_H

#include <sys/types.h>

#include "collector/pidfds.h"
#include "core/array.h"
#include "store/store.h"

/* A process, as a segment names it. */
struct ls_process_name {
    uint32_t pid, parent_pid;
    unsigned source; /* enum ls_source */
    bool main;       /* The segment's loop is on its main thread. */
};

struct ls_ended_loop {
    int64_t id;
    struct ls_process_name process;
    uid_t owner;
    bool killed;
    uint64_t start_ns;
    uint64_t alive_ns, gone_ns; /* It ended between these. */
    struct ls_watch *watch;     /* Or NULL. */

    /* Private. */
    bool timed_out, fresh, spent;
};

struct ls_reaping {
    uint64_t time_ns;
    uint32_t pid, signal;
    uint32_t reaper_pid; /* Of the loop that reported it; 0 if this process reaped it. */
    uid_t reaper_owner;

    /* Private. */
    bool fresh, spent;
};

struct ls_deaths {
    struct ls_pidfds pidfds;
    bool timed_out; /* Loops that end from now on were running when the run's time was up. */

    /* Private. */
    LS_ARRAY(struct ls_ended_loop) loops;
    LS_ARRAY(struct ls_reaping) reapings;
    uint64_t began_ns, await_until_ns;
};

void ls_deaths_open(struct ls_deaths *deaths);

/* Call once the followers have released their watches. */
void ls_deaths_close(struct ls_deaths *deaths);

/* Call before a pass lists the spool. */
void ls_deaths_begin(struct ls_deaths *deaths, uint64_t now_ns);

/* Takes over the loop's watch. Out of memory, both leave the signal unknown. */
void ls_deaths_add_loop(struct ls_deaths *deaths, struct ls_ended_loop loop, uint64_t now_ns);
void ls_deaths_add_reaping(struct ls_deaths *deaths, struct ls_reaping reaping);

struct ls_deaths_pass {
    struct ls_store *store;
    bool last;    /* No pass follows. */
    bool backlog; /* Some segments have not been looked at yet. */
    /* Whether two followed processes have this pid. */
    bool (*is_shared)(void *context, uint32_t pid);
    void *context;
};

/* Stores the signals that are known by now. Call after the last follower of a pass. */
void ls_deaths_settle(struct ls_deaths *deaths, const struct ls_deaths_pass *pass);

/* Call after the pass's transaction. If that failed, goes back to where the pass began. */
void ls_deaths_end(struct ls_deaths *deaths, bool committed);

#endif
