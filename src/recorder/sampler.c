#include "recorder/sampler.h"

#include "core/clock.h"
#include "recorder/process.h"
#include "recorder/recorder.h"
#include "recorder/stall.h"

#define LONGEST_PERIOD_NS (200 * LS_MS)
#define SHORTEST_PERIOD_NS (500 * LS_US)
#define REVISIT_NS (50 * LS_US)
/* Samples are this many times their cost apart. */
#define COST_FACTOR 200

void ls_sampler_init(struct ls_sampler *sampler, struct ls_segment *segment) {
    *sampler = (struct ls_sampler){0};
    ls_sample_ring_init(&sampler->ring, segment);
}

struct ls_moment ls_sampler_moment(const struct ls_recorder *recorder) {
    const struct ls_ledger *ledger = &recorder->ledger;
    struct ls_counts counts = ls_stall_counts(recorder);
    return (struct ls_moment){
        .time_ns = ls_monotonic_ns(),
        .stretch_ns = LS_ACQUIRE(ledger->stretch_ns),
        .phase = LS_LOAD(ledger->phase),
        .queue = LS_LOAD(ledger->queue),
        .job = LS_LOAD(ledger->spans) + counts.callbacks + counts.microtasks,
    };
}

static uint64_t stall_id(const struct ls_recorder *recorder) {
    return ls_stall_id(recorder->ledger.segment, LS_STALL_BUSY, recorder->sampler.stretch_ns);
}

static void write_held(struct ls_sampler *sampler) {
    for (size_t i = 0; i < sampler->held_count; i++)
        ls_ring_write(&sampler->ring.writer, LS_RECORD_SAMPLE, &sampler->held[i],
                      sizeof(*sampler->held));
    sampler->held_count = 0;
}

static void hold(struct ls_sampler *sampler, const struct ls_sample *sample) {
    if (sampler->held_count == LS_COUNTOF(sampler->held) && sampler->published_ns)
        write_held(sampler);
    if (sampler->held_count < LS_COUNTOF(sampler->held))
        sampler->held[sampler->held_count++] = *sample;
}

/* A GC pause belongs to no job. */
static void weigh_job(struct ls_sampler *sampler, const struct ls_moment *moment,
                      uint64_t weight_ns) {
    LS_ADD(sampler->sampled_ns, weight_ns);
    if (moment->queue == LS_QUEUE_GC)
        return;
    struct ls_stretch *job = &sampler->this_job;
    if (moment->job != sampler->job || moment->queue != job->queue || !job->ns)
        *job = (struct ls_stretch){0, moment->phase, moment->queue};
    sampler->job = moment->job;
    /* A job that only one sample saw may have been short, so the first one counts for little. */
    job->ns += job->ns ? weight_ns : LS_MIN(weight_ns, sampler->period_ns) / 2 + 1;
    if (job->ns > sampler->top_job.ns) {
        LS_STORE(sampler->top_job.ns, job->ns);
        LS_STORE(sampler->top_job.phase, job->phase);
        LS_STORE(sampler->top_job.queue, job->queue);
    }
}

void ls_sampler_submit(struct ls_recorder *recorder, const struct ls_observation *observation) {
    struct ls_sampler *sampler = &recorder->sampler;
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
    };
    if (sampler->profile_ns) {
        sample.weight_ns = sampler->profile_ns;
        sampler->profile_ns = 0;
        ls_ring_write(&sampler->ring.writer, LS_RECORD_SAMPLE, &sample, sizeof(sample));
    }
    if (moment->stretch_ns != sampler->stretch_ns || moment->time_ns <= sampler->covered_ns)
        return;

    /* Time in which the process stood still is no code's. */
    uint64_t frozen_ns = sampler->cpu.frozen_ns - sampler->frozen_covered_ns;
    sampler->frozen_covered_ns = sampler->cpu.frozen_ns;
    sample.stall_id = stall_id(recorder);
    sample.weight_ns = ls_minus(moment->time_ns - sampler->covered_ns, frozen_ns);
    sampler->covered_ns = moment->time_ns;
    if (sample.weight_ns) {
        weigh_job(sampler, moment, sample.weight_ns);
        hold(sampler, &sample);
    }
}

void ls_sampler_return(struct ls_recorder *recorder, uint64_t frames, uint64_t later) {
    struct ls_sampler *sampler = &recorder->sampler;
    if (frames == LS_NO_RECORD || later == LS_NO_RECORD)
        return;
    for (size_t i = 0; i < sampler->held_count; i++) {
        if (sampler->held[i].frames == frames && sampler->held[i].later == LS_NO_RECORD)
            sampler->held[i].later = later;
    }
    struct ls_return record = {stall_id(recorder), frames, later};
    if (sampler->published_ns)
        ls_ring_write(&sampler->ring.writer, LS_RECORD_RETURN, &record, sizeof(record));
}

void ls_sampler_describe(const struct ls_recorder *recorder, struct ls_stall *stall) {
    const struct ls_sampler *sampler = &recorder->sampler;
    ls_cpu_describe(&sampler->cpu, ls_clock_ns(recorder->thread.cpu_clock),
                    recorder->ledger.threshold_ns, stall);
    if (LS_ACQUIRE(sampler->stretch_ns) == stall->start_ns) {
        stall->job =
            (struct ls_stretch){LS_LOAD(sampler->top_job.ns), LS_LOAD(sampler->top_job.phase),
                                LS_LOAD(sampler->top_job.queue)};
        stall->sampled_ns = LS_MAX(LS_LOAD(sampler->sampled_ns), stall->job.ns);
    }
}

void ls_sampler_settle(struct ls_recorder *recorder) {
    struct ls_sampler *sampler = &recorder->sampler;
    if (!sampler->stretch_ns)
        return;
    recorder->engine->settle(recorder);
    /* Pairs with ls_recorder_end_stall. */
    if (sampler->published_ns || LS_ACQUIRE(recorder->last_stall_id) == stall_id(recorder))
        write_held(sampler);
    LS_STORE(sampler->stretch_ns, 0);
}

static void begin(struct ls_sampler *sampler, uint64_t stretch_ns) {
    sampler->covered_ns = stretch_ns;
    sampler->frozen_covered_ns = sampler->published_ns = sampler->due_ns = sampler->cost_ns = 0;
    sampler->held_count = sampler->this_job.ns = 0;
    sampler->revisit = false;
    LS_STORE(sampler->sampled_ns, 0);
    LS_STORE(sampler->top_job.ns, 0);
    /* Pairs with ls_sampler_describe. */
    LS_RELEASE(sampler->stretch_ns, stretch_ns);
}

static void publish(struct ls_recorder *recorder, uint64_t now) {
    struct ls_sampler *sampler = &recorder->sampler;
    uint64_t age_ns = now - sampler->stretch_ns, threshold_ns = recorder->ledger.threshold_ns;
    if (age_ns < threshold_ns ||
        now - sampler->published_ns <
            LS_MIN(LS_MAX(threshold_ns / 2, age_ns / 8), LONGEST_PERIOD_NS))
        return;
    struct ls_stall stall;
    ls_stall_describe(recorder, sampler->stretch_ns, now, LS_STALL_OPEN, &stall);
    if (LS_ACQUIRE(recorder->ledger.stretch_ns) != sampler->stretch_ns)
        return;
    ls_ring_write(&sampler->ring.writer, LS_RECORD_STALL, &stall, sizeof(stall));
    write_held(sampler);
    sampler->published_ns = now;
}

/* Varied by a quarter either way, so as not to keep step with the program's own rhythm. */
static uint64_t jittered(uint64_t period_ns, uint64_t now) {
    return period_ns * 3 / 4 + now * UINT64_C(0x9e3779b97f4a7c15) % (period_ns / 2 + 1);
}

/* A long stall needs fewer samples a second, and an expensive sample is repeated less often. */
static uint64_t stall_period_ns(const struct ls_recorder *recorder, uint64_t now) {
    const struct ls_sampler *sampler = &recorder->sampler;
    uint64_t period_ns =
        LS_MAX(recorder->ledger.threshold_ns / 10, (now - sampler->stretch_ns) / 50);
    /* The first sample also pays for the engine's one-off work, so its cost alone cannot leave a
     * stall with no others. */
    period_ns =
        LS_MAX(period_ns, LS_MIN(sampler->cost_ns * COST_FACTOR, (now - sampler->stretch_ns) / 2));
    return LS_MIN(LS_MAX(period_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

static uint64_t sample(struct ls_recorder *recorder, uint64_t now, uint64_t profile_period_ns) {
    struct ls_sampler *sampler = &recorder->sampler;
    if (now >= sampler->due_ns) {
        struct ls_thread_status status;
        ls_thread_examine(&recorder->thread, sampler->cpu.seen_cpu_ns, &status);
        if (status.state == LS_STATE_BLOCKED && recorder->engine->is_paused &&
            recorder->engine->is_paused(recorder))
            status.state = LS_STATE_PAUSED;
        /* If the stretch is over, the thread may be blocked in its wait. */
        if (LS_ACQUIRE(recorder->ledger.stretch_ns) != sampler->stretch_ns && !profile_period_ns)
            return now;
        ls_cpu_observe(&sampler->cpu, sampler->stretch_ns, now, &status);
        sampler->revisit =
            ls_process_wants(LS_PART_STACKS) && recorder->engine->sample(recorder, &status);
        sampler->period_ns = stall_period_ns(recorder, now);
        if (profile_period_ns)
            sampler->period_ns = LS_MIN(sampler->period_ns, profile_period_ns);
        sampler->due_ns = now + jittered(sampler->period_ns, now);
    } else if (sampler->revisit) {
        sampler->revisit = recorder->engine->sample(recorder, NULL);
    }
    publish(recorder, now);
    return sampler->revisit ? LS_MIN(ls_monotonic_ns() + REVISIT_NS, sampler->due_ns)
                            : sampler->due_ns;
}

static uint64_t look(struct ls_recorder *recorder, uint64_t now, bool *active) {
    struct ls_sampler *sampler = &recorder->sampler;
    const struct ls_ledger *ledger = &recorder->ledger;
    uint64_t stretch_ns = LS_ACQUIRE(ledger->stretch_ns), spans = LS_LOAD(ledger->spans);
    bool busy =
        stretch_ns && (recorder->watch_outside || LS_LOAD(ledger->phase) != LS_PHASE_OUTSIDE);
    *active |= busy || spans != sampler->spans_seen;
    sampler->spans_seen = spans;
    if (sampler->stretch_ns != stretch_ns)
        ls_sampler_settle(recorder);

    /* A stretch that ends sooner than this is never sampled for a stall. */
    uint64_t patience_ns = ledger->threshold_ns / 4;
    uint32_t hz = ledger->segment->identity.sample_hz;
    uint64_t profile_period_ns = hz ? LS_SECOND / hz : 0;
    uint64_t next_ns = (busy ? stretch_ns : now) + patience_ns;
    bool due = busy && now >= next_ns;
    if (hz) {
        bool profile_due = now >= sampler->profile_due_ns;
        if (profile_due)
            sampler->profile_due_ns = now + jittered(profile_period_ns, now);
        if (profile_due && busy)
            sampler->profile_ns += LS_MIN(now - sampler->profiled_ns, 2 * profile_period_ns);
        if (profile_due)
            sampler->profiled_ns = now;
        due |= busy && now >= stretch_ns && (profile_due || sampler->stretch_ns);
        next_ns = LS_MIN(next_ns, sampler->profile_due_ns);
    }
    if (!due) {
        ls_cpu_baseline(&sampler->cpu, now, ls_clock_ns(recorder->thread.cpu_clock));
        return LS_MIN(next_ns, now + LONGEST_PERIOD_NS);
    }
    if (!sampler->stretch_ns)
        begin(sampler, stretch_ns);
    next_ns = sample(recorder, now, profile_period_ns);
    return hz ? LS_MIN(next_ns, sampler->profile_due_ns) : next_ns;
}

uint64_t ls_sampler_step(struct ls_recorder *recorder, uint64_t now, bool *active) {
    uint64_t next_ns = look(recorder, now, active);
    LS_STORE(recorder->sampler.cpu.due_ns, next_ns);
    LS_STORE(recorder->ledger.segment->status.seen_ns, now);
    return next_ns;
}
