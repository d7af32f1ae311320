#include "probe/ledger/stopwatch.h"

#include <string.h>

#include "core/clock.h"
#include "probe/host/peek.h"

/* A reading that took longer than this was interrupted, and is no anchor. */
#define CLEAN_READING_CYCLES 1000

static bool usable;

void ls_stopwatch_setup(void) {
    /* The kernel picks the TSC only if it is steady and agrees between CPUs. */
    char source[16];
    ls_peek_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                 sizeof(source));
    usable = strcmp(source, LS_ARCH_CLOCK_SOURCE "\n") == 0;
}

static void calibrate(struct ls_stopwatch *watch) {
    uint64_t baseline_ns = watch->ns - watch->base_ns;
    if (watch->base_ns && baseline_ns < LS_MS)
        return;

    bool steady = false;
    if (watch->base_ns && watch->cycles > watch->base_cycles) {
        double rate = (double)baseline_ns / (double)(watch->cycles - watch->base_cycles);
        uint64_t measured = (uint64_t)(rate * 0x1p32), known = watch->ns_per_cycle;
        /* The rate jumps when the machine is suspended or migrated. */
        steady =
            measured && (!known || LS_MAX(measured, known) - LS_MIN(measured, known) < known / 100);
        watch->ns_per_cycle = steady ? measured : 0;
        watch->valid_cycles = steady ? (uint64_t)(LS_MS / rate) : 0;
    }
    if (!steady || baseline_ns > LS_SECOND) {
        watch->base_cycles = watch->cycles;
        watch->base_ns = watch->ns;
    }
}

uint64_t ls_stopwatch_sync(struct ls_stopwatch *watch) {
    if (!usable)
        return ls_monotonic_ns();
    uint64_t before = ls_arch_cycles(), ns = ls_monotonic_ns(), took = ls_arch_cycles() - before;
    if (took < CLEAN_READING_CYCLES) {
        watch->cycles = before + took / 2;
        watch->ns = ns;
        calibrate(watch);
    }
    return ns;
}
