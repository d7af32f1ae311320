#include "probe/ledger/holds.h"

#include "probe/ledger/alarm.h"

void ls_long_wait_note(struct ls_long_wait *wait, uint64_t seen_ns, uint64_t now, uint64_t ns,
                       bool is_recorded) {
    if (wait->end_ns > seen_ns && wait->ns > ns)
        return;
    LS_STORE(wait->ns, ns);
    LS_STORE(wait->is_recorded, is_recorded);
    /* Pairs with hold_in. */
    LS_RELEASE(wait->end_ns, now);
}

/* The loop's thread books its time with plain stores. A reading between two of them is off by one
 * wait, which the next makes up for, and no hold can be longer than the kernel says. */
__attribute__((no_sanitize("thread"))) static uint64_t waited_ns_of(const struct ls_ledger *ledger,
                                                                    uint64_t now) {
    const volatile struct ls_activity *activity = &ledger->segment->activity;
    uint64_t ns = activity->time_ns[LS_PHASE_WAIT][LS_QUEUE_CALLBACK];
    return activity->phase == LS_PHASE_WAIT ? ns + ls_minus(now, activity->since_ns) : ns;
}

/* The kernel does not count a stop. But one that ends as the wait does, held the watchdog too. */
static uint64_t stopped_ns_before(uint64_t end_ns) {
    struct ls_freeze freeze = ls_alarm_last_freeze();
    bool together =
        LS_MAX(freeze.to_ns, end_ns) - LS_MIN(freeze.to_ns, end_ns) < LS_FROZEN_AFTER_NS;
    return together ? ls_minus(LS_MIN(freeze.to_ns, end_ns), freeze.from_ns) : 0;
}

static struct ls_hold hold_in(struct ls_holds *holds, const struct ls_long_wait *wait,
                              uint64_t queued_ns) {
    uint64_t end_ns = LS_ACQUIRE(wait->end_ns), before_ns = holds->wait_end_ns;
    holds->wait_end_ns = end_ns;
    if (end_ns == before_ns || LS_LOAD(wait->is_recorded))
        return (struct ls_hold){0};
    return (struct ls_hold){
        end_ns, LS_MIN(LS_LOAD(wait->ns), LS_MAX(queued_ns, stopped_ns_before(end_ns)))};
}

struct ls_hold ls_holds_look(struct ls_holds *holds, const struct ls_ledger *ledger,
                             const struct ls_long_wait *wait, uint64_t now,
                             struct ls_thread_times times) {
    struct ls_holds before = *holds;
    unsigned phase = LS_LOAD(ledger->phase);
    holds->seen_ns = now;
    holds->waited_ns = waited_ns_of(ledger, now);
    holds->times = times;
    holds->was_running = phase < LS_PHASE_OUTSIDE || phase == LS_PHASE_WAIT;
    if (!before.seen_ns)
        return (struct ls_hold){0};

    uint64_t worked_ns =
        ls_minus(now - before.seen_ns, ls_minus(holds->waited_ns, before.waited_ns));
    holds->away_ns += ls_minus(worked_ns, ls_minus(times.cpu_ns, before.times.cpu_ns));
    uint64_t queued_ns = before.times.turns ? ls_minus(times.queued_ns, before.times.queued_ns) : 0;
    struct ls_freeze freeze = ls_alarm_last_freeze();
    uint64_t frozen_ns = ls_minus(freeze.to_ns, LS_MAX(freeze.from_ns, before.seen_ns));
    uint64_t lost_ns = LS_MIN(holds->away_ns, LS_MAX(queued_ns, frozen_ns));
    holds->away_ns = phase == LS_PHASE_WAIT ? 0 : holds->away_ns - lost_ns;
    if (before.was_running)
        LS_ADD(ledger->segment->suspended_ns, lost_ns);
    return hold_in(holds, wait, ls_minus(queued_ns, lost_ns));
}
