#include "probe/sampler/sampler.h"

#include "core/clock.h"
#include "probe/host/process.h"
#include "probe/ledger/stall.h"
#include "probe/sampler/call-target.h"

/* Fractions of the threshold. A stretch that ends within the first is never sampled, so ordinary
 * iterations cost nothing; and the second gives a stall that just reaches it about eight samples.
 */
#define PATIENCE_PARTS 4
#define PERIOD_PARTS 10
/* A long stall is sampled at this fraction of its age, so its samples grow only as its logarithm.
 */
#define AGE_PARTS 50
/* If the process is killed, the stall's length is that of its last open record: at most this
 * fraction short. */
#define PUBLISH_AGE_PARTS 8
#define LONGEST_PERIOD_NS (200 * LS_MS)
#define SHORTEST_PERIOD_NS (500 * LS_US)
#define REVISIT_NS (50 * LS_US)
/* Samples are this many times their cost apart, so they take 0.5% of a stall. */
#define COST_FACTOR 200
/* Each hold in a wait takes a record. This fraction of the threshold keeps them to a few a second
 * on a crowded host, and is far under a CPU limit's period of 100 ms. */
#define HOLD_PARTS 5

void ls_sampler_init(struct ls_sampler *sampler, struct ls_timeline *timeline,
                     const struct ls_thread_handle *thread, const struct ls_engine *engine,
                     void *data) {
    *sampler =
        (struct ls_sampler){.timeline = timeline, .thread = thread, .engine = engine, .data = data};
    sampler->rhythm.hz = timeline->ledger.segment->identity.sample_hz;
    ls_sample_ring_init(&sampler->ring, timeline->ledger.segment);
}

bool ls_sampler_request(struct ls_sampler *sampler, struct ls_stack_request *request,
                        void (*observe)(void *), void *data) {
    enum ls_gap gap = ls_signal_request_stack(sampler->thread, request, observe, data);
    if (gap != LS_GAP_NONE)
        ls_timeline_give_up(sampler->timeline, 0, gap);
    return gap == LS_GAP_NONE;
}

static uint64_t stall_id(const struct ls_sampler *sampler) {
    return ls_stall_id(sampler->timeline->ledger.segment, LS_STALL_BUSY, sampler->stretch_ns);
}

static void write_sample(struct ls_sampler *sampler, struct ls_sample sample) {
    struct ls_ring_writer *ring = &sampler->ring.writer;
    ls_served_collect(&sampler->served, ring);
    sample.request = ls_served_write(&sampler->served, ring, sample.request, sample.stall_id);
    ls_ring_write(ring, LS_RECORD_SAMPLE, &sample, sizeof(sample));
}

/* At the default rate, a stall's own samples stand for its time. */
static void write_held_busy(struct ls_sampler *sampler, bool stalled) {
    struct ls_held *held = &sampler->held_busy;
    for (size_t i = 0; i < held->count && (!stalled || sampler->rhythm.hz); i++) {
        held->samples[i].stalled = stalled;
        write_sample(sampler, held->samples[i]);
    }
    held->count = 0;
}

/* The stretch is a stall. */
static void write_held(struct ls_sampler *sampler) {
    for (size_t i = 0; i < sampler->held.count; i++)
        write_sample(sampler, sampler->held.samples[i]);
    sampler->held.count = 0;
    write_held_busy(sampler, true);
}

static void hold(struct ls_sampler *sampler, const struct ls_sample *sample) {
    struct ls_held *held = &sampler->held;
    if (held->count == LS_COUNTOF(held->samples) && sampler->published_ns)
        write_held(sampler);
    if (held->count < LS_COUNTOF(held->samples))
        held->samples[held->count++] = *sample;
}

static void hold_busy(struct ls_sampler *sampler, const struct ls_sample *sample) {
    struct ls_held *held = &sampler->held_busy;
    if (held->count == LS_COUNTOF(held->samples))
        write_held_busy(sampler, sampler->published_ns);
    held->samples[held->count++] = *sample;
}

static void restart(struct ls_sampled *sampled, uint64_t key) {
    LS_STORE(sampled->ns, 0);
    LS_STORE(sampled->top.ns, 0);
    /* Pairs with load_sampled in timeline.c. */
    LS_RELEASE(sampled->key, key);
}

static void add_sampled(struct ls_sampled *sampled, uint64_t ns, const struct ls_piece *step) {
    LS_ADD(sampled->ns, ns);
    if (step->ns <= sampled->top.ns)
        return;
    LS_STORE(sampled->top.ns, step->ns);
    LS_STORE(sampled->top.phase, step->phase);
    LS_STORE(sampled->top.queue, step->queue);
}

static void weigh(struct ls_sampler *sampler, const struct ls_moment *moment, uint64_t ns) {
    struct ls_seen *seen = &sampler->timeline->seen;
    struct ls_piece *step = &sampler->this_step;
    if (seen->job.key != moment->job) {
        restart(&seen->job, moment->job);
        step->ns = 0;
    }
    if (moment->queue == LS_QUEUE_GC) {
        /* A pause belongs to no step. */
    } else if (moment->step == sampler->step && moment->queue == step->queue && step->ns) {
        step->ns += ns;
    } else {
        /* A step that only one sample saw may have been short, so the first counts for little. Nor
         * does it show what ran in a long gap before it, as while a fork held the watchdog too. */
        *step =
            (struct ls_piece){LS_MIN(ns, sampler->period_ns) / 2 + 1, moment->phase, moment->queue};
        sampler->step = moment->step;
        ns = LS_MIN(ns, 2 * sampler->period_ns);
    }
    add_sampled(&seen->stretch, ns, step);
    add_sampled(&seen->job, ns, step);
}

/* After 50 ms under a CPU limit, the next sample would stand for all of that, whatever it caught.
 * The kernel's count of such a wait can come a look late, and may be the freeze again. So what one
 * sample cannot give up is left for the next, and each keeps a little. */
static uint64_t own_weight_ns(struct ls_sampler *sampler, uint64_t ns, uint64_t frozen_ns) {
    sampler->queued_covered_ns += frozen_ns;
    uint64_t owed_ns =
        ls_minus(sampler->timeline->seen.cpu.totals.all_queued_ns, sampler->queued_covered_ns);
    uint64_t taken_ns = LS_MIN(owed_ns, ls_minus(ns, sampler->period_ns / 4 + 1));
    sampler->queued_covered_ns += taken_ns;
    return ns - taken_ns;
}

void ls_sampler_submit(struct ls_sampler *sampler, const struct ls_observation *observation) {
    const struct ls_moment *moment = &observation->moment;
    if (moment->phase == LS_PHASE_WAIT)
        return;
    bool native = observation->has_addresses || observation->snapshot != LS_NO_RECORD;
    struct ls_sample sample = {
        .time_ns = moment->time_ns,
        .frames = observation->frames,
        .snapshot = observation->snapshot,
        .maps = native ? ls_sample_ring_maps(&sampler->ring) : LS_NO_RECORD,
        .phase = moment->phase,
        .queue = moment->queue,
        .state = observation->state,
        .syscall = observation->syscall,
        .later = LS_NO_RECORD,
        .served_by = observation->served_by,
        .running = observation->running,
        .running_name = observation->running_name,
        .answered = observation->answered,
        .witnessed = observation->witnessed,
        .job = moment->job,
        .request = observation->request,
        .target = observation->syscall < 0 ? LS_NO_RECORD : sampler->target,
    };
    sample.weight_ns = ls_rhythm_take(&sampler->rhythm, moment->time_ns);
    if (sample.weight_ns && moment->stretch_ns == sampler->stretch_ns)
        hold_busy(sampler, &sample);
    else if (sample.weight_ns)
        write_sample(sampler, sample);
    if (moment->stretch_ns != sampler->stretch_ns || moment->time_ns <= sampler->covered_ns)
        return;

    /* Time in which the process stood still is no code's. */
    uint64_t frozen_ns = sampler->timeline->seen.cpu.totals.frozen_ns - sampler->frozen_covered_ns;
    sampler->frozen_covered_ns = sampler->timeline->seen.cpu.totals.frozen_ns;
    sample.stall_id = stall_id(sampler);
    sample.weight_ns = ls_minus(moment->time_ns - sampler->covered_ns, frozen_ns);
    sampler->covered_ns = moment->time_ns;
    if (sample.weight_ns) {
        weigh(sampler, moment, sample.weight_ns);
        sample.weight_ns = own_weight_ns(sampler, sample.weight_ns, frozen_ns);
        hold(sampler, &sample);
    }
}

void ls_sampler_return(struct ls_sampler *sampler, uint64_t frames, uint64_t later) {
    if (frames == LS_NO_RECORD || later == LS_NO_RECORD)
        return;
    for (struct ls_sample *sample = sampler->held.samples;
         sample < sampler->held.samples + sampler->held.count; sample++) {
        if (sample->frames == frames && sample->later == LS_NO_RECORD)
            sample->later = later;
    }
    struct ls_return record = {stall_id(sampler), frames, later};
    if (sampler->published_ns)
        ls_ring_write(&sampler->ring.writer, LS_RECORD_RETURN, &record, sizeof(record));
}

static void settle(struct ls_sampler *sampler) {
    if (!sampler->stretch_ns)
        return;
    sampler->engine->settle(sampler->data);
    /* Pairs with ls_timeline_end_stall. */
    if (sampler->published_ns || LS_ACQUIRE(sampler->timeline->last_stall_id) == stall_id(sampler))
        write_held(sampler);
    write_held_busy(sampler, false);
    sampler->stretch_ns = 0;
}

void ls_sampler_stop(struct ls_sampler *sampler) {
    settle(sampler);
    ls_served_collect(&sampler->served, &sampler->ring.writer);
    ls_signal_cancel_stack(&sampler->request);
}

static void begin(struct ls_sampler *sampler, uint64_t stretch_ns) {
    sampler->stretch_ns = sampler->covered_ns = stretch_ns;
    sampler->frozen_covered_ns = sampler->published_ns = sampler->due_ns = sampler->cost_ns = 0;
    sampler->held.count = sampler->this_step.ns = 0;
    sampler->queued_covered_ns = 0;
    sampler->revisit = false;
    sampler->work = (struct ls_seen_work){.since_ns = stretch_ns};
    restart(&sampler->timeline->seen.stretch, stretch_ns);
}

static void publish(struct ls_sampler *sampler, uint64_t now) {
    uint64_t age_ns = now - sampler->stretch_ns,
             threshold_ns = sampler->timeline->ledger.threshold_ns;
    if (age_ns < threshold_ns ||
        now - sampler->published_ns <
            LS_MIN(LS_MAX(threshold_ns / 2, age_ns / PUBLISH_AGE_PARTS), LONGEST_PERIOD_NS))
        return;
    struct ls_stall stall =
        ls_timeline_describe(sampler->timeline, sampler->stretch_ns, now, LS_STALL_OPEN);
    if (LS_ACQUIRE(sampler->timeline->ledger.stretch_ns) != sampler->stretch_ns)
        return;
    ls_ring_write(&sampler->ring.writer, LS_RECORD_STALL, &stall, sizeof(stall));
    write_held(sampler);
    sampler->published_ns = now;
}

/* Each long callback or drain may have a culprit of its own, and so may the short work after one.
 * So where one begins or ends, sampling starts afresh, however old the stall is. */
static void follow_work(struct ls_sampler *sampler, uint64_t now) {
    const struct ls_ledger *ledger = &sampler->timeline->ledger;
    unsigned queue = LS_LOAD(ledger->queue);
    uint64_t work = ls_ledger_job_number(ledger) * 2 + (queue != LS_QUEUE_CALLBACK);
    if (queue == LS_QUEUE_GC || now < sampler->work.seen_ns + ledger->threshold_ns / PATIENCE_PARTS)
        return;
    bool is_long = work == sampler->work.id;
    if (is_long != sampler->work.is_long)
        sampler->work.since_ns = sampler->due_ns = now;
    sampler->work = (struct ls_seen_work){work, now, sampler->work.since_ns, is_long};
}

/* A long stall needs fewer samples a second, and an expensive sample is repeated less often. */
static uint64_t stall_period_ns(const struct ls_sampler *sampler, uint64_t now) {
    const struct ls_ledger *ledger = &sampler->timeline->ledger;
    uint64_t age_ns = now - sampler->work.since_ns;
    uint64_t period_ns = LS_MAX(ledger->threshold_ns / PERIOD_PARTS, age_ns / AGE_PARTS);
    /* The first sample also pays for the engine's one-off work, so its cost alone cannot leave a
     * stall with no others. */
    period_ns = LS_MAX(period_ns, LS_MIN(sampler->cost_ns * COST_FACTOR, age_ns / 2));
    return LS_MIN(LS_MAX(period_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

/* Between two calls of uv_run, a host may sleep until the loop's descriptor is ready: in a poll of
 * its own, or on a lock while another thread polls. No event waits for that, so the watch ends
 * there. The lock may also be that of a thread being joined on the way out, so work before it
 * counts only once the loop runs again. */
static bool host_is_waiting(struct ls_sampler *sampler, uint64_t stretch_ns,
                            const struct ls_thread_status *status) {
    struct ls_timeline *timeline = sampler->timeline;
    enum ls_wait wait = ls_thread_wait(status);
    if (!wait || !LS_LOAD(timeline->runtime.host_may_wait) ||
        LS_LOAD(timeline->ledger.phase) != LS_PHASE_OUTSIDE)
        return false;
    if (sampler->stretch_ns == stretch_ns && sampler->published_ns) {
        struct ls_stall stall = ls_timeline_describe(
            timeline, stretch_ns, LS_MAX(timeline->seen.cpu.seen_ns, sampler->published_ns),
            LS_STALL_OPEN);
        stall.state = LS_STALL_ENDED;
        stall.resumed = wait == LS_WAIT_FOR_DESCRIPTORS;
        timeline->seen.before_rest = stall;
        if (LS_ACQUIRE(timeline->ledger.stretch_ns) == stretch_ns)
            ls_ring_write(&sampler->ring.writer, LS_RECORD_STALL, &stall, sizeof(stall));
    }
    /* Only now: until then the loop's thread must write the final record itself. Pairs with
     * resume_from_rest in timeline.c. */
    LS_RELEASE(timeline->seen.resting_ns, stretch_ns);
    settle(sampler);
    return true;
}

/* Returns false if there is nothing left to sample. */
static bool examine(struct ls_sampler *sampler, uint64_t now, struct ls_thread_status *status) {
    ls_thread_examine(sampler->thread, sampler->timeline->seen.cpu.seen.cpu_ns, status);
    if (status->state == LS_STATE_BLOCKED && sampler->engine->is_paused &&
        sampler->engine->is_paused(sampler->data))
        status->state = LS_STATE_PAUSED;
    /* If the stretch is over, the thread may be blocked in its wait. */
    if (LS_ACQUIRE(sampler->timeline->ledger.stretch_ns) != sampler->stretch_ns &&
        !ls_sampler_is_profiling(sampler))
        return false;
    if (host_is_waiting(sampler, sampler->stretch_ns, status))
        return false;
    ls_cpu_observe(&sampler->timeline->seen.cpu, sampler->stretch_ns, now, status);
    return true;
}

static uint64_t sample(struct ls_sampler *sampler, uint64_t now) {
    struct ls_thread_status status;
    follow_work(sampler, now);
    bool due = now >= sampler->due_ns;
    if (sampler->revisit && !due) {
        sampler->revisit = sampler->engine->sample(sampler->data, NULL);
    } else if (!examine(sampler, now, &status)) {
        return now;
    } else if (due) {
        sampler->target = ls_call_target_write(&sampler->ring, sampler->thread, &status);
        sampler->revisit =
            ls_process_wants(LS_PART_STACKS) && sampler->engine->sample(sampler->data, &status);
        sampler->period_ns = stall_period_ns(sampler, now);
        if (sampler->rhythm.hz)
            sampler->period_ns = LS_MIN(sampler->period_ns, ls_rhythm_period_ns(&sampler->rhythm));
        sampler->due_ns = now + ls_jittered(sampler->period_ns, now);
    }
    publish(sampler, now);
    uint64_t look_ns = LS_MAX(sampler->timeline->ledger.threshold_ns / PATIENCE_PARTS,
                              (now - sampler->work.since_ns) / AGE_PARTS);
    look_ns = LS_MAX(look_ns, SHORTEST_PERIOD_NS);
    return LS_MIN(sampler->revisit ? ls_monotonic_ns() + REVISIT_NS : now + look_ns,
                  sampler->due_ns);
}

/* A stretch that is too young to be sampled may yet be a stall, and its beginning must count. */
static void note_times(struct ls_sampler *sampler, uint64_t stretch_ns, uint64_t now) {
    struct ls_cpu_use *cpu = &sampler->timeline->seen.cpu;
    struct ls_thread_status status;
    if (!stretch_ns) {
        ls_cpu_baseline(cpu, now, ls_thread_times(sampler->thread));
        return;
    }
    ls_thread_examine(sampler->thread, cpu->seen.cpu_ns, &status);
    if (!host_is_waiting(sampler, stretch_ns, &status))
        ls_cpu_observe(cpu, stretch_ns, now, &status);
}

static uint64_t look(struct ls_sampler *sampler, uint64_t now, bool *active) {
    const struct ls_ledger *ledger = &sampler->timeline->ledger;
    uint64_t stretch_ns = LS_ACQUIRE(ledger->stretch_ns), spans = LS_LOAD(ledger->spans);
    bool busy = stretch_ns && stretch_ns != sampler->timeline->seen.resting_ns &&
                (LS_LOAD(sampler->timeline->runtime.watch_outside) ||
                 LS_LOAD(ledger->phase) != LS_PHASE_OUTSIDE);
    *active |= busy || spans != sampler->spans_seen;
    sampler->spans_seen = spans;
    if (sampler->stretch_ns != stretch_ns)
        settle(sampler);

    uint64_t patience_ns = ledger->threshold_ns / PATIENCE_PARTS;
    uint64_t next_ns = (busy ? stretch_ns : now) + patience_ns, profile_ns = UINT64_MAX;
    bool due = busy && now >= next_ns;
    ls_traffic_look(&sampler->timeline->traffic, now, due ? stretch_ns : 0);
    if (LS_LOAD(ledger->segment->status.measures) & LS_MEASURES_HOT) {
        bool counts =
            busy && (sampler->rhythm.hz || !sampler->stretch_ns || !sampler->published_ns);
        bool profile_due = ls_rhythm_is_due(&sampler->rhythm, now, counts ? stretch_ns : 0);
        sampler->due_ns = profile_due ? 0 : sampler->due_ns;
        due |= busy && now >= stretch_ns && (profile_due || sampler->stretch_ns);
        profile_ns = sampler->rhythm.due_ns;
    }
    if (!due) {
        note_times(sampler, busy ? stretch_ns : 0, now);
        return LS_MIN(LS_MIN(next_ns, profile_ns), now + LONGEST_PERIOD_NS);
    }
    if (!sampler->stretch_ns)
        begin(sampler, stretch_ns);
    next_ns = sample(sampler, now);
    return LS_MIN(next_ns, profile_ns);
}

static void look_for_hold(struct ls_sampler *sampler, uint64_t now) {
    const struct ls_timeline *timeline = sampler->timeline;
    struct ls_hold hold = ls_holds_look(&sampler->holds, &timeline->ledger, &timeline->long_wait,
                                        now, timeline->seen.cpu.seen);
    if (hold.ns <= LS_MAX(timeline->ledger.threshold_ns / HOLD_PARTS, LS_MS))
        return;
    struct ls_stall stall = ls_stall_of_hold(timeline->ledger.segment, hold.end_ns, hold.ns);
    ls_ring_write(&sampler->ring.writer, LS_RECORD_STALL, &stall, sizeof(stall));
}

uint64_t ls_sampler_step(struct ls_sampler *sampler, uint64_t now, bool *active) {
    uint64_t next_ns = look(sampler, now, active);
    ls_served_collect(&sampler->served, &sampler->ring.writer);
    if (sampler->timeline->seen.cpu.seen_ns == now)
        look_for_hold(sampler, now);
    LS_STORE(sampler->timeline->seen.cpu.due_ns, next_ns);
    LS_STORE(sampler->timeline->ledger.segment->status.seen_ns, now);
    return next_ns;
}
