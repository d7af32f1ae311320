#include "probe/ledger/cpu.h"

#include "core/clock.h"

/* A watchdog that is this late was not allowed to run either. */
#define FROZEN_AFTER_NS (20 * LS_MS)

static struct ls_cpu_use load(const struct ls_cpu_use *use, uint64_t stretch_ns) {
    /* Pairs with the last store of ls_cpu_observe: totals may be newer than this, but never older.
     */
    struct ls_cpu_use copy = {.seen_ns = LS_ACQUIRE(use->seen_ns), .stretch_ns = stretch_ns};
    copy.seen_cpu_ns = LS_LOAD(use->seen_cpu_ns);
    copy.due_ns = LS_LOAD(use->due_ns);
    if (LS_LOAD(use->stretch_ns) == stretch_ns) {
        copy.cpu_ns = LS_LOAD(use->cpu_ns);
        copy.blocked_ns = LS_LOAD(use->blocked_ns);
        copy.frozen_ns = LS_LOAD(use->frozen_ns);
        copy.state = LS_LOAD(use->state);
    }
    return copy;
}

/* Adds the time since the last look to a private copy. */
static void add_interval(struct ls_cpu_use *use, uint64_t now, uint64_t cpu_ns,
                         enum ls_thread_state state) {
    uint64_t elapsed_ns = ls_minus(now, LS_MAX(use->seen_ns, use->stretch_ns));
    uint64_t used_ns = LS_MIN(ls_minus(cpu_ns, use->seen_cpu_ns), elapsed_ns);
    uint64_t late_ns = ls_minus(now, LS_MAX(use->due_ns, use->stretch_ns));
    use->cpu_ns += used_ns;
    if (state == LS_STATE_PAUSED)
        use->frozen_ns += elapsed_ns - used_ns;
    else if (state == LS_STATE_BLOCKED)
        use->blocked_ns += elapsed_ns; /* Makes up for the short sleeps that fall between looks. */
    else if (late_ns > FROZEN_AFTER_NS && used_ns < elapsed_ns / 2)
        use->frozen_ns += LS_MIN(late_ns, elapsed_ns - used_ns);
}

void ls_cpu_baseline(struct ls_cpu_use *use, uint64_t now, uint64_t cpu_ns) {
    LS_STORE(use->seen_cpu_ns, cpu_ns);
    LS_RELEASE(use->seen_ns, now);
}

void ls_cpu_observe(struct ls_cpu_use *use, uint64_t stretch_ns, uint64_t now,
                    const struct ls_thread_status *status) {
    struct ls_cpu_use copy = load(use, stretch_ns);
    add_interval(&copy, now, status->cpu_ns, status->state);
    LS_STORE(use->cpu_ns, copy.cpu_ns);
    LS_STORE(use->blocked_ns, copy.blocked_ns);
    LS_STORE(use->frozen_ns, copy.frozen_ns);
    LS_STORE(use->state, status->state);
    LS_STORE(use->stretch_ns, stretch_ns);
    ls_cpu_baseline(use, now, status->cpu_ns);
}

void ls_cpu_describe(const struct ls_cpu_use *use, uint64_t threshold_ns, struct ls_stall *stall) {
    struct ls_cpu_use copy = load(use, stall->start_ns);
    if (!copy.seen_ns) {
        stall->cpu_ns = LS_UNKNOWN;
        return;
    }
    add_interval(&copy, stall->start_ns + stall->duration_ns, ls_clock_ns(use->clock), copy.state);
    stall->cpu_ns = LS_MIN(copy.cpu_ns, stall->duration_ns);
    stall->blocked_ns = LS_MIN(copy.blocked_ns, stall->duration_ns - stall->cpu_ns);

    /* Work that shares its CPU is still work. Waiting for a CPU excuses a stall only if the work
     * alone would have come nowhere near one. */
    uint64_t own_ns = stall->cpu_ns + stall->blocked_ns, away_ns = stall->duration_ns - own_ns;
    bool starved = own_ns < threshold_ns / 2 && stall->blocked_ns < away_ns / 4;
    stall->suspended_ns = starved ? away_ns : LS_MIN(copy.frozen_ns, away_ns);
}
