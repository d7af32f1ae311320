#include "query/intervals/delay.h"

/* One drain can hold a module's evaluation and then code that starves the loop. If the second would
 * be a stall by itself there is doubt, and in doubt it is a fault. */
bool ls_stall_is_loading(const struct ls_stall *stall, uint64_t threshold_ns) {
    return stall->cause == LS_STALL_BUSY && stall->early && stall->loading_ns > stall->running_ns &&
           stall->running_ns < threshold_ns;
}

/* After `await WebAssembly.compile(…)`, Node leaves an empty loop, sleeps until V8's threads have
 * compiled, and only then runs the code that follows. The sleep holds nothing up. */
uint64_t ls_stall_between_runs_ns(const struct ls_stall *stall, uint64_t threshold_ns) {
    if (stall->cause != LS_STALL_BUSY || !stall->resumed || stall->counts.iterations == 0)
        return 0;
    const uint64_t *split = stall->time_ns[LS_PHASE_OUTSIDE];
    uint64_t drained_ns = ls_minus(stall->duration_ns, split[LS_QUEUE_CALLBACK]);
    uint64_t ns = LS_MAX(LS_MAX(drained_ns, stall->running_ns),
                         ls_minus(stall->duration_ns, stall->blocked_ns));
    return ns >= threshold_ns ? LS_MIN(ns, stall->duration_ns) : 0;
}

uint64_t ls_stall_delay_ns(const struct ls_stall *stall, uint64_t threshold_ns) {
    if (ls_stall_is_loading(stall, threshold_ns))
        return 0;
    if (stall->cause == LS_STALL_OVERSLEPT || ls_stall_is_busy(stall))
        return stall->duration_ns;
    return ls_stall_between_runs_ns(stall, threshold_ns);
}
