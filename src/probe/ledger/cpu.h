/* Splits a stretch's time into on the CPU, blocked, and not allowed to run.
 *
 * The watchdog adds what it sees at each look. The loop's thread reads that when the stall ends and
 * adds the rest itself, because after SIGCONT it may well get there before the watchdog does. */
#ifndef LS_CPU_H
#define LS_CPU_H

#include "probe/host/thread.h"

struct ls_cpu_use {
    clockid_t clock;
    uint64_t stretch_ns;           /* The stretch that the totals are for. */
    uint64_t seen_ns, seen_cpu_ns; /* The last look, in or out of a stretch; 0 if none. */
    uint64_t due_ns;               /* When the watchdog meant to look again. */
    uint64_t cpu_ns, blocked_ns;
    uint64_t frozen_ns; /* The whole process stood still, or a debugger held the thread. */
    uint32_t state;     /* enum ls_thread_state, at the last look. */
};

/* A look at a thread that is not in a long stretch. */
void ls_cpu_baseline(struct ls_cpu_use *use, uint64_t now, uint64_t cpu_ns);

/* A look at a thread in the stretch that began at `stretch_ns`. */
void ls_cpu_observe(struct ls_cpu_use *use, uint64_t stretch_ns, uint64_t now,
                    const struct ls_thread_status *status);

/* Sets the stall's CPU, blocked and suspended times. */
void ls_cpu_describe(const struct ls_cpu_use *use, uint64_t threshold_ns, struct ls_stall *stall);

#endif
