#include "recorder/stall.h"

#include "recorder/recorder.h"

static struct ls_counts load_counts(const struct ls_counts *counts) {
    return (struct ls_counts){LS_LOAD(counts->iterations), LS_LOAD(counts->callbacks),
                              LS_LOAD(counts->ticks), LS_LOAD(counts->microtasks),
                              LS_LOAD(counts->yields)};
}

static struct ls_stretch load_stretch(const struct ls_stretch *stretch) {
    return (struct ls_stretch){LS_LOAD(stretch->ns), LS_LOAD(stretch->phase),
                               LS_LOAD(stretch->queue)};
}

struct ls_counts ls_stall_counts(const struct ls_recorder *recorder) {
    struct ls_counts counts = load_counts(&recorder->ledger.segment->activity.counts);
    if (recorder->engine->count)
        recorder->engine->count(recorder, &counts);
    return counts;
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
    stall->callback = load_stretch(&longest->callback);
    stall->gc = load_stretch(&longest->gc);
    stall->drain = (struct ls_drain){.tick_ns = LS_LOAD(drain->tick_ns),
                                     .microtask_ns = LS_LOAD(drain->microtask_ns),
                                     .ticks = LS_LOAD(drain->ticks),
                                     .microtasks = LS_LOAD(drain->microtasks),
                                     .phase = LS_LOAD(drain->phase)};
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

    if (job_ns[LS_QUEUE_CALLBACK] > stall->callback.ns)
        stall->callback = (struct ls_stretch){job_ns[LS_QUEUE_CALLBACK], phase, LS_QUEUE_CALLBACK};
    if (running == LS_QUEUE_GC && unbooked_ns > stall->gc.ns)
        stall->gc = (struct ls_stretch){unbooked_ns, phase, LS_QUEUE_GC};
    if (job_ns[LS_QUEUE_TICK] + job_ns[LS_QUEUE_MICROTASK] >
        stall->drain.tick_ns + stall->drain.microtask_ns) {
        struct ls_counts before = load_counts(&ledger->segment->activity.counts);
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

void ls_stall_describe(const struct ls_recorder *recorder, uint64_t start_ns, uint64_t now,
                       enum ls_stall_state state, struct ls_stall *stall) {
    const struct ls_ledger *ledger = &recorder->ledger;
    struct ls_counts counts = ls_stall_counts(recorder),
                     before = load_counts(&ledger->counts_before);
    *stall = (struct ls_stall){
        .id = ls_stall_id(ledger->segment, LS_STALL_BUSY, start_ns),
        .cause = LS_STALL_BUSY,
        .state = state,
        .start_ns = start_ns,
        .duration_ns = now - start_ns,
        .counts = {counts.iterations, ls_minus(counts.callbacks, before.callbacks),
                   ls_minus(counts.ticks, before.ticks),
                   ls_minus(counts.microtasks, before.microtasks),
                   ls_minus(counts.yields, before.yields)},
        .timer_late_ns = LS_UNKNOWN,
    };
    add_spans(ledger, stall);
    add_longest(&ledger->longest, stall);
    if (state == LS_STALL_OPEN)
        add_running_job(ledger, now, &counts, stall);
    reconcile(stall);
    ls_sampler_describe(recorder, stall);
}

void ls_stall_overslept(struct ls_recorder *recorder, uint64_t now, uint64_t late_ns) {
    const struct ls_segment *segment = recorder->ledger.segment;
    struct ls_stall stall = {
        .id = ls_stall_id(segment, LS_STALL_OVERSLEPT, now - late_ns),
        .cause = LS_STALL_OVERSLEPT,
        .state = LS_STALL_ENDED,
        .start_ns = now - late_ns,
        .duration_ns = late_ns,
        .counts.iterations = segment->activity.counts.iterations,
        .suspended_ns = late_ns,
        .timer_late_ns = late_ns,
    };
    ls_ring_write(&recorder->stall_ring, LS_RECORD_STALL, &stall, sizeof(stall));
}

void ls_stall_victims(struct ls_recorder *recorder, uint64_t events) {
    struct ls_victims victims = {.stall_id = recorder->victims_of, .io_events = events};
    recorder->victims_of = 0;
    if (events)
        ls_ring_write(&recorder->stall_ring, LS_RECORD_VICTIMS, &victims, sizeof(victims));
}
