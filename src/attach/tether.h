/* The outside end of a recording by a probe that is loaded into a running Node. */
#ifndef LS_ATTACH_TETHER_H
#define LS_ATTACH_TETHER_H

#include "attach/inject.h"
#include "attach/loops.h"
#include "attach/settings.h"

struct ls_tether {
    struct ls_subject *subject;
    struct ls_injector injector;
    struct ls_loop_site main;
    struct ls_loop_reading first; /* Of that loop. */
    uint64_t state;               /* The address of the probe's `struct ls_attachment`, or 0. */
    int lease;                    /* Or -1. */
    bool is_stuck;                /* The main loop did not turn. */
};

/* These fail with a clause that says why, to follow "because": with -EEXIST if the process is being
 * recorded already, -EINVAL for a setting, and -ETIMEDOUT if only a stuck loop is in the way. With
 * any but the first two, it can still be watched from outside. */

/* Only reads. Call ls_tether_close either way. */
int ls_tether_open(struct ls_tether *tether, struct ls_subject *subject, struct ls_error *why);

/* Loads the probe if need be, and has it record to the settings' spool, which is named as the
 * process sees it. `our_spool` is the same folder as we see it: the recording then ends with this
 * process or ls_tether_close. With NULL it goes on. */
int ls_tether_begin(struct ls_tether *tether, struct ls_probe_settings settings,
                    const char *our_spool, struct ls_error *why);

/* Ends a recording that was left to go on. Fails with -ENOENT if there is none. */
int ls_tether_end(struct ls_tether *tether, struct ls_error *why);

/* Whether the main loop has turned since ls_tether_open. Any thread. */
bool ls_tether_has_turned(const struct ls_tether *tether);

/* For an observer. Any thread. */
bool ls_tether_has_entered(void *tether, uint64_t loop);

/* Lets go of the lease, and waits a moment for the probe to leave. */
void ls_tether_close(struct ls_tether *tether);

#endif
