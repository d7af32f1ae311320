/* The recorder of one loop: its segment, its ledger, and the watchdog's view of it.
 *
 * Unless noted, functions are called on the loop's thread. They all keep errno. */
#ifndef LS_RECORDER_H
#define LS_RECORDER_H

#include "core/gap.h"
#include "recorder/engine.h"
#include "recorder/ledger.h"
#include "recorder/native.h"
#include "recorder/phases.h"
#include "recorder/pool.h"
#include "recorder/sampler.h"
#include "recorder/stopwatch.h"
#include "recorder/watchdog.h"

#define LS_MEASURES_OF_PHASES (LS_MEASURES_PHASES | LS_MEASURES_TIMERS | LS_MEASURES_TIMERS_EXACTLY)

struct ls_recorder_options {
    enum ls_source source;
    uv_loop_t *loop;
    const char *runtime;
    const char *script, *service; /* May be NULL. */
    unsigned measures;            /* Those the source adds to what libuv's hooks measure. */
    bool watch_outside;           /* Time outside the loop can be a stall. */
    const struct ls_engine *engine;
    void *data;
    const struct ls_jobs *jobs; /* Names the jobs in native stacks; may be NULL. */
};

struct ls_recorder {
    struct ls_stopwatch stopwatch;
    bool starting; /* Until the source says so, every phase is booked as startup. */
    bool watch_outside;
    bool forked; /* This is a child's copy, which records nowhere until it is watched again. */
    uint32_t loop_phase; /* Where the loop is, startup or not. */
    uint64_t last_stall_id;
    uint64_t victims_of; /* A stall that ended at the latest poll, or 0. */
    struct ls_ledger ledger;
    struct ls_phases phases;

    const struct ls_engine *engine;
    void *data;
    struct ls_ring_writer stall_ring;
    struct ls_thread_handle thread;
    struct ls_pool_waits pool;
    struct ls_native native;
    struct ls_sampler sampler;
    pthread_t owner;
    bool watched;             /* It is in the watchdog's list. */
    struct ls_recorder *next; /* In that list. */
};

/* Hooks the libuv that made the loop, on first use, and starts a segment. Returns NULL, after
 * leaving a note if it can, when nothing can be recorded. */
struct ls_recorder *ls_recorder_open(const struct ls_recorder_options *options);

/* Has the watchdog watch the loop on the calling thread, from which point it may call the engine.
 * Cheap to repeat before each run of a loop that may move between threads or be forked. */
void ls_recorder_watch(struct ls_recorder *recorder);

/* Ends the series. A stall in progress is recorded as cut. Safe to repeat, and the loop may go on
 * running afterwards. */
void ls_recorder_finish(struct ls_recorder *recorder);

/* Finishes and frees. Touches no loop, so it may have been freed. */
void ls_recorder_close(struct ls_recorder *recorder);

/* Withdraws `measures`, and says why. Any thread. */
void ls_recorder_give_up(struct ls_recorder *recorder, unsigned measures, enum ls_gap gap);

void ls_recorder_end_startup(struct ls_recorder *recorder);

/* The rare parts of the functions below. */
void ls_recorder_end_stall(struct ls_recorder *recorder, enum ls_stall_state state);
void ls_recorder_cross(struct ls_recorder *recorder, unsigned phase, uint64_t now);

static inline uint64_t ls_recorder_now(struct ls_recorder *recorder) {
    return ls_stopwatch_now(&recorder->stopwatch);
}

/* Ends the current span and its stretch. */
static inline void ls_recorder_end_stretch(struct ls_recorder *recorder, uint64_t now,
                                           enum ls_stall_state state) {
    struct ls_ledger *ledger = &recorder->ledger;
    ls_ledger_end_span(ledger, now);
    uint64_t ns = ledger->since_ns - ledger->stretch_ns;
    if (LS_UNLIKELY(ns >= ledger->threshold_ns))
        ls_recorder_end_stall(recorder, state);
    else if (LS_LIKELY(ledger->phase < LS_PHASE_OUTSIDE))
        ls_ledger_measure(ledger, LS_METRIC_BUSY, ns);
}

static inline void ls_recorder_wait(struct ls_recorder *recorder, uint64_t now) {
    ls_recorder_end_stretch(recorder, now, LS_STALL_ENDED);
    ls_ledger_begin_wait(&recorder->ledger);
}

/* The loop is in `phase` from `now` on. */
static inline void ls_recorder_enter(struct ls_recorder *recorder, unsigned phase, uint64_t now) {
    struct ls_ledger *ledger = &recorder->ledger;
    recorder->loop_phase = phase;
    if (LS_UNLIKELY(recorder->starting || phase == LS_PHASE_OUTSIDE ||
                    ledger->phase == LS_PHASE_OUTSIDE)) {
        ls_recorder_cross(recorder, phase, now);
        return;
    }
    if (ledger->phase == LS_PHASE_WAIT) {
        ls_ledger_begin_stretch(ledger, now);
        ls_watchdog_rouse();
    } else {
        ls_ledger_end_span(ledger, now);
    }
    ls_ledger_begin_span(ledger, phase);
}

#endif
