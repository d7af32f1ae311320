/* Splits a stretch's time into on a CPU, blocked, waiting for a CPU, and stopped.
 *
 * The watchdog adds what it sees at each look. The loop's thread reads that when the stall ends and
 * adds the rest itself, because after SIGCONT it may well get there before the watchdog does. */
#ifndef LS_CPU_H
#define LS_CPU_H

#include "probe/host/thread.h"

/* Only words, which are copied one by one between the two threads. */
struct ls_cpu_totals {
    uint64_t stretch_ns; /* The stretch that they are for. */
    uint64_t cpu_ns, blocked_ns;
    uint64_t frozen_ns; /* The whole process stood still, or a debugger held the thread. */
    /* Since the last look that found the thread on a CPU or asleep: its time off a CPU, and how
     * much of that the kernel has so far counted as a wait for one. */
    uint64_t away_ns, queued_ns;
    uint64_t all_queued_ns; /* The same count for the whole stretch. */
    uint64_t may_have_slept;
    uint64_t state;                          /* enum ls_thread_state, at the last look. */
    uint64_t first_user_ns, first_ticked_ns; /* As ls_thread_ticks gave them at the first look. */
};

struct ls_cpu_use {
    clockid_t clock;
    uint64_t seen_ns; /* The last look, in or out of a stretch; 0 if none. */
    struct ls_thread_times seen;
    uint64_t due_ns; /* When the watchdog meant to look again. */
    struct ls_cpu_totals totals;
};

/* A look at a thread that is not in a long stretch. */
void ls_cpu_baseline(struct ls_cpu_use *use, uint64_t now, struct ls_thread_times times);

/* A look at a thread in the stretch that began at `stretch_ns`. */
void ls_cpu_observe(struct ls_cpu_use *use, uint64_t stretch_ns, uint64_t now,
                    const struct ls_thread_status *status);

/* Sets the stall's CPU, system, blocked, suspended and queued times. */
void ls_cpu_describe(const struct ls_cpu_use *use, struct ls_stall *stall);

#endif
