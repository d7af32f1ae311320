/* Learns how processes that are not our children end, from pidfds. That takes Linux 6.15; on an
 * older kernel nothing is watched and no descriptor is held. For the files of this folder only.
 *
 * A process costs one descriptor however many loops it has, and no time until it exits. Failures
 * only leave an end unknown. Instants are on the host's monotonic clock. */
#ifndef LS_COLLECTOR_PIDFDS_H
#define LS_COLLECTOR_PIDFDS_H

#include "core/base.h"

struct ls_watch;

struct ls_pidfds {
    size_t open; /* Descriptors held for processes. */

    /* Private. */
    int epoll;
    struct ls_watch *watches;
};

void ls_pidfds_open(struct ls_pidfds *pidfds);

/* Call once every watch has been released. */
void ls_pidfds_close(struct ls_pidfds *pidfds);

/* Notes which processes have exited, as of `now_ns`. */
void ls_pidfds_poll(struct ls_pidfds *pidfds, uint64_t now_ns);

/* Gives up one process for its descriptor. Its watch stays valid, and never learns anything. */
void ls_pidfds_shed(struct ls_pidfds *pidfds);

/* Watches the running process that has this pid and this parent in our pid namespace. NULL if there
 * is none, or if it would take a descriptor and there is no `room`. */
struct ls_watch *ls_watch_acquire(struct ls_pidfds *pidfds, uint32_t pid, uint32_t parent_pid,
                                  bool room);

/* Accepts a NULL watch, and leaves one. */
void ls_watch_release(struct ls_pidfds *pidfds, struct ls_watch **watch);

/* When it was found to have exited, or 0. */
uint64_t ls_watch_exited_ns(const struct ls_watch *watch);

/* Whether it has exited, after waiting for that until `deadline_ns` at most. */
bool ls_watch_await(struct ls_watch *watch, uint64_t now_ns, uint64_t deadline_ns);

/* The signal that it died of; 0 if it did not; or -1 until its parent has reaped it. */
int ls_watch_signal(const struct ls_watch *watch);

#endif
