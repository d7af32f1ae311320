#include "probe/ledger/cpu.h"

#include "core/clock.h"
#include "probe/ledger/alarm.h"

/* Any thread is interrupted for a percent or two of its time. */
#define COMPETING_PART 20

static void copy_totals(struct ls_cpu_totals *to, const struct ls_cpu_totals *from) {
    for (size_t i = 0; i < sizeof(*to) / sizeof(uint64_t); i++)
        LS_STORE(((uint64_t *)to)[i], LS_LOAD(((const uint64_t *)from)[i]));
}

static struct ls_cpu_use load(const struct ls_cpu_use *use, uint64_t stretch_ns) {
    /* Pairs with ls_cpu_baseline: totals may be newer than this, but never older. */
    struct ls_cpu_use copy = {.seen_ns = LS_ACQUIRE(use->seen_ns)};
    copy.seen = (struct ls_thread_times){LS_LOAD(use->seen.cpu_ns), LS_LOAD(use->seen.queued_ns),
                                         LS_LOAD(use->seen.turns)};
    copy.due_ns = LS_LOAD(use->due_ns);
    copy_totals(&copy.totals, &use->totals);
    if (copy.totals.stretch_ns != stretch_ns)
        copy.totals = (struct ls_cpu_totals){.stretch_ns = stretch_ns};
    return copy;
}

/* Adds the CPU time and any stop since the last look. Returns the rest of that time. */
static uint64_t add_interval(struct ls_cpu_use *use, uint64_t now, uint64_t cpu_ns,
                             uint64_t queued_ns, enum ls_thread_state state) {
    struct ls_cpu_totals *totals = &use->totals;
    uint64_t elapsed_ns = ls_minus(now, LS_MAX(use->seen_ns, totals->stretch_ns));
    uint64_t used_ns = LS_MIN(ls_minus(cpu_ns, use->seen.cpu_ns), elapsed_ns);
    uint64_t late_ns = ls_alarm_overslept_ns(LS_MAX(use->due_ns, totals->stretch_ns), now);
    uint64_t away_ns = elapsed_ns - used_ns, frozen_ns = 0;
    if (state == LS_STATE_PAUSED)
        frozen_ns = away_ns;
    else if (state == LS_STATE_RUNNING && late_ns > LS_FROZEN_AFTER_NS)
        frozen_ns = LS_MIN(late_ns, ls_minus(away_ns, queued_ns));
    totals->cpu_ns += used_ns;
    totals->frozen_ns += frozen_ns;
    return away_ns - frozen_ns;
}

void ls_cpu_baseline(struct ls_cpu_use *use, uint64_t now, struct ls_thread_times times) {
    LS_STORE(use->seen.cpu_ns, times.cpu_ns);
    LS_STORE(use->seen.queued_ns, times.queued_ns);
    LS_STORE(use->seen.turns, times.turns);
    LS_RELEASE(use->seen_ns, now);
}

/* The kernel counts a wait for a CPU only once it is over. So time off the CPU is set aside until a
 * look finds no wait in progress, and what the kernel has not counted by then was sleep. Unless the
 * thread never gave up its CPU: then a hypervisor took that time. */
static void sort_out(struct ls_cpu_totals *totals, const struct ls_thread_status *status) {
    bool asleep = status->state == LS_STATE_BLOCKED;
    if (!asleep && !status->is_on_cpu)
        return;
    if (asleep || totals->may_have_slept)
        totals->blocked_ns += ls_minus(totals->away_ns, totals->queued_ns);
    totals->away_ns = totals->queued_ns = totals->may_have_slept = 0;
}

void ls_cpu_observe(struct ls_cpu_use *use, uint64_t stretch_ns, uint64_t now,
                    const struct ls_thread_status *status) {
    struct ls_cpu_use copy = load(use, stretch_ns);
    struct ls_cpu_totals *totals = &copy.totals;
    const struct ls_thread_times *times = &status->times;
    if (use->totals.stretch_ns != stretch_ns)
        ls_thread_ticks(use->clock, &totals->first_user_ns, &totals->first_ticked_ns);
    bool counted = times->turns && copy.seen.turns;
    uint64_t queued_ns = counted ? ls_minus(times->queued_ns, copy.seen.queued_ns) : 0;
    uint64_t cpu_before_ns = totals->cpu_ns;
    uint64_t away_ns = add_interval(&copy, now, times->cpu_ns, queued_ns, status->state);
    if (counted) {
        totals->away_ns += away_ns;
        totals->queued_ns += queued_ns;
        totals->all_queued_ns += LS_MIN(queued_ns, ls_minus(now, totals->stretch_ns));
        totals->may_have_slept |= times->turns != copy.seen.turns;
        sort_out(totals, status);
    } else if (status->state == LS_STATE_BLOCKED) {
        /* Its CPU time too, which makes up for the short sleeps that fall between looks. */
        totals->blocked_ns += away_ns + totals->cpu_ns - cpu_before_ns;
    }
    totals->state = status->state;
    copy_totals(&use->totals, totals);
    ls_cpu_baseline(use, now, *times);
}

static uint64_t system_ns_of(clockid_t clock, const struct ls_cpu_totals *totals, uint64_t cpu_ns) {
    uint64_t user_ns, ticked_ns;
    ls_thread_ticks(clock, &user_ns, &ticked_ns);
    if (!totals->first_ticked_ns || ticked_ns <= totals->first_ticked_ns)
        return LS_UNKNOWN;
    return cpu_ns - ls_scaled(cpu_ns, ls_minus(user_ns, totals->first_user_ns),
                              ticked_ns - totals->first_ticked_ns);
}

void ls_cpu_describe(const struct ls_cpu_use *use, struct ls_stall *stall) {
    struct ls_cpu_use copy = load(use, stall->start_ns);
    struct ls_cpu_totals *totals = &copy.totals;
    stall->cpu_ns = stall->system_ns = LS_UNKNOWN;
    if (!copy.seen_ns)
        return;
    /* What no look has sorted out was sleep, unless the thread has been competing for its CPU. Then
     * it is taken to have gone as the rest did. */
    uint64_t watched_ns = ls_minus(copy.seen_ns, stall->start_ns + totals->frozen_ns);
    uint64_t sorted_ns = ls_minus(watched_ns, totals->cpu_ns + totals->away_ns);
    bool competes =
        ls_minus(watched_ns, totals->cpu_ns + totals->blocked_ns) > watched_ns / COMPETING_PART;
    uint64_t rest_ns = ls_minus(totals->away_ns, totals->queued_ns);
    rest_ns += add_interval(&copy, stall->start_ns + stall->duration_ns, ls_clock_ns(use->clock), 0,
                            totals->state);
    totals->blocked_ns += totals->state == LS_STATE_BLOCKED || !competes
                              ? rest_ns
                              : ls_scaled(rest_ns, totals->blocked_ns, sorted_ns);

    stall->cpu_ns = LS_MIN(totals->cpu_ns, stall->duration_ns);
    stall->system_ns = system_ns_of(use->clock, totals, stall->cpu_ns);
    stall->blocked_ns = LS_MIN(totals->blocked_ns, stall->duration_ns - stall->cpu_ns);
    stall->suspended_ns = stall->duration_ns - stall->cpu_ns - stall->blocked_ns;
    stall->queued_ns = ls_minus(stall->suspended_ns, totals->frozen_ns);
}
