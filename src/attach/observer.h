/* Watches all the loops of a process from outside, as their threads come and go. It writes to the
 * spool of this process's own settings: see ls_process_adopt. It belongs to one thread at a time.
 */
#ifndef LS_ATTACH_OBSERVER_H
#define LS_ATTACH_OBSERVER_H

#include "attach/watcher.h"

struct ls_observer;

struct ls_observer_options {
    struct ls_subject *subject;
    struct ls_symbols *symbols; /* NULL if there was no memory for it. */
    const char *note;
    bool samples_all_work;
    /* Whether a probe inside has taken the loop at that address, which is then left to it. May be
     * NULL. */
    bool (*is_entered)(void *context, uint64_t loop);
    void *context;
};

int ls_observer_open(const struct ls_observer_options *options, struct ls_observer **out,
                     struct ls_error *err);

/* Accepts NULL. Ends each loop's recording. */
void ls_observer_close(struct ls_observer *observer);

/* Looks at each loop, and now and then for new ones. Returns when to do so again. */
uint64_t ls_observer_step(struct ls_observer *observer);

/* How many loops it is watching, and what it has seen of one. The main thread's comes first. */
size_t ls_observer_count(const struct ls_observer *observer);
struct ls_thread_sighting ls_observer_sighting(const struct ls_observer *observer, size_t index);

#endif
