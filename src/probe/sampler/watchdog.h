/* The one thread that the probe adds to a process. It looks at each loop a few times per threshold,
 * samples those that stay busy, and sleeps without a timeout while all of them are at rest.
 *
 * It takes no signals, has its own table of descriptors, and ends with the last loop or that loop's
 * thread, so it never keeps a process alive. */
#ifndef LS_WATCHDOG_H
#define LS_WATCHDOG_H

#include <signal.h>

#include "probe/host/thread.h"

struct ls_watch;

struct ls_watch_calls {
    /* Under the watchdog's lock. The first is as ls_sampler_step; the second ends the watch. */
    uint64_t (*look)(struct ls_watch *watch, uint64_t now, bool *active);
    void (*settle)(struct ls_watch *watch);
    /* On any thread: the watchdog has gone, though the loop goes on. */
    void (*abandon)(struct ls_watch *watch);
    /* The process is exiting on the loop's thread. It must call ls_watchdog_remove. */
    void (*finish)(struct ls_watch *watch);
    /* In a forked child, where it is no longer watched. */
    void (*disown)(struct ls_watch *watch);
};

struct ls_watch {
    const struct ls_watch_calls *calls;
    struct ls_thread_handle thread;
    struct ls_watch *next;
};

/* Starts watching, on the thread that `watch` describes. Returns false if the watchdog's own thread
 * is not running. */
bool ls_watchdog_add(struct ls_watch *watch);

/* Waits for a look in progress. Safe to repeat. A thread's watches also end with the thread. */
void ls_watchdog_remove(struct ls_watch *watch);

/* For a look. Whether the loop's thread may have taken on a seccomp filter since the watchdog
 * began, and so might be killed for opening a file. */
bool ls_watchdog_is_confined(const struct ls_watch *watch);

/* Calls `act`, on the loop's thread, while the watchdog looks at no loop. */
void ls_watchdog_exclude(void (*act)(struct ls_watch *watch), struct ls_watch *watch);

/* The rest are for the program's own calls, on any thread. They leave errno as the call would. */

/* Repeats a call that failed for want of being the only thread. If it then succeeds, the watchdog
 * stays away, and errno becomes `old_errno`. */
int ls_watchdog_retry_alone(int (*call)(const int *arguments), const int *arguments, int old_errno);

/* Ends the watchdog's thread if its capabilities or its seccomp mode are not the caller's. */
void ls_watchdog_leave_if_rights_differ(void);

/* No signal of ours comes to this thread any more, for as long as its loops are watched. */
void ls_watchdog_stop_signals(enum ls_gap why);

/* Calls sigaltstack while no signal of ours can come. */
int ls_watchdog_set_signal_stack(__typeof__(sigaltstack) *call, const stack_t *stack,
                                 stack_t *before);

#endif
