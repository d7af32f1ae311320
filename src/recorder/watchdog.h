/* The one thread that the probe adds to a process. It looks at each loop a few times per threshold,
 * samples those that stay busy, and sleeps without a timeout while all of them are at rest.
 *
 * It takes no signals, has its own table of descriptors, and ends with the last loop or that loop's
 * thread, so it never keeps a process alive. */
#ifndef LS_WATCHDOG_H
#define LS_WATCHDOG_H

#include "core/base.h"

struct ls_recorder;

/* Set while the watchdog sleeps without a timeout. */
extern uint32_t ls_watchdog_parked __attribute__((visibility("hidden")));

/* Starts watching a loop that runs on the calling thread. */
void ls_watchdog_add(struct ls_recorder *recorder);

/* Waits for a look in progress, and writes out the loop's last samples. Safe to repeat. */
void ls_watchdog_remove(struct ls_recorder *recorder);

/* Any thread. Keeps errno. */
void ls_watchdog_wake(void);

/* For a loop that has just become busy. No fence orders this after the loop's own stores: the
 * watchdog instead looks once more, some milliseconds after setting the flag. */
static inline void ls_watchdog_rouse(void) {
    if (LS_UNLIKELY(LS_LOAD(ls_watchdog_parked)))
        ls_watchdog_wake();
}

#endif
