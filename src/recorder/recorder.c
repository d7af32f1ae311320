#include "recorder/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/duration.h"
#include "core/spool.h"
#include "recorder/libuv.h"
#include "recorder/peek.h"
#include "recorder/process.h"
#include "recorder/segment-file.h"
#include "recorder/stall.h"

/* A wait this long is a program at rest, not a loader reading a file. */
#define STARTUP_LONGEST_WAIT_NS LS_SECOND

static pthread_once_t once = PTHREAD_ONCE_INIT;

/* What all of this process's loops have in common. */
static struct ls_identity common;
static char service_by_default[sizeof(common.service)];

static void copy_text(char *into, size_t size, const char *text) {
    if (text && *text)
        snprintf(into, size, "%s", text);
}

static void set_up_process(void) {
    const char *threshold = getenv(LS_ENV_THRESHOLD), *trace = getenv(LS_ENV_TRACE);
    const char *sample_hz = getenv(LS_ENV_SAMPLE_HZ);
    if (!threshold || ls_duration_parse(threshold, &common.threshold_ns, NULL) < 0)
        common.threshold_ns = LS_THRESHOLD_DEFAULT_NS;
    common.threshold_ns = LS_MAX(common.threshold_ns, LS_THRESHOLD_LEAST_NS);
    common.traced = trace && strcmp(trace, "1") == 0;
    unsigned long hz = sample_hz ? strtoul(sample_hz, NULL, 10) : 0;
    common.sample_hz = (uint32_t)LS_MIN(hz, LS_SAMPLE_HZ_MOST);
    if (readlink("/proc/self/exe", common.program, sizeof(common.program) - 1) < 0)
        copy_text(common.program, sizeof(common.program), "unknown");
    copy_text(service_by_default, sizeof(service_by_default), getenv("OTEL_SERVICE_NAME"));
    copy_text(common.service, sizeof(common.service), getenv(LS_ENV_SERVICE));
    ls_process_mark();
    ls_stopwatch_setup();
    ls_ledger_setup();
}

static void identify(struct ls_identity *identity, const struct ls_recorder_options *options) {
    *identity = common;
    identity->source = options->source;
    copy_text(identity->runtime, sizeof(identity->runtime), options->runtime);
    copy_text(identity->script, sizeof(identity->script), options->script);
    /* Each overrides the one before. */
    copy_text(identity->service, sizeof(identity->service), service_by_default);
    copy_text(identity->service, sizeof(identity->service), options->service);
    copy_text(identity->service, sizeof(identity->service), common.service);
}

/* Gives the recorder a new segment, for this thread from now on. */
static bool begin_series(struct ls_recorder *recorder, struct ls_identity identity) {
    identity.pid = (uint32_t)getpid();
    identity.parent_pid = (uint32_t)getppid();
    identity.tid = (uint32_t)gettid();
    identity.thread = identity.tid == identity.pid ? LS_THREAD_MAIN : LS_THREAD_WORKER;
    identity.start_ns = ls_monotonic_ns();
    identity.start_wall_ns = ls_wall_ns();
    struct ls_segment *segment = ls_segment_create(&identity);
    if (!segment) {
        char reason[160], cause[96];
        snprintf(reason, sizeof(reason), "it could not create a file in the spool: %s",
                 strerror_r(errno, cause, sizeof(cause)));
        ls_segment_leave_note(reason);
        return false;
    }
    ls_ledger_init(&recorder->ledger, segment);
    ls_ring_writer_init(&recorder->stall_ring, segment, LS_RING_STALLS);
    ls_sampler_init(&recorder->sampler, segment);
    return true;
}

static void set_measures(struct ls_recorder *recorder, const struct ls_recorder_options *options) {
    struct ls_status *status = &recorder->ledger.segment->status;
    unsigned measures = options->measures | LS_MEASURES_PHASES | LS_MEASURES_TIMERS |
                        LS_MEASURES_THREADPOOL | LS_MEASURES_STACKS;
    /* libloopscope knows when its own timers are due. */
    if (!ls_libuv.has_phases)
        measures &=
            options->source == LS_SOURCE_LOOPSCOPE ? ~LS_MEASURES_PHASES : ~LS_MEASURES_OF_PHASES;
    if (ls_libuv.limitation || !ls_process_wants(LS_PART_POOL))
        measures &= ~LS_MEASURES_THREADPOOL;
    if (!ls_process_wants(LS_PART_STACKS))
        measures &= ~LS_MEASURES_STACKS;
    status->measures = measures;
    status->gaps = ls_process_without();
    copy_text(status->note, sizeof(status->note), ls_libuv.limitation);
    if (!ls_peek_works())
        ls_recorder_give_up(recorder, LS_MEASURES_THREADPOOL, LS_GAP_NO_READS);
}

static struct ls_recorder *create(const struct ls_recorder_options *options) {
    pthread_once(&once, set_up_process);
    struct ls_object libuv;
    const char *obstacle =
        ls_libuv_of(options->loop, &libuv) ? ls_libuv_bind(&libuv) : "its libuv could not be found";
    if (obstacle) {
        ls_segment_leave_note(obstacle);
        return NULL;
    }

    struct ls_identity identity;
    identify(&identity, options);
    struct ls_recorder *recorder = calloc(1, sizeof(*recorder));
    if (!recorder || !begin_series(recorder, identity)) {
        free(recorder);
        return NULL;
    }

    recorder->starting = true;
    recorder->watch_outside = options->watch_outside;
    recorder->loop_phase = LS_PHASE_OUTSIDE;
    recorder->engine = options->engine;
    recorder->data = options->data;
    recorder->native.jobs = options->jobs;
    set_measures(recorder, options);
    ls_phases_init(&recorder->phases, options->loop, options->source);
    ls_pool_add(recorder);
    return recorder;
}

/* The files are opened and closed with calls at which a thread could be cancelled. */
struct ls_recorder *ls_recorder_open(const struct ls_recorder_options *options) {
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct ls_recorder *recorder = ls_process_is_clone() ? NULL : create(options);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return recorder;
}

/* A forked child that goes on to run the loop gets a series of its own. */
static bool renew(struct ls_recorder *recorder) {
    struct ls_segment *inherited = recorder->ledger.segment;
    recorder->forked = false;
    recorder->native.request = (struct ls_stack_request){0};
    recorder->pool = (struct ls_pool_waits){0};
    if (!begin_series(recorder, inherited->identity))
        return false;
    struct ls_status *status = &recorder->ledger.segment->status;
    status->measures = inherited->status.measures;
    status->gaps = inherited->status.gaps;
    memcpy(status->note, inherited->status.note, sizeof(status->note));
    ls_segment_unmap(inherited);
    ls_recorder_cross(recorder, recorder->loop_phase, ls_recorder_now(recorder));
    ls_pool_add(recorder);
    return true;
}

void ls_recorder_watch(struct ls_recorder *recorder) {
    if ((recorder->watched && pthread_equal(recorder->owner, pthread_self())) ||
        recorder->ledger.segment->status.end_ns)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (!recorder->forked || renew(recorder)) {
        ls_watchdog_remove(recorder);
        ls_watchdog_add(recorder);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

void ls_recorder_give_up(struct ls_recorder *recorder, unsigned measures, enum ls_gap gap) {
    struct ls_status *status = &recorder->ledger.segment->status;
    __atomic_fetch_and(&status->measures, ~measures, __ATOMIC_RELAXED);
    __atomic_fetch_or(&status->gaps, 1U << gap, __ATOMIC_RELAXED);
}

void ls_recorder_end_stall(struct ls_recorder *recorder, enum ls_stall_state state) {
    struct ls_ledger *ledger = &recorder->ledger;
    if (ledger->phase == LS_PHASE_OUTSIDE && !recorder->watch_outside)
        return;
    int saved_errno = errno;
    /* Outside the loop there is nothing to come back to, and an exit is the usual end. */
    if (ledger->phase == LS_PHASE_OUTSIDE)
        state = LS_STALL_ENDED;
    else if (state == LS_STALL_ENDED && recorder->engine->is_ending &&
             recorder->engine->is_ending(recorder))
        state = LS_STALL_CUT;

    struct ls_stall stall;
    ls_stall_describe(recorder, ledger->stretch_ns, ledger->since_ns, state, &stall);
    stall.timer_late_ns = ls_phases_timer_late_ns(recorder, state == LS_STALL_ENDED);
    ls_ring_write(&recorder->stall_ring, LS_RECORD_STALL, &stall, sizeof(stall));
    /* Pairs with the sampler, which holds samples back until their stretch proves a stall. */
    LS_RELEASE(recorder->last_stall_id, stall.id);
    recorder->victims_of = ledger->phase < LS_PHASE_OUTSIDE ? stall.id : 0;
    ls_ledger_keep_spans(ledger);
    if (ledger->phase < LS_PHASE_OUTSIDE)
        ls_ledger_measure(ledger, LS_METRIC_BUSY, stall.duration_ns - stall.suspended_ns);
    errno = saved_errno;
}

void ls_recorder_cross(struct ls_recorder *recorder, unsigned phase, uint64_t now) {
    struct ls_ledger *ledger = &recorder->ledger;
    if (ledger->phase == LS_PHASE_WAIT && ls_minus(now, ledger->since_ns) > STARTUP_LONGEST_WAIT_NS)
        recorder->starting = false;
    if (recorder->starting)
        phase = LS_PHASE_STARTUP;
    if (phase == ledger->phase)
        return;
    if (ledger->phase != LS_PHASE_WAIT)
        ls_recorder_end_stretch(recorder, now, LS_STALL_ENDED);
    ls_ledger_begin_stretch(ledger, now);
    ls_ledger_begin_span(ledger, phase);
    ls_watchdog_rouse();
}

void ls_recorder_end_startup(struct ls_recorder *recorder) {
    if (!recorder->starting)
        return;
    unsigned queue = recorder->ledger.queue;
    recorder->starting = false;
    ls_recorder_cross(recorder, recorder->loop_phase, ls_recorder_now(recorder));
    ls_ledger_set_queue(&recorder->ledger, queue);
}

void ls_recorder_finish(struct ls_recorder *recorder) {
    struct ls_ledger *ledger = &recorder->ledger;
    struct ls_status *status = &ledger->segment->status;
    if (status->end_ns)
        return;
    int saved_errno = errno;
    uint64_t now = ls_recorder_now(recorder);
    if (ledger->phase == LS_PHASE_WAIT) {
        ls_ledger_advance(ledger, now);
    } else {
        struct ls_counts counts = ls_stall_counts(recorder);
        if (ledger->queue != LS_QUEUE_CALLBACK)
            ls_ledger_end_callback(ledger, now, counts.ticks, counts.microtasks);
        ls_recorder_end_stretch(recorder, now, LS_STALL_CUT);
        ls_ledger_begin_wait(ledger);
    }
    if (ledger->flush_at != UINT64_MAX)
        ls_ledger_flush_spans(ledger);

    ls_watchdog_remove(recorder);
    ls_pool_remove(recorder);
    /* Pairs with the collector, which takes its last reading once it sees this. */
    LS_RELEASE(status->end_ns, ledger->since_ns);
    errno = saved_errno;
}

void ls_recorder_close(struct ls_recorder *recorder) {
    if (ls_process_is_clone())
        return;
    int saved_errno = errno;
    ls_recorder_finish(recorder);
    ls_phases_close(recorder);
    ls_ring_writer_close(&recorder->stall_ring);
    ls_ring_writer_close(&recorder->ledger.span_ring);
    ls_ring_writer_close(&recorder->sampler.ring.writer);
    ls_segment_unmap(recorder->ledger.segment);
    free(recorder);
    errno = saved_errno;
}
