/* The system's clocks, in nanoseconds. */
#ifndef LS_CLOCK_H
#define LS_CLOCK_H

#include <time.h>

#include "core/base.h"

static inline uint64_t ls_timespec_ns(const struct timespec *time) {
    return (uint64_t)time->tv_sec * LS_SECOND + (uint64_t)time->tv_nsec;
}

static inline struct timespec ls_ns_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / LS_SECOND), .tv_nsec = (long)(ns % LS_SECOND)};
}

/* Returns 0 if the clock cannot be read. */
uint64_t ls_clock_ns(clockid_t clock);

static inline uint64_t ls_monotonic_ns(void) {
    return ls_clock_ns(CLOCK_MONOTONIC);
}

/* What a time namespace adds to the host's CLOCK_MONOTONIC, from a process's `timens_offsets` in
 * /proc; 0 outside one. */
int64_t ls_clock_skew_in(const char *path);

static inline int64_t ls_clock_skew_ns(void) {
    return ls_clock_skew_in("/proc/self/timens_offsets");
}

/* Since the Unix epoch. */
static inline uint64_t ls_wall_ns(void) {
    return ls_clock_ns(CLOCK_REALTIME);
}

#endif
