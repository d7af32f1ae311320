#include "core/clock.h"

uint64_t ls_clock_ns(clockid_t clock) {
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? ls_timespec_ns(&time) : 0;
}
