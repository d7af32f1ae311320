#include "collector/records.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "collector/context.h"
#include "symbols/symbols.h"

/* The watchdog samples work before it knows that it will be a stall, and writes the stall at its
 * first look after the threshold. On a busy host that look can come this much later. */
#define STALL_LATE_NS (250 * LS_MS)
/* A sample that is dated further ahead than this would hold up its ring until that time came. */
#define SAMPLE_AHEAD_NS LS_SECOND
/* A record's times only have to be safe to add up, so they may be three days ahead of ours. */
#define RECORD_AHEAD_NS (LS_PLAUSIBLE_MOST / 1024)

/* What each ring may add to a pass that is out of room, so that no loop is starved by others. */
enum { ASSURED_BYTES = 16 * 1024 };

struct drain {
    const struct ls_reading *reading;
    struct ls_batch *batch;
    struct ls_ring_copy ring;
    size_t full_bytes; /* The size of the batch at which its room is used up. */
    bool left_records;
    LS_ARRAY(uint64_t) stall_ids; /* Those of the batch, in order. */
    uint64_t asked_id;            /* The last stall that was looked for, */
    bool asked_exists;            /* and the answer. */
};

enum verdict { TAKEN, MALFORMED, TOO_EARLY, NO_MEMORY };

#define KEEP(drain, list, value) (LS_ARRAY_PUSH((drain)->batch->list, value) ? TAKEN : NO_MEMORY)

static uint64_t on_host_ns(const struct drain *drain, uint64_t ns) {
    return ns - (uint64_t)drain->reading->header->clock_skew_ns;
}

static bool is_plausible_length(const struct drain *drain, uint64_t ns) {
    return ns <= on_host_ns(drain, drain->reading->now_ns) + RECORD_AHEAD_NS;
}

static bool is_plausible_time(const struct drain *drain, uint64_t ns) {
    return is_plausible_length(drain, on_host_ns(drain, ns));
}

static bool is_sound_piece(const struct ls_piece *piece) {
    return piece->ns < LS_PLAUSIBLE_MOST && piece->phase < LS_PHASE_COUNT &&
           piece->queue < LS_QUEUE_COUNT;
}

static uint64_t or_zero(uint64_t value) {
    return value == LS_UNKNOWN ? 0 : value;
}

static bool is_sound_stall(const struct drain *drain, const struct ls_stall *stall) {
    const struct ls_counts *counts = &stall->counts;
    uint64_t bits = counts->iterations | counts->callbacks | counts->ticks | counts->microtasks |
                    counts->yields | stall->drain.tick_ns | stall->drain.microtask_ns |
                    stall->drain.ticks | stall->drain.microtasks | stall->sampled_ns |
                    stall->blocked_ns | stall->suspended_ns | or_zero(stall->cpu_ns) |
                    or_zero(stall->timer_late_ns) | or_zero(stall->system_ns) | stall->queued_ns |
                    stall->duration_ns | stall->long_jobs | stall->other_job_ns;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            bits |= stall->time_ns[phase][queue];
    }
    return bits < LS_PLAUSIBLE_MOST && stall->id && stall->id <= INT64_MAX &&
           stall->cause <= LS_STALL_OVERSLEPT && stall->state <= LS_STALL_CUT &&
           is_plausible_time(drain, stall->start_ns) &&
           is_plausible_time(drain, stall->start_ns + stall->duration_ns) &&
           is_sound_piece(&stall->callback) && is_sound_piece(&stall->gc) &&
           is_sound_piece(&stall->job) && stall->drain.phase < LS_PHASE_COUNT;
}

static enum verdict take_stall(struct drain *drain, const struct ls_record *record) {
    struct ls_stall stall = {.system_ns = LS_UNKNOWN};
    memcpy(&stall, record + 1, LS_MIN(ls_record_body_size(record), sizeof(stall)));
    return is_sound_stall(drain, &stall) ? KEEP(drain, stalls, stall) : MALFORMED;
}

static enum verdict take_job(struct drain *drain, const struct ls_record *record) {
    const struct ls_long_job *job = (const void *)(record + 1);
    uint64_t bits = job->number | job->offset_ns | job->pause_ns | job->drain_gc_ns | job->ticks |
                    job->microtasks | job->sampled_ns | job->top_ns | job->suspended_ns |
                    job->queued_ns;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        bits |= job->time_ns[queue];
    bool sound = bits < LS_PLAUSIBLE_MOST && job->stall_id <= INT64_MAX &&
                 job->phase < LS_PHASE_COUNT && job->top_queue < LS_QUEUE_COUNT;
    return sound ? KEEP(drain, jobs, *job) : MALFORMED;
}

static enum verdict take_victims(struct drain *drain, const struct ls_record *record) {
    const struct ls_victims *victims = (const void *)(record + 1);
    return victims->io_events < LS_PLAUSIBLE_MOST ? KEEP(drain, victims, *victims) : MALFORMED;
}

static enum verdict take_traffic(struct drain *drain, const struct ls_record *record) {
    const struct ls_traffic *traffic = (const void *)(record + 1);
    bool sound = (or_zero(traffic->in_flight) | or_zero(traffic->waited)) < LS_PLAUSIBLE_MOST;
    return sound ? KEEP(drain, traffic, *traffic) : MALFORMED;
}

static enum verdict take_death(struct drain *drain, const struct ls_record *record) {
    struct ls_death death = *(const struct ls_death *)(record + 1);
    if (!death.pid || death.pid > INT32_MAX || !death.signal || death.signal >= NSIG ||
        !is_plausible_time(drain, death.time_ns))
        return MALFORMED;
    return KEEP(drain, deaths, death);
}

static enum verdict take_spans(struct drain *drain, const struct ls_record *record) {
    if (drain->reading->drop_spans) {
        drain->batch->drops[LS_DROP_SPANS]++;
        return TAKEN;
    }
    const struct ls_span *spans = (const void *)(record + 1);
    uint64_t *end_ns = &drain->reading->cursor->spans_end_ns;
    for (size_t i = 0; i < ls_record_body_size(record) / sizeof(*spans); i++) {
        struct ls_span span = spans[i];
        uint64_t bits = 0, span_end_ns = span.start_ns;
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            bits |= span.time_ns[queue];
            span_end_ns += span.time_ns[queue];
        }
        if (bits >= LS_PLAUSIBLE_MOST || span.phase >= LS_PHASE_COUNT ||
            !is_plausible_time(drain, span.start_ns) || !is_plausible_time(drain, span_end_ns))
            return MALFORMED;
        if (span.start_ns < *end_ns)
            continue;
        *end_ns = span_end_ns;
        if (!LS_ARRAY_PUSH(drain->batch->spans, span))
            return NO_MEMORY;
    }
    return TAKEN;
}

static bool stall_exists(struct drain *drain, uint64_t id) {
    if (id != drain->asked_id) {
        const struct ls_reading *reading = drain->reading;
        size_t rank = LS_ARRAY_RANK(drain->stall_ids, id);
        drain->asked_id = id;
        drain->asked_exists = (rank > 0 && drain->stall_ids.items[rank - 1] == id) ||
                              ls_store_find_stall(reading->store, reading->loop, id);
    }
    return drain->asked_exists;
}

static struct ls_stack_key script_frames(uint64_t frames, uint64_t later, uint64_t unseen) {
    return (struct ls_stack_key){frames, LS_NO_RECORD, LS_NO_RECORD, later, unseen};
}

/* The stall's samples so far that used `frames` should have had `better`. If either stack is gone
 * they keep what they have, so nothing counts as dropped. */
static enum verdict correct(struct drain *drain, uint64_t stall_id, uint64_t frames,
                            struct ls_stack_key better) {
    if (!stall_exists(drain, stall_id))
        return TAKEN;
    struct ls_stack_cache *stacks = drain->reading->stacks;
    struct ls_sampling correction = {.stall_id = stall_id};
    correction.replaces = ls_stacks_resolve(stacks, script_frames(frames, LS_NO_RECORD, 0));
    correction.stack = correction.replaces ? ls_stacks_resolve(stacks, better) : NULL;
    return correction.stack ? KEEP(drain, samplings, correction) : TAKEN;
}

/* Whether the stall that a sample names may yet be written. If not, the work ended short of the
 * threshold. */
static bool stall_may_follow(const struct ls_reading *reading, const struct ls_sample *sample) {
    uint64_t patience_ns = reading->header->identity.threshold_ns + STALL_LATE_NS;
    return !reading->final && sample->time_ns <= reading->now_ns + SAMPLE_AHEAD_NS &&
           reading->now_ns < sample->time_ns + patience_ns;
}

/* Both give NULL if the record is gone, as if the probe had not known. */
static const struct ls_request_facts *keep_request(struct drain *drain,
                                                   const struct ls_record *record) {
    struct ls_request_facts request;
    return ls_request_read(record, &request)
               ? ls_batch_keep(drain->batch, &request, sizeof(request))
               : NULL;
}

static const char *keep_target(struct drain *drain, const struct ls_record *record) {
    char target[LS_TARGET_BYTES];
    return ls_call_target_read(record, target)
               ? ls_batch_keep(drain->batch, target, strlen(target) + 1)
               : NULL;
}

static enum verdict take_request(struct drain *drain, const struct ls_record *record) {
    struct ls_sampling news = {
        .stall_id = ((const struct ls_request_record *)(record + 1))->stall_id, .is_news = true};
    if (news.stall_id && stall_exists(drain, news.stall_id))
        news.sample.request = keep_request(drain, record);
    return news.sample.request ? KEEP(drain, samplings, news) : TAKEN;
}

static enum verdict keep_sample(struct drain *drain, const struct ls_sample *sample,
                                uint64_t unseen) {
    struct ls_stack_key key = {sample->frames, sample->snapshot, sample->maps, sample->later,
                               unseen};
    const char *syscall = sample->syscall < 0 ? NULL : ls_syscall_name(sample->syscall);
    struct ls_sampling sampling = {
        .stall_id = sample->stall_id,
        .stack = ls_stacks_resolve(drain->reading->stacks, key),
        .sample = {.time_ns = sample->time_ns,
                   .weight_ns = sample->weight_ns,
                   .job = sample->job % LS_PLAUSIBLE_MOST,
                   .phase = sample->phase,
                   .queue = sample->queue,
                   .state = sample->state,
                   .syscall = syscall ? syscall : "",
                   .stalled = sample->stalled != 0},
    };
    struct ls_stack_cache *stacks = drain->reading->stacks;
    sampling.sample.request =
        keep_request(drain, ls_stacks_fetch(stacks, sample->request, LS_RECORD_REQUEST));
    sampling.sample.target =
        keep_target(drain, ls_stacks_fetch(stacks, sample->target, LS_RECORD_TARGET));
    drain->batch->drops[LS_DROP_STACKS] += !sampling.stack && !ls_stack_key_is_empty(key);
    return KEEP(drain, samplings, sampling);
}

static enum verdict take_sample(struct drain *drain, const struct ls_record *record) {
    struct ls_sample sample = {
        .later = LS_NO_RECORD, .request = LS_NO_RECORD, .target = LS_NO_RECORD};
    memcpy(&sample, record + 1, LS_MIN(ls_record_body_size(record), sizeof(sample)));
    if (sample.phase > LS_PHASE_WAIT || sample.queue >= LS_QUEUE_COUNT ||
        sample.state > LS_STATE_PAUSED || !is_plausible_time(drain, sample.time_ns) ||
        !is_plausible_length(drain, sample.weight_ns))
        return MALFORMED;
    if (sample.phase == LS_PHASE_WAIT)
        return TAKEN;
    if (sample.stall_id && !stall_exists(drain, sample.stall_id))
        return stall_may_follow(drain->reading, &sample) ? TOO_EARLY : TAKEN;

    /* It takes a few samples to notice an unseen function, and those were blamed wrongly too. */
    uint64_t unseen = ls_unseen_count(drain->reading->unseen, &sample);
    if (unseen && correct(drain, sample.stall_id, sample.frames,
                          script_frames(sample.frames, sample.later, unseen)) == NO_MEMORY)
        return NO_MEMORY;
    return keep_sample(drain, &sample, unseen);
}

static enum verdict take_refine(struct drain *drain, const struct ls_record *record) {
    const struct ls_refine *refine = (const void *)(record + 1);
    return correct(drain, refine->stall_id, refine->frames,
                   script_frames(refine->better, LS_NO_RECORD, 0));
}

static enum verdict take_return(struct drain *drain, const struct ls_record *record) {
    const struct ls_return *call = (const void *)(record + 1);
    return correct(drain, call->stall_id, call->frames,
                   script_frames(call->frames, call->later, 0));
}

/* Other types are read when a sample refers to them, or are a newer probe's. */
static const struct {
    size_t least_size;
    bool needs_stacks; /* It refers to other records of the samples ring, so it must be there. */
    enum verdict (*take)(struct drain *drain, const struct ls_record *record);
} record_types[] = {
    [LS_RECORD_STALL] = {LS_STALL_LEAST_BYTES, false, take_stall},
    [LS_RECORD_JOB] = {sizeof(struct ls_long_job), false, take_job},
    [LS_RECORD_VICTIMS] = {sizeof(struct ls_victims), false, take_victims},
    [LS_RECORD_TRAFFIC] = {sizeof(struct ls_traffic), false, take_traffic},
    [LS_RECORD_REQUEST] = {sizeof(struct ls_request_record), true, take_request},
    [LS_RECORD_SPANS] = {sizeof(struct ls_span), false, take_spans},
    [LS_RECORD_DEATH] = {sizeof(struct ls_death), false, take_death},
    [LS_RECORD_SAMPLE] = {LS_SAMPLE_LEAST_BYTES, true, take_sample},
    [LS_RECORD_RETURN] = {sizeof(struct ls_return), true, take_return},
    [LS_RECORD_REFINE] = {sizeof(struct ls_refine), true, take_refine},
};

static enum verdict take(struct drain *drain, const struct ls_record *record) {
    if (record->type >= LS_COUNTOF(record_types) || !record_types[record->type].take)
        return TAKEN;
    if (ls_record_body_size(record) < record_types[record->type].least_size ||
        (record_types[record->type].needs_stacks && drain->ring.id != LS_RING_SAMPLES))
        return MALFORMED;
    return record_types[record->type].take(drain, record);
}

/* A hold has no samples, and must be taken only once. */
static bool may_have_samples(const struct ls_record *record) {
    return record->type == LS_RECORD_STALL &&
           (ls_record_body_size(record) < LS_STALL_LEAST_BYTES ||
            ((const struct ls_stall *)(record + 1))->cause != LS_STALL_OVERSLEPT);
}

/* A sample can come before its stall's first record, so the samples ring gives its stalls first.
 * Taking one twice, because the samples stopped short of it, changes nothing. */
static bool prepare_for_samples(struct drain *drain) {
    const struct ls_record *record;
    for (uint64_t at = drain->ring.start; (record = ls_ring_record(&drain->ring, at));
         at += ls_record_bytes(record->size)) {
        if (may_have_samples(record) && take(drain, record) == NO_MEMORY)
            return false;
    }
    for (size_t i = 0; i < drain->batch->stalls.count; i++) {
        if (!LS_ARRAY_PUSH(drain->stall_ids, drain->batch->stalls.items[i].id))
            return false;
    }
    LS_ARRAY_SORT(drain->stall_ids, ls_array_by_key);

    struct ls_stack_source source = drain->reading->source;
    source.ring = &drain->ring;
    ls_stacks_begin(drain->reading->stacks, source, drain->batch);
    return true;
}

static int take_ring(struct drain *drain, struct ls_ring_cursor *cursor, struct ls_error *err) {
    bool samples = drain->ring.id == LS_RING_SAMPLES;
    if (samples && !prepare_for_samples(drain))
        return ls_fail(err, -ENOMEM, "out of memory");
    size_t most_bytes = LS_MAX(drain->full_bytes, ls_batch_bytes(drain->batch) + ASSURED_BYTES);
    for (cursor->position = drain->ring.start; cursor->position < drain->ring.end;) {
        if (ls_batch_bytes(drain->batch) > most_bytes) {
            drain->left_records = true;
            return 0;
        }
        const struct ls_record *record = ls_ring_record(&drain->ring, cursor->position);
        if (!record || record->sequence < cursor->sequence || record->sequence >= LS_PLAUSIBLE_MOST)
            return ls_fail(err, -EBADMSG, "its records are damaged");
        enum verdict verdict = samples && may_have_samples(record) ? TAKEN : take(drain, record);
        if (verdict == TOO_EARLY)
            return 0;
        if (verdict == NO_MEMORY)
            return ls_fail(err, -ENOMEM, "out of memory");
        /* A newer probe may use a value that we do not know. That costs the one record. */
        if (verdict == MALFORMED && !ls_header_is_newer(drain->reading->header))
            return ls_fail(err, -EBADMSG, "its records are damaged");
        drain->batch->drops[drain->ring.id] +=
            record->sequence - cursor->sequence + (verdict == MALFORMED);
        cursor->sequence = record->sequence + 1;
        cursor->position += ls_record_bytes(record->size);
    }
    return 0;
}

static int drain_ring(struct drain *drain, enum ls_ring_id id, struct ls_error *err) {
    const struct ls_reading *reading = drain->reading;
    struct ls_ring_cursor *cursor = &reading->cursor->rings[id];
    const struct ls_ring *ring = &reading->header->rings[id];
    uint64_t refused = ls_minus(ring->refused, cursor->refused);
    cursor->refused += refused;
    drain->batch->drops[id] += refused;
    if (ring->head == cursor->position)
        return 0;
    int rc = ls_ring_copy(reading->fd, reading->header, id, cursor->position, &drain->ring, err);
    if (rc == 0)
        rc = take_ring(drain, cursor, err);
    free(drain->ring.bytes);
    return rc;
}

bool ls_cursor_is_at_end(const struct ls_cursor *cursor,
                         const struct ls_ring rings[LS_RING_COUNT]) {
    for (unsigned id = 0; id < LS_RING_COUNT; id++) {
        if (rings[id].head != cursor->rings[id].position ||
            rings[id].refused > cursor->rings[id].refused)
            return false;
    }
    return true;
}

int ls_records_read(const struct ls_reading *reading, struct ls_error *err) {
    struct drain drain = {reading, reading->batch,
                          .full_bytes = ls_batch_bytes(reading->batch) + reading->room_bytes};
    reading->batch->scripted = reading->header->identity.source == LS_SOURCE_NODE;
    int rc = drain_ring(&drain, LS_RING_STALLS, err);
    /* A sample whose stall is still unread would pass for one of work that never became a stall. */
    if (rc == 0 && !drain.left_records && !reading->only_stalls)
        rc = drain_ring(&drain, LS_RING_SAMPLES, err);
    if (rc == 0 && !reading->only_stalls)
        rc = drain_ring(&drain, LS_RING_SPANS, err);
    free(drain.stall_ids.items);
    return rc < 0 ? rc : drain.left_records;
}
