#include "probe/ledger/timeline.h"

#include <errno.h>

#include "core/clock.h"
#include "probe/ledger/stall.h"

/* A wait this long is a program at rest, not a loader reading a file. */
#define REST_NS LS_SECOND

/* What a loop loads after this age is not its start. A busy consumer of a queue, say, never accepts
 * a connection, nor rests. */
#define LONGEST_BOOT_NS (30 * LS_SECOND)

bool ls_timeline_has_clients;

void ls_timeline_init(struct ls_timeline *timeline, const struct ls_runtime *runtime) {
    timeline->starting = true;
    timeline->loop_phase = LS_PHASE_OUTSIDE;
    timeline->runtime = *runtime;
}

/* Empty unless the samples are of `key`. */
static struct ls_sampled load_sampled(const struct ls_sampled *sampled, uint64_t key) {
    /* Pairs with the sampler, as it begins on a stretch or a job. */
    if (LS_ACQUIRE(sampled->key) != key)
        return (struct ls_sampled){0};
    struct ls_piece top = ls_piece_load(&sampled->top);
    return (struct ls_sampled){key, LS_MAX(LS_LOAD(sampled->ns), top.ns), top};
}

static void write_job(struct ls_ledger *ledger, struct ls_long_job *job) {
    struct ls_timeline *timeline = LS_CONTAINER_OF(ledger, struct ls_timeline, ledger);
    int saved_errno = errno;
    struct ls_stall so_far = {.start_ns = ledger->stretch_ns,
                              .duration_ns = ledger->since_ns - ledger->stretch_ns};
    ls_cpu_describe(&timeline->seen.cpu, &so_far);
    struct ls_sampled sampled = load_sampled(&timeline->seen.job, job->number);
    job->stall_id = ls_stall_id(ledger->segment, LS_STALL_BUSY, ledger->stretch_ns);
    job->sampled_ns = sampled.ns;
    job->top_ns = sampled.top.ns;
    job->top_queue = sampled.top.queue;
    job->suspended_ns = so_far.suspended_ns;
    job->queued_ns = so_far.queued_ns;
    ls_ring_write(&timeline->stall_ring, LS_RECORD_JOB, job, sizeof(*job));
    errno = saved_errno;
}

void ls_timeline_begin(struct ls_timeline *timeline, struct ls_segment *segment) {
    ls_ledger_init(&timeline->ledger, segment, write_job);
    ls_ring_writer_init(&timeline->stall_ring, segment, LS_RING_STALLS);
    timeline->seen = (struct ls_seen){0};
    timeline->long_wait = (struct ls_long_wait){0};
    ls_timeline_cross(timeline, timeline->loop_phase, ls_timeline_now(timeline));
}

void ls_timeline_give_up(struct ls_timeline *timeline, unsigned measures, enum ls_gap gap) {
    struct ls_status *status = &timeline->ledger.segment->status;
    __atomic_fetch_and(&status->measures, ~measures, __ATOMIC_RELAXED);
    __atomic_fetch_or(&status->gaps, 1U << gap, __ATOMIC_RELAXED);
}

/* The drain in progress included. */
static struct ls_counts counts_of(const struct ls_timeline *timeline) {
    struct ls_counts counts = ls_counts_load(&timeline->ledger.segment->activity.counts);
    if (timeline->runtime.count)
        timeline->runtime.count(timeline->runtime.data, &counts);
    return counts;
}

struct ls_moment ls_timeline_moment(const struct ls_timeline *timeline) {
    const struct ls_ledger *ledger = &timeline->ledger;
    uint64_t job = ls_ledger_job_number(ledger);
    return (struct ls_moment){
        .time_ns = ls_monotonic_ns(),
        .stretch_ns = LS_ACQUIRE(ledger->stretch_ns),
        .phase = LS_LOAD(ledger->phase),
        .queue = LS_LOAD(ledger->queue),
        .job = job,
        .step = job + counts_of(timeline).microtasks,
    };
}

struct ls_stall ls_timeline_describe(const struct ls_timeline *timeline, uint64_t start_ns,
                                     uint64_t now, enum ls_stall_state state) {
    const struct ls_seen *seen = &timeline->seen;
    struct ls_stall stall = {.state = state, .start_ns = start_ns, .duration_ns = now - start_ns};
    ls_stall_describe(&timeline->ledger, counts_of(timeline), &stall);
    ls_cpu_describe(&seen->cpu, &stall);
    stall.early = !LS_LOAD(timeline->has_rested) && !LS_LOAD(ls_timeline_has_clients) &&
                  start_ns - timeline->ledger.segment->identity.start_ns < LONGEST_BOOT_NS;
    struct ls_sampled sampled = load_sampled(&seen->stretch, start_ns);
    stall.job = sampled.top;
    stall.sampled_ns = sampled.ns;
    return stall;
}

/* Only the watchdog can tell a host's work from its waiting. Once it has found it waiting, it has
 * also ended any stall that came before. */
static bool is_watched_outside(const struct ls_timeline *timeline) {
    uint64_t stretch_ns = timeline->ledger.stretch_ns;
    return timeline->runtime.watch_outside && (!timeline->runtime.host_may_wait ||
                                               (LS_LOAD(timeline->seen.stretch.key) == stretch_ns &&
                                                LS_LOAD(timeline->seen.resting_ns) != stretch_ns));
}

static void resume_from_rest(struct ls_timeline *timeline) {
    uint64_t stretch_ns = timeline->ledger.stretch_ns;
    /* Pairs with host_is_waiting in sampler.c. */
    if (LS_ACQUIRE(timeline->seen.resting_ns) != stretch_ns ||
        timeline->seen.before_rest.start_ns != stretch_ns)
        return;
    struct ls_stall stall = timeline->seen.before_rest;
    stall.resumed = true;
    ls_ring_write(&timeline->stall_ring, LS_RECORD_STALL, &stall, sizeof(stall));
}

void ls_timeline_end_stall(struct ls_timeline *timeline, enum ls_stall_state state) {
    struct ls_ledger *ledger = &timeline->ledger;
    const struct ls_runtime *runtime = &timeline->runtime;
    if (ledger->phase == LS_PHASE_OUTSIDE && !is_watched_outside(timeline)) {
        if (state == LS_STALL_ENDED)
            resume_from_rest(timeline);
        return;
    }
    int saved_errno = errno;
    bool came_back =
        state == LS_STALL_ENDED && !(runtime->is_ending && runtime->is_ending(runtime->data));
    /* Outside the loop there is nothing to come back to, and an exit is the usual end. */
    state = came_back || ledger->phase == LS_PHASE_OUTSIDE ? LS_STALL_ENDED : LS_STALL_CUT;

    struct ls_stall stall =
        ls_timeline_describe(timeline, ledger->stretch_ns, ledger->since_ns, state);
    stall.resumed = came_back && ledger->phase == LS_PHASE_OUTSIDE;
    stall.timer_late_ns = timeline->timer_late_ns(timeline, state == LS_STALL_ENDED);
    ls_ring_write(&timeline->stall_ring, LS_RECORD_STALL, &stall, sizeof(stall));
    /* Pairs with the sampler, which holds samples back until their stretch proves a stall. */
    LS_RELEASE(timeline->last_stall_id, stall.id);
    timeline->victims_of = ledger->phase < LS_PHASE_OUTSIDE ? stall.id : 0;
    timeline->after_stall = true;
    ls_traffic_begin(&timeline->traffic, &timeline->stall_ring, &stall);
    ls_ledger_keep_spans(ledger);
    if (ledger->phase < LS_PHASE_OUTSIDE)
        ls_ledger_measure(ledger, LS_METRIC_BUSY, stall.duration_ns - stall.suspended_ns);
    errno = saved_errno;
}

void ls_timeline_cross(struct ls_timeline *timeline, unsigned phase, uint64_t now) {
    struct ls_ledger *ledger = &timeline->ledger;
    if (ledger->phase == LS_PHASE_WAIT && ls_minus(now, ledger->since_ns) > REST_NS)
        timeline->starting = false;
    if (timeline->starting)
        phase = LS_PHASE_STARTUP;
    if (phase == ledger->phase)
        return;
    if (ledger->phase != LS_PHASE_WAIT)
        ls_timeline_end_stretch(timeline, now, LS_STALL_ENDED);
    ls_ledger_begin_stretch(ledger, now);
    ls_ledger_begin_span(ledger, phase);
    ls_alarm_ring_if_parked();
}

void ls_timeline_end_startup(struct ls_timeline *timeline) {
    if (!timeline->starting)
        return;
    unsigned queue = timeline->ledger.queue;
    timeline->starting = false;
    ls_timeline_cross(timeline, timeline->loop_phase, ls_timeline_now(timeline));
    ls_ledger_set_queue(&timeline->ledger, queue);
}

void ls_timeline_was_left(struct ls_timeline *timeline) {
    struct ls_ledger *ledger = &timeline->ledger;
    if (ledger->phase >= LS_PHASE_OUTSIDE)
        return;
    uint64_t now = ls_timeline_now(timeline);
    ls_ledger_end_span(ledger, ledger->since_ns);
    ls_ledger_begin_span(ledger, LS_PHASE_OUTSIDE);
    /* The watchdog may have written the stretch as an open stall, which this must replace. */
    struct ls_runtime before = timeline->runtime;
    LS_STORE(timeline->runtime.host_may_wait, false);
    LS_STORE(timeline->runtime.watch_outside, true);
    ls_timeline_end_stretch(timeline, now, LS_STALL_CUT);
    LS_STORE(timeline->runtime.host_may_wait, before.host_may_wait);
    LS_STORE(timeline->runtime.watch_outside, before.watch_outside && !before.host_may_wait);
    ls_ledger_begin_stretch(ledger, now);
    ls_ledger_begin_span(ledger, timeline->loop_phase = LS_PHASE_OUTSIDE);
}

static uint64_t end_callback(struct ls_timeline *timeline) {
    struct ls_counts counts = counts_of(timeline);
    return ls_timeline_end_callback(timeline, counts.ticks, counts.microtasks);
}

uint64_t ls_timeline_finish(struct ls_timeline *timeline) {
    struct ls_ledger *ledger = &timeline->ledger;
    if (ledger->phase == LS_PHASE_WAIT) {
        ls_ledger_advance(ledger, ls_timeline_now(timeline));
    } else {
        uint64_t now =
            ledger->queue == LS_QUEUE_CALLBACK ? ls_timeline_now(timeline) : end_callback(timeline);
        ls_timeline_end_stretch(timeline, now, LS_STALL_CUT);
        ls_ledger_begin_wait(ledger);
    }
    ls_traffic_end(&timeline->traffic, &timeline->stall_ring);
    if (ledger->flush_at != UINT64_MAX)
        ls_ledger_flush_spans(ledger);
    return ledger->since_ns;
}

void ls_timeline_woke(struct ls_timeline *timeline, uint64_t now, int timeout_ms) {
    const struct ls_ledger *ledger = &timeline->ledger;
    uint64_t waited_ns = now - ledger->since_ns;
    if (waited_ns >= REST_NS)
        LS_STORE(timeline->has_rested, true);
    /* The kernel may add up to 0.5% to a timeout, to group wake-ups. */
    uint64_t late_ns =
        timeout_ms < 0 ? 0 : ls_minus(waited_ns, (uint64_t)timeout_ms * (LS_MS + LS_MS / 200));
    bool overslept = late_ns && late_ns >= ledger->threshold_ns;
    ls_long_wait_note(&timeline->long_wait, LS_LOAD(timeline->seen.cpu.seen_ns), now, waited_ns,
                      overslept);
    if (!overslept)
        return;
    struct ls_stall stall = ls_stall_of_hold(ledger->segment, now, late_ns);
    stall.timer_late_ns = late_ns;
    ls_ring_write(&timeline->stall_ring, LS_RECORD_STALL, &stall, sizeof(stall));
}

void ls_timeline_yield_to_host(struct ls_timeline *timeline, bool has_work) {
    struct ls_ledger *ledger = &timeline->ledger;
    LS_STORE(timeline->runtime.host_may_wait, true);
    /* A run that finds nothing to do enters no phase, so the stretch from before it goes on. */
    if (has_work != timeline->runtime.watch_outside && ledger->phase == LS_PHASE_OUTSIDE) {
        uint64_t now = ls_timeline_now(timeline);
        ls_timeline_end_stretch(timeline, now, LS_STALL_ENDED);
        ls_ledger_begin_stretch(ledger, now);
        ls_ledger_begin_span(ledger, LS_PHASE_OUTSIDE);
        ls_alarm_ring_if_parked();
    }
    LS_STORE(timeline->runtime.watch_outside, has_work);
}

void ls_timeline_before_poll(struct ls_timeline *timeline) {
    if (ls_traffic_is_counting(&timeline->traffic))
        ls_traffic_before_poll(&timeline->traffic, &timeline->stall_ring);
}

void ls_timeline_victims(struct ls_timeline *timeline, uint64_t events) {
    struct ls_victims victims = {.stall_id = timeline->victims_of, .io_events = events};
    timeline->victims_of = 0;
    if (events && victims.stall_id)
        ls_ring_write(&timeline->stall_ring, LS_RECORD_VICTIMS, &victims, sizeof(victims));
    if (events)
        ls_traffic_found_io(&timeline->traffic);
    else
        ls_traffic_end(&timeline->traffic, &timeline->stall_ring);
    timeline->after_stall = ls_traffic_is_counting(&timeline->traffic);
}

void ls_timeline_child_died(struct ls_timeline *timeline, uint32_t pid, uint32_t signal) {
    struct ls_death death = {ls_monotonic_ns(), pid, signal};
    ls_ring_write(&timeline->stall_ring, LS_RECORD_DEATH, &death, sizeof(death));
}

unsigned ls_timeline_begin_gc(struct ls_timeline *timeline) {
    unsigned queue = timeline->ledger.queue;
    if (timeline->ledger.phase != LS_PHASE_WAIT)
        ls_timeline_switch_queue(timeline, LS_QUEUE_GC);
    return queue;
}

uint64_t ls_timeline_end_gc(struct ls_timeline *timeline, unsigned queue) {
    struct ls_ledger *ledger = &timeline->ledger;
    if (ledger->queue != LS_QUEUE_GC)
        return 0;
    uint64_t began_ns = ledger->since_ns;
    ls_timeline_switch_queue(timeline, queue);
    ls_ledger_note_gc(ledger, ledger->since_ns - began_ns);
    return ledger->since_ns - began_ns;
}

unsigned ls_timeline_begin_sleep(struct ls_timeline *timeline) {
    unsigned queue = timeline->ledger.queue;
    if (timeline->ledger.phase != LS_PHASE_WAIT) {
        ls_timeline_wait(timeline, end_callback(timeline));
        ls_timeline_victims(timeline, 0);
    }
    return queue;
}

void ls_timeline_end_sleep(struct ls_timeline *timeline, unsigned queue) {
    if (timeline->ledger.phase != LS_PHASE_WAIT)
        return;
    ls_timeline_enter(timeline, timeline->loop_phase, ls_timeline_now(timeline));
    ls_ledger_set_queue(&timeline->ledger, queue);
}
