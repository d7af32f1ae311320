#include "probe/recorder/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "probe/host/peek.h"
#include "probe/host/process.h"
#include "probe/recorder/identity.h"
#include "probe/sampler/native.h"
#include "probe/sampler/watchdog.h"
#include "probe/spool/segment-file.h"
#include "probe/uv/bind.h"
#include "probe/uv/pool.h"

/* How often a loop at work is checked for a deleted file. It doubles with each return, up to a
 * limit, in case a collector is what deletes it. */
#define FILE_CHECK_NS LS_SECOND
enum { MOST_DOUBLINGS = 8 };

struct ls_recorder {
    struct ls_phases phases;
    struct ls_segment *segment;
    size_t segment_size;
    struct ls_watch watch;
    pthread_t owner;
    bool is_watched;
    uint64_t file_check_ns;
    unsigned returns;
    struct ls_pool_waits pool;
    struct ls_native native;
    struct ls_sampler sampler;
};

#define RECORDER_OF(member) LS_CONTAINER_OF(member, struct ls_recorder, member)

struct ls_phases *ls_recorder_phases(struct ls_recorder *recorder) {
    return &recorder->phases;
}

struct ls_timeline *ls_recorder_timeline(struct ls_recorder *recorder) {
    return &recorder->phases.timeline;
}

struct ls_sampler *ls_recorder_sampler(struct ls_recorder *recorder) {
    return &recorder->sampler;
}

static void put_file_back(struct ls_watch *watch) {
    struct ls_recorder *recorder = RECORDER_OF(watch);
    const struct ls_timeline *timeline = &recorder->phases.timeline;
    const struct ls_ring_writer *const writers[LS_RING_COUNT] = {
        &timeline->stall_ring, &timeline->ledger.span_ring, &recorder->sampler.ring.writer};
    recorder->returns += ls_segment_put_back(recorder->segment, recorder->segment_size, writers);
}

static void return_to_spool(struct ls_phases *phases) {
    LS_STORE(phases->renew, NULL);
    if (RECORDER_OF(phases)->is_watched)
        ls_watchdog_exclude(put_file_back, &RECORDER_OF(phases)->watch);
}

/* Only the loop's own thread can copy what it writes. */
static void check_file(struct ls_recorder *recorder, uint64_t now) {
    if (now < recorder->file_check_ns)
        return;
    if (recorder->file_check_ns && ls_segment_is_missing(recorder->segment) &&
        !ls_watchdog_is_confined(&recorder->watch))
        LS_STORE(recorder->phases.renew, return_to_spool);
    recorder->file_check_ns = now + (FILE_CHECK_NS << LS_MIN(recorder->returns, MOST_DOUBLINGS));
}

static uint64_t look(struct ls_watch *watch, uint64_t now, bool *active) {
    check_file(RECORDER_OF(watch), now);
    uint64_t next_ns = ls_sampler_step(&RECORDER_OF(watch)->sampler, now, active);
    *active |= ls_pool_step(&RECORDER_OF(watch)->pool, now);
    return next_ns;
}

static void settle(struct ls_watch *watch) {
    ls_sampler_stop(&RECORDER_OF(watch)->sampler);
    ls_pool_settle(&RECORDER_OF(watch)->pool);
    RECORDER_OF(watch)->is_watched = false;
}

static void finish(struct ls_watch *watch) {
    ls_phases_look_back(NULL, LS_CALLER_STACK);
    ls_recorder_finish(RECORDER_OF(watch));
}

static void abandon(struct ls_watch *watch) {
    struct ls_timeline *timeline = &RECORDER_OF(watch)->phases.timeline;
    ls_sampler_stop(&RECORDER_OF(watch)->sampler);
    ls_cpu_baseline(&timeline->seen.cpu, 0, (struct ls_thread_times){0});
    ls_timeline_give_up(timeline, 0, LS_GAP_THREAD_LEFT);
}

static void watch_again(struct ls_phases *phases) {
    ls_recorder_watch(RECORDER_OF(phases));
}

static void disown(struct ls_watch *watch) {
    struct ls_recorder *recorder = RECORDER_OF(watch);
    ls_segment_disown(recorder->segment, recorder->segment_size);
    recorder->phases.renew = watch_again;
    recorder->is_watched = false;
}

/* Gives the recorder a new segment, for this thread from now on. */
static bool begin_series(struct ls_recorder *recorder, struct ls_identity identity,
                         const struct ls_status *status, const struct ls_engine *engine,
                         void *engine_data) {
    ls_identity_stamp(&identity);
    struct ls_segment *segment = ls_segment_create(&identity);
    if (!segment) {
        char reason[160], cause[96];
        snprintf(reason, sizeof(reason), "it could not create a file in the spool: %s",
                 strerror_r(errno, cause, sizeof(cause)));
        ls_segment_leave_note(reason);
        return false;
    }
    struct ls_timeline *timeline = &recorder->phases.timeline;
    segment->status.measures = status->measures;
    segment->status.gaps = status->gaps;
    memcpy(segment->status.note, status->note, sizeof(status->note));
    recorder->segment = segment;
    recorder->segment_size = ls_segment_size(identity.traced);
    ls_timeline_begin(timeline, segment);
    ls_sampler_init(&recorder->sampler, timeline, &recorder->watch.thread, engine, engine_data);
    ls_pool_add(&recorder->pool, &recorder->phases, &recorder->sampler.ring);
    return true;
}

static struct ls_status first_status(const struct ls_recorder_options *options) {
    struct ls_status status = {.measures = options->measures | LS_MEASURES_PHASES |
                                           LS_MEASURES_TIMERS | LS_MEASURES_THREADPOOL |
                                           LS_MEASURES_STACKS,
                               .gaps = ls_process_without() | !ls_peek_works() << LS_GAP_NO_READS};
    /* libloopscope knows when its own timers are due. */
    if (!ls_libuv.has_phases)
        status.measures &=
            options->source == LS_SOURCE_LOOPSCOPE ? ~LS_MEASURES_PHASES : ~LS_MEASURES_OF_PHASES;
    if (ls_libuv.limitation || status.gaps & (1 << LS_PART_POOL | 1 << LS_GAP_NO_READS))
        status.measures &= ~LS_MEASURES_THREADPOOL;
    if (!ls_process_wants(LS_PART_STACKS))
        status.measures &= ~LS_MEASURES_STACKS;
    if (ls_process_profiles())
        status.measures |= LS_MEASURES_HOT;
    if (ls_libuv.limitation)
        snprintf(status.note, sizeof(status.note), "%s", ls_libuv.limitation);
    return status;
}

static void set_up_process(void) {
    ls_process_mark();
    ls_stopwatch_setup();
    ls_ledger_setup();
}

static struct ls_recorder *create(const struct ls_recorder_options *options) {
    static const struct ls_watch_calls calls = {look, settle, abandon, finish, disown};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_process);
    struct ls_object libuv;
    const char *obstacle =
        ls_libuv_of(options->loop, &libuv) ? ls_libuv_bind(&libuv) : "its libuv could not be found";
    struct ls_recorder *recorder = obstacle ? NULL : calloc(1, sizeof(*recorder));
    if (!recorder) {
        ls_segment_leave_note(obstacle ? obstacle : "it is out of memory");
        return NULL;
    }
    ls_timeline_init(&recorder->phases.timeline, &options->runtime);
    ls_phases_init(&recorder->phases, options->loop, options->source);
    recorder->watch.calls = &calls;
    recorder->native = (struct ls_native){.sampler = &recorder->sampler, .jobs = options->jobs};
    struct ls_status status = first_status(options);
    if (begin_series(
            recorder,
            ls_identity_make(options->source, options->version, options->script, options->service),
            &status, options->engine ? options->engine : &ls_native_engine,
            options->engine ? options->engine_data : &recorder->native))
        return recorder;
    free(recorder);
    return NULL;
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
    struct ls_segment *inherited = recorder->segment;
    size_t size = recorder->segment_size;
    recorder->phases.renew = NULL;
    if (!begin_series(recorder, inherited->identity, &inherited->status, recorder->sampler.engine,
                      recorder->sampler.data))
        return false;
    ls_segment_unmap(inherited, size);
    return true;
}

static void start_watching(struct ls_recorder *recorder) {
    struct ls_timeline *timeline = &recorder->phases.timeline;
    struct ls_thread_handle *thread = &recorder->watch.thread;
    ls_watchdog_remove(&recorder->watch);
    ls_thread_identify(thread);
    ls_signal_prepare_thread(thread, true);
    timeline->seen.cpu.clock = thread->cpu_clock;
    ls_cpu_baseline(&timeline->seen.cpu, ls_monotonic_ns(), ls_thread_times(thread));
    recorder->owner = pthread_self();
    recorder->is_watched = true;
    if (ls_watchdog_add(&recorder->watch))
        return;
    ls_cpu_baseline(&timeline->seen.cpu, 0, (struct ls_thread_times){0});
    if (ls_process_wants(LS_PART_THREAD))
        ls_timeline_give_up(timeline, LS_MEASURES_STACKS | LS_MEASURES_HOT | LS_MEASURES_REQUESTS,
                            LS_GAP_NO_THREAD);
}

void ls_recorder_watch(struct ls_recorder *recorder) {
    if ((recorder->is_watched && pthread_equal(recorder->owner, pthread_self())) ||
        recorder->segment->status.end_ns)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (LS_LOAD(recorder->phases.renew) != watch_again || renew(recorder))
        start_watching(recorder);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

int ls_recorder_run(struct ls_recorder *recorder, __typeof__(uv_run) *run, uv_loop_t *loop,
                    uv_run_mode mode) {
    if (!recorder || ls_phases_are_followed() || ls_process_is_clone())
        return ls_phases_run(NULL, run, loop, mode);
    ls_recorder_watch(recorder);
    return ls_phases_run(&recorder->phases, run, loop, mode);
}

void ls_recorder_finish(struct ls_recorder *recorder) {
    struct ls_status *status = &recorder->segment->status;
    int saved_errno = errno;
    uint64_t end_ns = LS_LOAD(status->end_ns);
    end_ns = end_ns ? end_ns : ls_timeline_finish(&recorder->phases.timeline);
    ls_watchdog_remove(&recorder->watch);
    ls_pool_remove(&recorder->pool);
    /* Pairs with the collector, which takes its last reading once it sees this. */
    LS_RELEASE(status->end_ns, end_ns);
    errno = saved_errno;
}

void ls_recorder_abandon(struct ls_recorder *recorder) {
    struct ls_status *status = &recorder->segment->status;
    ls_watchdog_remove(&recorder->watch);
    __atomic_fetch_or(&status->measures, LS_MEASURES_DETACHED, __ATOMIC_RELAXED);
    LS_RELEASE(status->end_ns, ls_monotonic_ns());
}

void ls_recorder_close(struct ls_recorder *recorder) {
    if (ls_process_is_clone())
        return;
    int saved_errno = errno;
    ls_recorder_finish(recorder);
    ls_phases_close(&recorder->phases);
    ls_ring_writer_close(&recorder->phases.timeline.stall_ring);
    ls_ring_writer_close(&recorder->phases.timeline.ledger.span_ring);
    ls_ring_writer_close(&recorder->sampler.ring.writer);
    ls_segment_unmap(recorder->segment, recorder->segment_size);
    free(recorder);
    errno = saved_errno;
}
