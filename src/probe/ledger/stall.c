#include "probe/ledger/stall.h"

struct ls_counts ls_counts_load(const struct ls_counts *counts) {
    return (struct ls_counts){LS_LOAD(counts->iterations), LS_LOAD(counts->callbacks),
                              LS_LOAD(counts->ticks), LS_LOAD(counts->microtasks),
                              LS_LOAD(counts->yields)};
}

struct ls_piece ls_piece_load(const struct ls_piece *piece) {
    return (struct ls_piece){LS_LOAD(piece->ns), LS_LOAD(piece->phase), LS_LOAD(piece->queue)};
}

static void add_spans(const struct ls_ledger *ledger, struct ls_stall *stall) {
    uint64_t newest = LS_LOAD(ledger->spans);
    for (uint64_t n = newest; n > ls_minus(newest, LS_RECENT_SPANS - 1); n--) {
        const struct ls_recent_span *span = &ledger->recent[n % LS_RECENT_SPANS];
        if (LS_LOAD(span->start_ns) < stall->start_ns)
            break;
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            stall->time_ns[LS_LOAD(span->phase)][queue] += LS_LOAD(span->time_ns[queue]);
    }
}

static void add_longest(const struct ls_longest *longest, struct ls_stall *stall) {
    const struct ls_drain *drain = &longest->drain;
    stall->callback = ls_piece_load(&longest->callback);
    stall->gc = ls_piece_load(&longest->gc);
    stall->drain = (struct ls_drain){.tick_ns = LS_LOAD(drain->tick_ns),
                                     .microtask_ns = LS_LOAD(drain->microtask_ns),
                                     .ticks = LS_LOAD(drain->ticks),
                                     .microtasks = LS_LOAD(drain->microtasks),
                                     .phase = LS_LOAD(drain->phase)};
    stall->long_jobs = LS_LOAD(longest->long_jobs);
    stall->other_job_ns = LS_LOAD(longest->other_job_ns);
}

/* Adds the job that an open stall is in the middle of. */
static void add_running_job(const struct ls_ledger *ledger, uint64_t now,
                            const struct ls_counts *counts, struct ls_stall *stall) {
    unsigned phase = LS_LOAD(ledger->phase), running = LS_LOAD(ledger->queue);
    if (phase == LS_PHASE_WAIT)
        return;
    uint64_t job_ns[LS_QUEUE_COUNT];
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        job_ns[queue] = LS_LOAD(ledger->job_ns[queue]);
    uint64_t unbooked_ns = ls_minus(now, LS_LOAD(ledger->since_ns));
    job_ns[running] += unbooked_ns;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        stall->time_ns[phase][queue] += job_ns[queue];

    stall->other_job_ns =
        LS_MAX(stall->other_job_ns,
               job_ns[LS_QUEUE_CALLBACK] + job_ns[LS_QUEUE_TICK] + job_ns[LS_QUEUE_MICROTASK]);
    if (job_ns[LS_QUEUE_CALLBACK] > stall->callback.ns)
        stall->callback = (struct ls_piece){job_ns[LS_QUEUE_CALLBACK], phase, LS_QUEUE_CALLBACK};
    if (running == LS_QUEUE_GC && unbooked_ns > stall->gc.ns)
        stall->gc = (struct ls_piece){unbooked_ns, phase, LS_QUEUE_GC};
    if (job_ns[LS_QUEUE_TICK] + job_ns[LS_QUEUE_MICROTASK] >
        stall->drain.tick_ns + stall->drain.microtask_ns) {
        struct ls_counts before = ls_counts_load(&ledger->segment->activity.counts);
        stall->drain =
            (struct ls_drain){.tick_ns = job_ns[LS_QUEUE_TICK],
                              .microtask_ns = job_ns[LS_QUEUE_MICROTASK],
                              .ticks = ls_minus(counts->ticks, before.ticks),
                              .microtasks = ls_minus(counts->microtasks, before.microtasks),
                              .phase = phase};
    }
}

/* The watchdog reads a moving ledger, so its sum can be off by a job. */
static void reconcile(struct ls_stall *stall) {
    uint64_t sum = 0, *largest = &stall->time_ns[0][0];
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            uint64_t *cell = &stall->time_ns[phase][queue];
            sum += *cell;
            largest = *cell > *largest ? cell : largest;
        }
    }
    *largest = ls_minus(*largest + stall->duration_ns, sum);
}

struct ls_stall ls_stall_of_hold(const struct ls_segment *segment, uint64_t end_ns, uint64_t ns) {
    return (struct ls_stall){
        .id = ls_stall_id(segment, LS_STALL_OVERSLEPT, end_ns - ns),
        .cause = LS_STALL_OVERSLEPT,
        .state = LS_STALL_ENDED,
        .start_ns = end_ns - ns,
        .duration_ns = ns,
        .counts.iterations = LS_LOAD(segment->activity.counts.iterations),
        .suspended_ns = ns,
        .timer_late_ns = LS_UNKNOWN,
        .system_ns = LS_UNKNOWN,
    };
}

void ls_stall_describe(const struct ls_ledger *ledger, struct ls_counts counts,
                       struct ls_stall *stall) {
    struct ls_counts before = ls_counts_load(&ledger->counts_before);
    stall->id = ls_stall_id(ledger->segment, LS_STALL_BUSY, stall->start_ns);
    stall->cause = LS_STALL_BUSY;
    stall->counts = (struct ls_counts){
        counts.iterations, ls_minus(counts.callbacks, before.callbacks),
        ls_minus(counts.ticks, before.ticks), ls_minus(counts.microtasks, before.microtasks),
        ls_minus(counts.yields, before.yields)};
    stall->timer_late_ns = LS_UNKNOWN;
    add_spans(ledger, stall);
    add_longest(&ledger->longest, stall);
    if (stall->state == LS_STALL_OPEN)
        add_running_job(ledger, stall->start_ns + stall->duration_ns, &counts, stall);
    reconcile(stall);
}
