/* What the watchdog sleeps on, and how a loop wakes it. */
#ifndef LS_ALARM_H
#define LS_ALARM_H

#include "core/base.h"

/* Set by the watchdog while it sleeps without a timeout. */
extern uint32_t ls_alarm_is_parked __attribute__((visibility("hidden")));

/* Any thread. Keeps errno. */
void ls_alarm_ring(void);

/* For a loop that has just become busy. No fence orders this after the loop's own stores: the
 * watchdog instead looks once more, some milliseconds after setting the flag. */
static inline void ls_alarm_ring_if_parked(void) {
    if (LS_UNLIKELY(LS_LOAD(ls_alarm_is_parked)))
        ls_alarm_ring();
}

/* How often it has rung. */
uint32_t ls_alarm_count(void);

/* Sleeps until the deadline, which may be UINT64_MAX, unless it has rung since `count`. */
void ls_alarm_sleep(uint32_t count, uint64_t deadline_ns);

/* For how long after `due_ns` the watchdog last slept, as of `now`. Time that it spent at work,
 * however long, is not in it. Any thread. */
uint64_t ls_alarm_overslept_ns(uint64_t due_ns, uint64_t now);

/* A watchdog that oversleeps by this much was not allowed to run either. The scheduler alone seldom
 * keeps a thread that has just woken waiting for so long. */
#define LS_FROZEN_AFTER_NS (20 * LS_MS)

struct ls_freeze {
    uint64_t from_ns, to_ns;
};

/* The last time that it did. For the watchdog. */
struct ls_freeze ls_alarm_last_freeze(void);

#endif
