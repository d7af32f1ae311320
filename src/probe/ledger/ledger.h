/* Where a loop's time goes. Every nanosecond is booked to one phase and queue, or to wait.
 *
 * This is the hot path: it runs on the loop's thread, never allocates, locks or waits, and takes
 * the time as an argument so that neighbouring boundaries can share one reading. The watchdog
 * reads the fields that are written with LS_STORE.
 *
 * A *stretch* is the work between two waits. Startup and time outside the loop are stretches of
 * their own. A *span* is one phase of a stretch, and a *job* is one macrotask with its drains. */
#ifndef LS_LEDGER_H
#define LS_LEDGER_H

#include "probe/spool/ring.h"

enum { LS_RECENT_SPANS = 64 };

struct ls_recent_span {
    uint64_t start_ns, stretch;
    uint32_t phase;
    uint64_t time_ns[LS_QUEUE_COUNT]; /* Of the jobs that have ended. */
};

/* The longest pieces of the current stretch. */
struct ls_longest {
    struct ls_piece callback, gc;
    struct ls_drain drain;
    uint64_t timer_late_ns;
    uint64_t long_jobs, other_job_ns;
    uint32_t any;
};

struct ls_ledger {
    struct ls_segment *segment;
    uint64_t since_ns;
    uint32_t phase, queue;
    uint64_t job_ns[LS_QUEUE_COUNT]; /* Of the current job, up to `since_ns`. */
    bool job_ends_with_span; /* It is a callback that has ended, without a reading of the clock. */

    uint64_t stretch_ns; /* When the stretch began; 0 while waiting. Released to the sampler. */
    uint64_t stretch;    /* Its number. */
    struct ls_counts counts_before;

    uint64_t threshold_ns;
    uint64_t notable_ns; /* Shorter pieces cannot explain a stall. */
    uint64_t spans;      /* How many have begun. The current one is recent[spans % N]. */
    uint64_t flush_at;   /* Write spans out when `spans` reaches this. */
    uint64_t flushed;    /* The last span written out. */
    struct ls_longest longest;
    struct ls_job_gc {
        uint64_t job, pause_ns, drain_ns;
    } job_gc; /* Of the last job that had any, as in `struct ls_long_job`. */
    /* Completes and writes the record of a job that has just ended. */
    void (*write_job)(struct ls_ledger *ledger, struct ls_long_job *job);
    struct ls_ring_writer span_ring;
    struct ls_recent_span recent[LS_RECENT_SPANS];
};

/* ls_bucket_of for the times that are short enough for its arithmetic to show. */
extern uint8_t ls_short_buckets[2048] __attribute__((visibility("hidden")));

/* Call once, before any other use. */
void ls_ledger_setup(void);

/* Begins in startup, at the segment's start time. */
void ls_ledger_init(struct ls_ledger *ledger, struct ls_segment *segment,
                    void (*write_job)(struct ls_ledger *ledger, struct ls_long_job *job));

/* Differs from one job to the next. Any thread. */
static inline uint64_t ls_ledger_job_number(const struct ls_ledger *ledger) {
    return LS_LOAD(ledger->spans) + LS_LOAD(ledger->segment->activity.counts.callbacks);
}

/* Writes out the spans that have ended, as far back as they are remembered, and arranges for the
 * next few to follow. */
void ls_ledger_keep_spans(struct ls_ledger *ledger);

/* The rare parts of the functions below. */
void ls_ledger_flush_spans(struct ls_ledger *ledger);
void ls_ledger_note_job(struct ls_ledger *ledger, uint64_t ticks, uint64_t microtasks);
void ls_ledger_note_gc(struct ls_ledger *ledger,
                       uint64_t ns); /* Back in the queue that it broke into. */
void ls_ledger_forget_longest(struct ls_ledger *ledger);

static inline void ls_ledger_measure(struct ls_ledger *ledger, unsigned metric, uint64_t ns) {
    struct ls_metric_summary *summary = &ledger->segment->summaries[metric];
    struct ls_metric_buckets *buckets = &ledger->segment->buckets[metric];
    unsigned bucket;
    if (LS_LIKELY(ns < LS_COUNTOF(ls_short_buckets))) {
        bucket = ls_short_buckets[ns];
    } else {
        bucket = ls_bucket_of(ns);
        if (ns >= LS_EXACT_FROM_NS)
            buckets->latest_ns[bucket] = (float)ns;
    }
    if (LS_UNLIKELY(ns > summary->max_ns))
        summary->max_ns = ns;
    buckets->counts[bucket]++;
    /* Last, and never by 0: a reader takes an unchanged sum for unchanged buckets. */
    LS_RELEASE(summary->sum_ns, summary->sum_ns + ns + !ns);
}

/* Books the time up to `now` where the loop has been. */
static inline void ls_ledger_advance(struct ls_ledger *ledger, uint64_t now) {
    struct ls_activity *activity = &ledger->segment->activity;
    uint64_t elapsed = ls_minus(now, ledger->since_ns), since = ledger->since_ns + elapsed;
    LS_ADD(ledger->job_ns[ledger->queue], elapsed);
    activity->time_ns[ledger->phase][ledger->queue] += elapsed;
    activity->since_ns = since;
    LS_STORE(ledger->since_ns, since);
}

static inline void ls_ledger_set_queue(struct ls_ledger *ledger, unsigned queue) {
    LS_STORE(ledger->queue, queue);
    ledger->segment->activity.queue = queue;
}

static inline void ls_ledger_set_phase(struct ls_ledger *ledger, unsigned phase) {
    LS_STORE(ledger->phase, phase);
    ledger->segment->activity.phase = phase;
}

static inline void ls_ledger_switch_queue(struct ls_ledger *ledger, unsigned queue, uint64_t now) {
    ls_ledger_advance(ledger, now);
    ls_ledger_set_queue(ledger, queue);
}

/* Moves the current job's time into its span, and returns how much that was. */
static inline uint64_t ls_ledger_settle_job(struct ls_ledger *ledger, uint64_t ticks,
                                            uint64_t microtasks) {
    struct ls_recent_span *span = &ledger->recent[ledger->spans % LS_RECENT_SPANS];
    const uint64_t *job_ns = ledger->job_ns;
    uint64_t own_ns = job_ns[LS_QUEUE_CALLBACK];
    uint64_t other_ns = job_ns[LS_QUEUE_TICK] + job_ns[LS_QUEUE_MICROTASK] + job_ns[LS_QUEUE_GC];
    if (LS_UNLIKELY(own_ns + other_ns >= ledger->notable_ns))
        ls_ledger_note_job(ledger, ticks, microtasks);

    LS_ADD(span->time_ns[LS_QUEUE_CALLBACK], own_ns);
    LS_STORE(ledger->job_ns[LS_QUEUE_CALLBACK], 0);
    if (other_ns) {
        if (job_ns[LS_QUEUE_TICK])
            ls_ledger_measure(ledger, LS_METRIC_TICK, job_ns[LS_QUEUE_TICK]);
        if (job_ns[LS_QUEUE_MICROTASK])
            ls_ledger_measure(ledger, LS_METRIC_MICROTASK, job_ns[LS_QUEUE_MICROTASK]);
        for (unsigned queue = LS_QUEUE_TICK; queue < LS_QUEUE_COUNT; queue++) {
            LS_ADD(span->time_ns[queue], job_ns[queue]);
            LS_STORE(ledger->job_ns[queue], 0);
        }
        ls_ledger_set_queue(ledger, LS_QUEUE_CALLBACK);
    }
    return own_ns + other_ns;
}

static inline void ls_ledger_count_callback(struct ls_ledger *ledger, uint64_t ns) {
    if (LS_LIKELY(ledger->phase != LS_PHASE_STARTUP))
        ls_ledger_measure(ledger, LS_METRIC_CALLBACK, ns);
    LS_ADD(ledger->segment->activity.counts.callbacks, 1);
    ledger->job_ends_with_span = false;
}

/* A macrotask and its drains have ended. The counts are the loop's totals so far. */
static inline void ls_ledger_end_callback(struct ls_ledger *ledger, uint64_t now, uint64_t ticks,
                                          uint64_t microtasks) {
    struct ls_counts *counts = &ledger->segment->activity.counts;
    ls_ledger_switch_queue(ledger, LS_QUEUE_CALLBACK, now);
    uint64_t ns =
        ls_ledger_settle_job(ledger, ticks - counts->ticks, microtasks - counts->microtasks);
    ls_ledger_count_callback(ledger, ns);
    LS_STORE(counts->ticks, ticks);
    LS_STORE(counts->microtasks, microtasks);
}

static inline void ls_ledger_timer_late(struct ls_ledger *ledger, uint64_t due_ns) {
    uint64_t late_ns = ls_minus(ledger->since_ns, due_ns);
    ls_ledger_measure(ledger, LS_METRIC_TIMER_LATENESS, late_ns);
    if (LS_UNLIKELY(late_ns >= ledger->notable_ns && late_ns > ledger->longest.timer_late_ns)) {
        LS_STORE(ledger->longest.timer_late_ns, late_ns);
        ledger->longest.any = true;
    }
}

static inline void ls_ledger_end_span(struct ls_ledger *ledger, uint64_t now) {
    ls_ledger_advance(ledger, now);
    uint64_t job_ns = ls_ledger_settle_job(ledger, 0, 0);
    if (ledger->job_ends_with_span)
        ls_ledger_count_callback(ledger, job_ns);
    uint64_t start_ns = ledger->recent[ledger->spans % LS_RECENT_SPANS].start_ns;
    ls_ledger_measure(ledger, ledger->phase, ledger->since_ns - start_ns);
    if (LS_UNLIKELY(ledger->spans >= ledger->flush_at))
        ls_ledger_flush_spans(ledger);
}

/* Follows ls_ledger_end_span or ls_ledger_begin_stretch. */
static inline void ls_ledger_begin_span(struct ls_ledger *ledger, unsigned phase) {
    struct ls_recent_span *span = &ledger->recent[(ledger->spans + 1) % LS_RECENT_SPANS];
    LS_STORE(span->start_ns, ledger->since_ns);
    LS_STORE(span->phase, phase);
    span->stretch = ledger->stretch;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        LS_STORE(span->time_ns[queue], 0);
    LS_ADD(ledger->spans, 1);
    ls_ledger_set_phase(ledger, phase);
}

/* Ends a wait, or follows the end of another stretch. */
static inline void ls_ledger_begin_stretch(struct ls_ledger *ledger, uint64_t now) {
    const struct ls_counts *counts = &ledger->segment->activity.counts;
    ls_ledger_advance(ledger, now);
    LS_STORE(ledger->job_ns[LS_QUEUE_CALLBACK], 0);
    if (LS_UNLIKELY(ledger->longest.any))
        ls_ledger_forget_longest(ledger);
    LS_STORE(ledger->counts_before.callbacks, counts->callbacks);
    LS_STORE(ledger->counts_before.ticks, counts->ticks);
    LS_STORE(ledger->counts_before.microtasks, counts->microtasks);
    LS_STORE(ledger->counts_before.yields, counts->yields);
    ledger->stretch++;
    LS_RELEASE(ledger->stretch_ns, ledger->since_ns);
}

static inline void ls_ledger_begin_wait(struct ls_ledger *ledger) {
    LS_RELEASE(ledger->stretch_ns, 0);
    ls_ledger_set_phase(ledger, LS_PHASE_WAIT);
}

/* Takes back a stretch that has only just begun, with its one span: the wait goes on. */
static inline void ls_ledger_resume_wait(struct ls_ledger *ledger) {
    ledger->stretch--;
    LS_ADD(ledger->spans, -1);
    ls_ledger_begin_wait(ledger);
}

#endif
