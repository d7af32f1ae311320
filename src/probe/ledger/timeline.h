/* One loop's life as a run of stretches and waits: the ledger, with start-up kept apart and each
 * long stretch written out as a stall. It knows nothing of libuv or V8. Those who do tell it what
 * happens, through these functions, and leave its fields alone.
 *
 * Unless noted, functions are called on the loop's thread. They all keep errno. */
#ifndef LS_TIMELINE_H
#define LS_TIMELINE_H

#include "core/gap.h"
#include "probe/ledger/alarm.h"
#include "probe/ledger/cpu.h"
#include "probe/ledger/holds.h"
#include "probe/ledger/ledger.h"
#include "probe/ledger/stopwatch.h"
#include "probe/ledger/traffic.h"

/* What a timeline asks of the runtime that feeds it. Both functions may be NULL. */
struct ls_runtime {
    /* Sets the totals of ticks, microtasks and yields as of now. Runs on any thread. */
    void (*count)(const void *data, struct ls_counts *counts);
    /* Whether the loop is being torn down, so that it has not really come back. */
    bool (*is_ending)(const void *data);
    const void *data;
    bool watch_outside; /* Time outside the loop can be a stall. */
    bool host_may_wait; /* But a host that calls uv_run may spend it waiting for the loop's events.
                         */
};

/* How much time samples stand for, and the one callback, tick or microtask that drew the most. */
struct ls_sampled {
    uint64_t key; /* What they are samples of. */
    uint64_t ns;
    struct ls_piece top;
};

/* The watchdog writes this. */
struct ls_seen {
    struct ls_sampled stretch, job; /* By the stretch's start, and by the job's number. */
    uint64_t resting_ns;            /* The last stretch in which a host was found waiting. */
    struct ls_stall before_rest;    /* The last stall that ended in such a wait. */
    struct ls_cpu_use cpu;
};

struct ls_timeline {
    struct ls_stopwatch stopwatch;
    bool starting;       /* Until the runtime says so, every phase is booked as startup. */
    bool has_rested;     /* It has waited for a second at a time. */
    uint32_t loop_phase; /* Where the loop is, startup or not. */
    uint64_t last_stall_id;
    uint64_t victims_of; /* A stall that ended at the latest poll, or 0. */
    bool after_stall;    /* Polls are of interest, for that or for `traffic`. */
    struct ls_ledger ledger;

    struct ls_runtime runtime;
    /* How late the stretch that just ended made a timer. Unless the loop `came_back`, it may have
     * been freed. */
    uint64_t (*timer_late_ns)(const struct ls_timeline *timeline, bool came_back);
    struct ls_ring_writer stall_ring;
    struct ls_seen seen;
    struct ls_long_wait long_wait;
    struct ls_traffic_count traffic;
};

/* The process has had a connection or a datagram. */
extern bool ls_timeline_has_clients __attribute__((visibility("hidden")));

/* Where a loop was at one instant. */
struct ls_moment {
    uint64_t time_ns, stretch_ns;
    uint32_t phase, queue;
    uint64_t job;  /* Equal for two moments in the same macrotask, with its drains. */
    uint64_t step; /* The same for one callback, tick or microtask. */
};

/* For a zeroed timeline. It begins in startup. */
void ls_timeline_init(struct ls_timeline *timeline, const struct ls_runtime *runtime);

/* Starts to write to a new segment, from wherever the loop is. */
void ls_timeline_begin(struct ls_timeline *timeline, struct ls_segment *segment);

/* Ends the stretch in progress, as cut if it is a stall. Returns the time. */
uint64_t ls_timeline_finish(struct ls_timeline *timeline);

void ls_timeline_end_startup(struct ls_timeline *timeline);

/* The program has been running for a while, so no later stall is a part of its start. */
static inline void ls_timeline_end_boot(struct ls_timeline *timeline) {
    LS_STORE(timeline->has_rested, true);
}

/* The program left the loop without returning, at some time since the last boundary. All that time
 * is booked as outside, rather than blamed on the callback. */
void ls_timeline_was_left(struct ls_timeline *timeline);

/* Poll has come back at `now`, after a notable wait. `timeout_ms` is negative for none. */
void ls_timeline_woke(struct ls_timeline *timeline, uint64_t now, int timeout_ms);

/* uv_run has returned to a host that calls it itself, with or without work to come. */
void ls_timeline_yield_to_host(struct ls_timeline *timeline, bool has_work);

/* Around each poll while `after_stall`. It found `events` without sleeping. */
void ls_timeline_before_poll(struct ls_timeline *timeline);
void ls_timeline_victims(struct ls_timeline *timeline, uint64_t events);

void ls_timeline_child_died(struct ls_timeline *timeline, uint32_t pid, uint32_t signal);

/* Around a GC pause, and around a wait in the middle of a callback. The first of each pair returns
 * what the second needs. The pause's length is returned. */
unsigned ls_timeline_begin_gc(struct ls_timeline *timeline);
uint64_t ls_timeline_end_gc(struct ls_timeline *timeline, unsigned queue);
unsigned ls_timeline_begin_sleep(struct ls_timeline *timeline);
void ls_timeline_end_sleep(struct ls_timeline *timeline, unsigned queue);

/* The next three may be called on any thread. */

/* Withdraws `measures`, and says why. */
void ls_timeline_give_up(struct ls_timeline *timeline, unsigned measures, enum ls_gap gap);

/* Safe in a signal handler. */
struct ls_moment ls_timeline_moment(const struct ls_timeline *timeline);

/* The stretch that began at `start_ns`, as of `now`: see ls_stall_describe. */
struct ls_stall ls_timeline_describe(const struct ls_timeline *timeline, uint64_t start_ns,
                                     uint64_t now, enum ls_stall_state state);

/* The rare parts of the functions below. */
void ls_timeline_end_stall(struct ls_timeline *timeline, enum ls_stall_state state);
void ls_timeline_cross(struct ls_timeline *timeline, unsigned phase, uint64_t now);

static inline uint64_t ls_timeline_now(struct ls_timeline *timeline) {
    return ls_stopwatch_now(&timeline->stopwatch);
}

static inline bool ls_timeline_is_starting(const struct ls_timeline *timeline) {
    return timeline->starting;
}

/* Even during startup. */
static inline bool ls_timeline_is_outside(const struct ls_timeline *timeline) {
    return timeline->loop_phase == LS_PHASE_OUTSIDE;
}

/* Where time is being booked. */
static inline unsigned ls_timeline_phase(const struct ls_timeline *timeline) {
    return timeline->ledger.phase;
}

static inline unsigned ls_timeline_queue(const struct ls_timeline *timeline) {
    return timeline->ledger.queue;
}

static inline void ls_timeline_switch_queue(struct ls_timeline *timeline, enum ls_queue queue) {
    ls_ledger_switch_queue(&timeline->ledger, queue, ls_timeline_now(timeline));
}

/* A macrotask and its drains have ended. The counts are the loop's totals. Returns the time. */
static inline uint64_t ls_timeline_end_callback(struct ls_timeline *timeline, uint64_t ticks,
                                                uint64_t microtasks) {
    ls_ledger_end_callback(&timeline->ledger, ls_timeline_now(timeline), ticks, microtasks);
    return timeline->ledger.since_ns;
}

/* The same for the last of its phase, with no drain: the phase's end will do for the time. */
static inline void ls_timeline_end_last_callback(struct ls_timeline *timeline) {
    timeline->ledger.job_ends_with_span = true;
}

/* Ends the current span and its stretch. */
static inline void ls_timeline_end_stretch(struct ls_timeline *timeline, uint64_t now,
                                           enum ls_stall_state state) {
    struct ls_ledger *ledger = &timeline->ledger;
    ls_ledger_end_span(ledger, now);
    uint64_t ns = ledger->since_ns - ledger->stretch_ns;
    if (LS_UNLIKELY(ns >= ledger->threshold_ns))
        ls_timeline_end_stall(timeline, state);
    else if (LS_LIKELY(ledger->phase < LS_PHASE_OUTSIDE))
        ls_ledger_measure(ledger, LS_METRIC_BUSY, ns);
}

static inline void ls_timeline_wait(struct ls_timeline *timeline, uint64_t now) {
    ls_timeline_end_stretch(timeline, now, LS_STALL_ENDED);
    ls_ledger_begin_wait(&timeline->ledger);
}

/* The loop is in `phase` from `now` on. */
static inline void ls_timeline_enter(struct ls_timeline *timeline, unsigned phase, uint64_t now) {
    struct ls_ledger *ledger = &timeline->ledger;
    timeline->loop_phase = phase;
    if (LS_UNLIKELY(timeline->starting || phase == LS_PHASE_OUTSIDE ||
                    ledger->phase == LS_PHASE_OUTSIDE)) {
        ls_timeline_cross(timeline, phase, now);
        return;
    }
    if (ledger->phase == LS_PHASE_WAIT) {
        ls_ledger_begin_stretch(ledger, now);
        ls_alarm_ring_if_parked();
    } else {
        ls_ledger_end_span(ledger, now);
    }
    ls_ledger_begin_span(ledger, phase);
}

#endif
