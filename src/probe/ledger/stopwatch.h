/* CLOCK_MONOTONIC at half its cost: between real readings, at most a millisecond apart, time is
 * extrapolated from the CPU's cycle counter. A stopwatch belongs to one thread, and starts zeroed.
 */
#ifndef LS_STOPWATCH_H
#define LS_STOPWATCH_H

#include "target/arch.h"

struct ls_stopwatch {
    uint64_t cycles, ns;           /* The last real reading. */
    uint64_t valid_cycles;         /* How far to extrapolate from it; 0 until calibrated. */
    uint64_t ns_per_cycle;         /* Times 2^32. */
    uint64_t base_cycles, base_ns; /* An earlier reading, which gives the rate. */
};

/* Finds out whether the cycle counter can be trusted. Call once, before any other use. */
void ls_stopwatch_setup(void);

uint64_t ls_stopwatch_sync(struct ls_stopwatch *watch);

/* May differ from the real clock by some tens of nanoseconds, in either direction. */
static inline uint64_t ls_stopwatch_now(struct ls_stopwatch *watch) {
    uint64_t elapsed = ls_arch_cycles() - watch->cycles;
    if (LS_LIKELY(elapsed < watch->valid_cycles))
        return watch->ns + (elapsed * watch->ns_per_cycle >> 32);
    return ls_stopwatch_sync(watch);
}

#endif
