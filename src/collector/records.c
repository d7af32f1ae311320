/* Checks the records of a segment's rings and stores them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "collector/stacks.h"
#include "core/clock.h"
#include "symbols/symbols.h"

#define LONG_STALL_NS LS_SECOND

struct drain {
    struct ls_pass_state *state;
    struct ls_store *store;
    struct ls_follower *follower;
    const struct ls_header *header;
    struct ls_ring_copy ring;
    uint64_t now_ns; /* On the loop's clock. */
    bool final;
    uint64_t long_stall, dropped_stacks, dropped_spans;
    uint64_t found_number; /* The last stall looked up, and its id in the database. */
    int64_t found_id;
};

enum verdict { STORED, MALFORMED, TOO_EARLY };

static bool is_plausible_length(const struct drain *drain, uint64_t ns) {
    return ns <= ls_follower_host_ns(drain->follower, drain->now_ns) + LS_PLAUSIBLE_MOST / 1024;
}

static bool is_plausible_time(const struct drain *drain, uint64_t ns) {
    return is_plausible_length(drain, ls_follower_host_ns(drain->follower, ns));
}

static uint64_t wall_ns(const struct drain *drain, uint64_t ns) {
    return ls_follower_wall_ns(drain->state, drain->follower, ns);
}

static bool is_sound_stretch(const struct ls_stretch *stretch) {
    return stretch->ns < LS_PLAUSIBLE_MOST && stretch->phase < LS_PHASE_COUNT &&
           stretch->queue < LS_QUEUE_COUNT;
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
                    or_zero(stall->timer_late_ns) | stall->duration_ns;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            bits |= stall->time_ns[phase][queue];
    }
    return bits < LS_PLAUSIBLE_MOST && stall->id && stall->id <= INT64_MAX &&
           stall->cause <= LS_STALL_OVERSLEPT && stall->state <= LS_STALL_CUT &&
           is_plausible_time(drain, stall->start_ns) &&
           is_plausible_time(drain, stall->start_ns + stall->duration_ns) &&
           is_sound_stretch(&stall->callback) && is_sound_stretch(&stall->gc) &&
           is_sound_stretch(&stall->job) && stall->drain.phase < LS_PHASE_COUNT;
}

static enum verdict take_stall(struct drain *drain, const struct ls_record *record) {
    struct ls_stall stall = *(const struct ls_stall *)(record + 1);
    if (!is_sound_stall(drain, &stall))
        return MALFORMED;
    if (stall.cause == LS_STALL_BUSY && stall.duration_ns >= LONG_STALL_NS)
        drain->long_stall = LS_MAX(drain->long_stall, stall.id);
    stall.start_ns = wall_ns(drain, stall.start_ns);
    ls_store_put_stall(drain->store, drain->follower->origin, &stall);
    return STORED;
}

static enum verdict take_victims(struct drain *drain, const struct ls_record *record) {
    const struct ls_victims *victims = (const void *)(record + 1);
    if (victims->io_events >= LS_PLAUSIBLE_MOST)
        return MALFORMED;
    ls_store_set_victims(drain->store, drain->follower->origin.loop, victims);
    return STORED;
}

static enum verdict take_death(struct drain *drain, const struct ls_record *record) {
    const struct ls_death *death = (const void *)(record + 1);
    const struct ls_follower *follower = drain->follower;
    if (!death->pid || death->pid > INT32_MAX || !death->signal || death->signal >= NSIG ||
        !is_plausible_time(drain, death->time_ns))
        return MALFORMED;
    struct ls_reaping reaping = {
        .time_ns = ls_follower_host_ns(follower, LS_MIN(death->time_ns, drain->now_ns)),
        .pid = death->pid,
        .signal = death->signal,
        .reaper_pid = follower->process.pid,
        .reaper_owner = follower->owner,
    };
    /* A pid of 0 would pass for the collector's own word. */
    if (reaping.reaper_pid)
        ls_deaths_add_reaping(&drain->state->deaths, reaping);
    return STORED;
}

/* Rewrites the record, which is our own copy. */
static enum verdict take_spans(struct drain *drain, const struct ls_record *record) {
    if (drain->follower->traced && drain->state->short_of_space) {
        drain->dropped_spans++;
        return STORED;
    }
    struct ls_span *spans = (struct ls_span *)(record + 1);
    uint64_t *end_ns = &drain->follower->cursor.spans_end_ns;
    size_t kept = 0;
    for (size_t i = 0; i < record->size / sizeof(*spans); i++) {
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
        span.start_ns = wall_ns(drain, span.start_ns);
        spans[kept++] = span;
    }
    ls_store_add_spans(drain->store, drain->follower->origin.loop, spans, kept);
    return STORED;
}

static int64_t find_stall(struct drain *drain, uint64_t number) {
    if (number != drain->found_number) {
        drain->found_number = number;
        drain->found_id = ls_store_find_stall(drain->store, drain->follower->origin.loop, number);
    }
    return drain->found_id;
}

static int64_t resolve(struct drain *drain, struct ls_stack_key key) {
    int64_t stack = ls_stacks_resolve(drain->state, drain->follower, &drain->ring, key);
    drain->dropped_stacks += stack == LS_STACK_DROPPED;
    return LS_MAX(stack, 0);
}

static struct ls_stack_key key_of(uint64_t frames, uint64_t later) {
    return (struct ls_stack_key){frames, LS_NO_RECORD, LS_NO_RECORD, later, 0};
}

/* The stall's samples so far that had the one stack should have had the other. */
static void replace_stack(struct drain *drain, int64_t stall, struct ls_stack_key from,
                          struct ls_stack_key to) {
    if (stall)
        ls_store_refine_samples(drain->store, stall, resolve(drain, from), resolve(drain, to));
}

static int64_t resolve_sample(struct drain *drain, int64_t stall, const struct ls_sample *sample) {
    struct ls_stack_key key = {sample->frames, sample->snapshot, sample->maps, sample->later,
                               ls_unseen_count(&drain->follower->unseen, sample)};
    if (key.unseen)
        replace_stack(drain, stall, key_of(sample->frames, LS_NO_RECORD), key);
    return resolve(drain, key);
}

static enum verdict take_sample(struct drain *drain, const struct ls_record *record) {
    struct ls_sample whole = {.later = LS_NO_RECORD};
    const struct ls_sample *sample =
        memcpy(&whole, record + 1, LS_MIN(record->size, sizeof(whole)));
    if (sample->phase > LS_PHASE_WAIT || sample->queue >= LS_QUEUE_COUNT ||
        sample->state > LS_STATE_PAUSED || !is_plausible_time(drain, sample->time_ns) ||
        !is_plausible_length(drain, sample->weight_ns))
        return MALFORMED;
    if (sample->phase == LS_PHASE_WAIT)
        return STORED;

    int64_t stall = find_stall(drain, sample->stall_id);
    if (sample->stall_id && !stall) {
        /* Its stall has yet to be written, or else the work ended short of the threshold. */
        uint64_t patience_ns = drain->header->identity.threshold_ns + 250 * LS_MS;
        bool young = sample->time_ns <= drain->now_ns + LS_SECOND &&
                     drain->now_ns < sample->time_ns + patience_ns;
        return young && !drain->final ? TOO_EARLY : STORED;
    }
    const char *syscall = sample->syscall < 0 ? NULL : ls_syscall_name(sample->syscall);
    struct ls_stored_sample stored = {
        .stall = stall,
        .stack = resolve_sample(drain, stall, sample),
        .time_ns = wall_ns(drain, sample->time_ns),
        .weight_ns = sample->weight_ns,
        .phase = sample->phase,
        .queue = sample->queue,
        .state = sample->state,
        .syscall = syscall ? syscall : "",
    };
    ls_store_add_sample(drain->store, drain->follower->origin, &stored);
    return STORED;
}

static enum verdict take_refine(struct drain *drain, const struct ls_record *record) {
    const struct ls_refine *refine = (const void *)(record + 1);
    replace_stack(drain, find_stall(drain, refine->stall_id), key_of(refine->frames, LS_NO_RECORD),
                  key_of(refine->better, LS_NO_RECORD));
    return STORED;
}

static enum verdict take_return(struct drain *drain, const struct ls_record *record) {
    const struct ls_return *call = (const void *)(record + 1);
    replace_stack(drain, find_stall(drain, call->stall_id), key_of(call->frames, LS_NO_RECORD),
                  key_of(call->frames, call->later));
    return STORED;
}

/* Types without a function are read when a sample refers to them. */
static const struct {
    size_t least_size;
    enum verdict (*take)(struct drain *drain, const struct ls_record *record);
} record_types[] = {
    [LS_RECORD_STALL] = {sizeof(struct ls_stall), take_stall},
    [LS_RECORD_VICTIMS] = {sizeof(struct ls_victims), take_victims},
    [LS_RECORD_SPANS] = {sizeof(struct ls_span), take_spans},
    [LS_RECORD_SAMPLE] = {LS_SAMPLE_LEAST_BYTES, take_sample},
    [LS_RECORD_RETURN] = {sizeof(struct ls_return), take_return},
    [LS_RECORD_REFINE] = {sizeof(struct ls_refine), take_refine},
    [LS_RECORD_FRAMES] = {0, NULL},
    [LS_RECORD_SNAPSHOT] = {0, NULL},
    [LS_RECORD_MAPS] = {0, NULL},
    [LS_RECORD_SCRIPT] = {0, NULL},
    [LS_RECORD_DEATH] = {sizeof(struct ls_death), take_death},
};

static enum verdict take(struct drain *drain, const struct ls_record *record) {
    if (!record || record->type < LS_RECORD_STALL || record->type >= LS_COUNTOF(record_types) ||
        record->size < record_types[record->type].least_size ||
        record->sequence >= LS_PLAUSIBLE_MOST)
        return MALFORMED;
    return record_types[record->type].take ? record_types[record->type].take(drain, record)
                                           : STORED;
}

/* A sample can come before its stall's first record, so stalls go first. Taking one twice, because
 * the samples stopped short of it, changes nothing. */
static void take_stalls(struct drain *drain) {
    const struct ls_record *record;
    for (uint64_t at = drain->ring.start; (record = ls_ring_record(&drain->ring, at));
         at += ls_record_bytes(record->size)) {
        if (record->type == LS_RECORD_STALL)
            take(drain, record);
    }
}

/* Adds the records that were lost to `*lost`. */
static int take_ring(struct drain *drain, struct ls_ring_cursor *cursor, uint64_t *lost,
                     struct ls_error *err) {
    bool stalls_first = drain->ring.id == LS_RING_SAMPLES;
    if (stalls_first) {
        ls_stacks_begin(drain->state->stacks);
        take_stalls(drain);
    }
    for (cursor->position = drain->ring.start; cursor->position < drain->ring.end;) {
        const struct ls_record *record = ls_ring_record(&drain->ring, cursor->position);
        bool taken = record && stalls_first && record->type == LS_RECORD_STALL;
        enum verdict verdict = taken ? STORED : take(drain, record);
        if (verdict == TOO_EARLY)
            return 0;
        if (verdict == MALFORMED || record->sequence < cursor->sequence)
            return ls_fail(err, -EBADMSG, "its records are damaged");
        *lost += record->sequence - cursor->sequence;
        cursor->sequence = record->sequence + 1;
        cursor->position += ls_record_bytes(record->size);
    }
    return 0;
}

static int drain_ring(struct drain *drain, enum ls_ring_id id, uint64_t *lost,
                      struct ls_error *err) {
    struct ls_ring_cursor *cursor = &drain->follower->cursor.rings[id];
    const struct ls_ring *ring = &drain->header->rings[id];
    *lost = ls_minus(ring->refused, cursor->refused);
    cursor->refused += *lost;
    if (ring->head == cursor->position)
        return 0;
    int rc =
        ls_ring_copy(drain->follower->fd, drain->header, id, cursor->position, &drain->ring, err);
    if (rc == 0)
        rc = take_ring(drain, cursor, lost, err);
    free(drain->ring.bytes);
    return rc;
}

int ls_records_drain(struct ls_pass_state *state, struct ls_follower *follower,
                     const struct ls_header *header, bool final, struct ls_error *err) {
    const struct ls_collector_options *options = &state->options;
    uint64_t now_ns = ls_pass_host_ns(state) + (uint64_t)follower->skew_ns;
    struct drain drain = {state,  options->store,   follower,
                          header, .now_ns = now_ns, .final = final};
    struct ls_cursor before = follower->cursor;
    uint64_t lost[LS_RING_COUNT];
    for (unsigned id = 0; id < LS_RING_COUNT; id++) {
        int rc = drain_ring(&drain, id, &lost[id], err);
        if (rc < 0)
            return rc;
        ls_store_add_drops(drain.store, follower->origin, (enum ls_drop)id, lost[id]);
    }
    ls_store_add_drops(drain.store, follower->origin, LS_DROP_SPANS, drain.dropped_spans);
    ls_store_add_drops(drain.store, follower->origin, LS_DROP_STACKS, drain.dropped_stacks);
    if (lost[LS_RING_STALLS])
        ls_store_end_overtaken_stalls(drain.store, follower->origin);

    if (drain.long_stall > follower->long_stall && options->on_long && !final) {
        follower->long_stall = drain.long_stall;
        options->on_long(options->context, find_stall(&drain, drain.long_stall));
    }
    return memcmp(&before, &follower->cursor, sizeof(before)) != 0;
}
