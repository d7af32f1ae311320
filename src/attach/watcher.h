/* Records one loop of another process, into a segment as a probe would, by looking at it every few
 * milliseconds. A look neither wakes nor stops the thread. */
#ifndef LS_ATTACH_WATCHER_H
#define LS_ATTACH_WATCHER_H

#include "attach/glimpse.h"
#include "core/sighting.h"

struct ls_watcher;

struct ls_watcher_options {
    const struct ls_subject *subject;
    struct ls_glimpser *glimpser;
    struct ls_identity identity; /* The process's. */
    const char *note;            /* Why it is watched in this way, or "". */
    bool samples_all_work;       /* And not only what may be a stall. */
};

/* The options must outlive it. Returns NULL, with errno set, if there can be no segment. */
struct ls_watcher *ls_watcher_open(const struct ls_watcher_options *options,
                                   const struct ls_loop_site *site);

const struct ls_loop_site *ls_watcher_site(const struct ls_watcher *watcher);

/* How often to look, in a recording with this threshold. */
uint64_t ls_watcher_period_ns(uint64_t threshold_ns);

/* Returns false once the loop or its thread has gone. */
bool ls_watcher_look(struct ls_watcher *watcher);

struct ls_thread_sighting ls_watcher_sighting(const struct ls_watcher *watcher);

/* Ends the recording, and frees it. */
void ls_watcher_close(struct ls_watcher *watcher);

#endif
