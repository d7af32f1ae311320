/* What the recorder asks of the source that feeds it: Node, libloopscope or a plain libuv program.
 */
#ifndef LS_ENGINE_H
#define LS_ENGINE_H

#include "recorder/thread.h"

struct ls_recorder;

/* All but the first two may be NULL. */
struct ls_engine {
    /* Submits any sample that is ready and starts the next, without waiting. Runs on the watchdog
     * while the loop is busy. Returns true to be called again in a moment, with a NULL status. */
    bool (*sample)(struct ls_recorder *recorder, const struct ls_thread_status *status);

    /* The stretch has ended, or the loop is closing: submits or drops what is under way. Runs under
     * the watchdog's lock. */
    void (*settle)(struct ls_recorder *recorder);

    /* Sets the totals of ticks, microtasks and yields as of now. Runs on any thread. */
    void (*count)(const struct ls_recorder *recorder, struct ls_counts *counts);

    /* Whether a debugger holds the blocked thread. Runs on the watchdog. */
    bool (*is_paused)(const struct ls_recorder *recorder);

    /* Whether the loop is being torn down, so that it has not really come back. Runs on its thread.
     */
    bool (*is_ending)(const struct ls_recorder *recorder);
};

#endif
