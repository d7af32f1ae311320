#include "probe/ledger/ledger.h"

/* How many spans follow a stall into the ring, and how many a traced loop writes at a time. */
#define SPAN_BATCH 16
/* The slot after the current span may hold one that was begun and taken back. */
#define SPANS_REMEMBERED (LS_RECENT_SPANS - 1)

uint8_t ls_short_buckets[2048];

void ls_ledger_setup(void) {
    for (unsigned ns = 0; ns < LS_COUNTOF(ls_short_buckets); ns++)
        ls_short_buckets[ns] = (uint8_t)ls_bucket_of(ns);
}

void ls_ledger_init(struct ls_ledger *ledger, struct ls_segment *segment,
                    void (*write_job)(struct ls_ledger *ledger, struct ls_long_job *job)) {
    *ledger = (struct ls_ledger){
        .segment = segment, .since_ns = segment->identity.start_ns, .write_job = write_job};
    ledger->threshold_ns = segment->identity.threshold_ns;
    ledger->notable_ns = ledger->threshold_ns / 16;
    ledger->flush_at = segment->identity.traced ? 0 : UINT64_MAX;
    ls_ring_writer_init(&ledger->span_ring, segment, LS_RING_SPANS);
    ls_ledger_begin_stretch(ledger, ledger->since_ns);
    ls_ledger_begin_span(ledger, LS_PHASE_STARTUP);
}

void ls_ledger_flush_spans(struct ls_ledger *ledger) {
    struct ls_span batch[SPANS_REMEMBERED];
    size_t count = 0;
    uint64_t before = LS_MAX(ledger->flushed, ls_minus(ledger->spans, SPANS_REMEMBERED));
    for (uint64_t n = before + 1; n <= ledger->spans; n++) {
        const struct ls_recent_span *recent = &ledger->recent[n % LS_RECENT_SPANS];
        struct ls_span *span = &batch[count++];
        *span = (struct ls_span){
            .start_ns = recent->start_ns, .iteration = recent->stretch, .phase = recent->phase};
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            span->time_ns[queue] = recent->time_ns[queue];
    }
    if (count)
        ls_ring_write(&ledger->span_ring, LS_RECORD_SPANS, batch, count * sizeof(*batch));
    ledger->flushed = ledger->spans;
    ledger->flush_at = ledger->segment->identity.traced ? ledger->spans + SPAN_BATCH : UINT64_MAX;
}

void ls_ledger_keep_spans(struct ls_ledger *ledger) {
    ls_ledger_flush_spans(ledger);
    ledger->flush_at = ledger->spans + SPAN_BATCH;
}

static void note_piece(struct ls_ledger *ledger, struct ls_piece *longest, uint64_t ns,
                       enum ls_queue queue) {
    if (ns < ledger->notable_ns || ns <= longest->ns)
        return;
    LS_STORE(longest->ns, ns);
    LS_STORE(longest->phase, ledger->phase);
    LS_STORE(longest->queue, queue);
    ledger->longest.any = true;
}

static void note_whole_job(struct ls_ledger *ledger, uint64_t ticks, uint64_t microtasks) {
    struct ls_longest *longest = &ledger->longest;
    struct ls_long_job job = {.number = ls_ledger_job_number(ledger),
                              .phase = ledger->phase,
                              .ticks = ticks,
                              .microtasks = microtasks};
    uint64_t ns = 0;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        ns += job.time_ns[queue] = ledger->job_ns[queue];
    longest->any = true;
    if (ns < ledger->threshold_ns || ledger->phase >= LS_PHASE_OUTSIDE) {
        LS_STORE(longest->other_job_ns,
                 LS_MAX(longest->other_job_ns, ns - job.time_ns[LS_QUEUE_GC]));
        return;
    }
    job.offset_ns = ls_minus(ledger->since_ns - ledger->stretch_ns, ns);
    if (ledger->job_gc.job == job.number) {
        job.pause_ns = ledger->job_gc.pause_ns;
        job.drain_gc_ns = ledger->job_gc.drain_ns;
    }
    ledger->write_job(ledger, &job);
    LS_ADD(longest->long_jobs, 1);
}

void ls_ledger_note_job(struct ls_ledger *ledger, uint64_t ticks, uint64_t microtasks) {
    const uint64_t *job_ns = ledger->job_ns;
    note_whole_job(ledger, ticks, microtasks);
    note_piece(ledger, &ledger->longest.callback, job_ns[LS_QUEUE_CALLBACK], LS_QUEUE_CALLBACK);

    struct ls_drain *drain = &ledger->longest.drain;
    uint64_t drain_ns = job_ns[LS_QUEUE_TICK] + job_ns[LS_QUEUE_MICROTASK];
    if (drain_ns < ledger->notable_ns || drain_ns <= drain->tick_ns + drain->microtask_ns)
        return;
    LS_STORE(drain->tick_ns, job_ns[LS_QUEUE_TICK]);
    LS_STORE(drain->microtask_ns, job_ns[LS_QUEUE_MICROTASK]);
    LS_STORE(drain->ticks, ticks);
    LS_STORE(drain->microtasks, microtasks);
    LS_STORE(drain->phase, ledger->phase);
    ledger->longest.any = true;
}

void ls_ledger_note_gc(struct ls_ledger *ledger, uint64_t ns) {
    ls_ledger_measure(ledger, LS_METRIC_GC, ns);
    note_piece(ledger, &ledger->longest.gc, ns, LS_QUEUE_GC);
    struct ls_job_gc *gc = &ledger->job_gc;
    if (gc->job != ls_ledger_job_number(ledger))
        *gc = (struct ls_job_gc){.job = ls_ledger_job_number(ledger)};
    gc->pause_ns = LS_MAX(gc->pause_ns, ns);
    gc->drain_ns += ledger->queue == LS_QUEUE_CALLBACK ? 0 : ns;
}

void ls_ledger_forget_longest(struct ls_ledger *ledger) {
    struct ls_longest *longest = &ledger->longest;
    LS_STORE(longest->callback.ns, 0);
    LS_STORE(longest->gc.ns, 0);
    LS_STORE(longest->drain.tick_ns, 0);
    LS_STORE(longest->drain.microtask_ns, 0);
    LS_STORE(longest->drain.ticks, 0);
    LS_STORE(longest->drain.microtasks, 0);
    LS_STORE(longest->timer_late_ns, 0);
    LS_STORE(longest->long_jobs, 0);
    LS_STORE(longest->other_job_ns, 0);
    longest->any = false;
}
