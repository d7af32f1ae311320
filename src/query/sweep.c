#include "query/sweep.h"

#include <math.h>
#include <string.h>

#include "query/classify.h"

void ls_usage_add(struct ls_usage *into, const struct ls_usage *from) {
    into->wait_ns += from->wait_ns;
    into->measures |= from->measures;
    into->counts.iterations += from->counts.iterations;
    into->counts.callbacks += from->counts.callbacks;
    into->counts.ticks += from->counts.ticks;
    into->counts.microtasks += from->counts.microtasks;
    into->counts.yields += from->counts.yields;
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            into->time_ns[phase][queue] += from->time_ns[phase][queue];
    }
}

uint64_t ls_usage_phase_ns(const struct ls_usage *usage, unsigned phase) {
    uint64_t total_ns = 0;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        total_ns += usage->time_ns[phase][queue];
    return total_ns;
}

uint64_t ls_usage_busy_ns(const struct ls_usage *usage) {
    uint64_t total_ns = ls_usage_phase_ns(usage, LS_PHASE_MERGED);
    for (unsigned phase = 0; phase < LS_PHASE_OUTSIDE; phase++)
        total_ns += ls_usage_phase_ns(usage, phase);
    return total_ns;
}

uint64_t ls_usage_wall_ns(const struct ls_usage *usage) {
    return usage->wait_ns + ls_usage_busy_ns(usage) + ls_usage_phase_ns(usage, LS_PHASE_OUTSIDE) +
           ls_usage_phase_ns(usage, LS_PHASE_STARTUP);
}

double ls_usage_busy_share(const struct ls_usage *usage) {
    uint64_t busy_ns = ls_usage_busy_ns(usage), running_ns = busy_ns + usage->wait_ns;
    return running_ns ? (double)busy_ns / (double)running_ns : NAN;
}

static int compare_by_loop(const void *left, const void *right) {
    const struct ls_interval_key *a = left, *b = right;
    if (a->loop != b->loop)
        return LS_COMPARE(a->loop, b->loop);
    return a->time_ns != b->time_ns ? LS_COMPARE(a->time_ns, b->time_ns) : LS_COMPARE(a->id, b->id);
}

static int compare_by_step(const void *left, const void *right) {
    const struct ls_interval_key *a = left, *b = right;
    return a->time_ns != b->time_ns ? LS_COMPARE(a->time_ns, b->time_ns) : compare_by_loop(a, b);
}

static void sort(UT_array *array, int (*compare)(const void *, const void *)) {
    if (utarray_len(array) > 1)
        utarray_sort(array, compare);
}

void ls_sweep_keys(struct ls_scope *scope, uint64_t step_ns, bool by_step, UT_array *keys) {
    struct ls_filter filter = scope->filter;
    if (ls_scope_loop_count(scope) == 1)
        filter.loop = ls_scope_loops(scope)->id;
    struct ls_cover cover;
    ls_tiers_cover(scope->store, filter.run, filter.since_ns, filter.until_ns, step_ns, &cover);

    utarray_init(keys, LS_ARRAY_OF(struct ls_interval_key));
    for (size_t i = 0; i < cover.count && ls_scope_loop_count(scope) > 0; i++) {
        struct ls_rows rows = ls_read_interval_keys(scope->store, &filter, &cover.pieces[i]);
        for (struct ls_interval_key key; ls_next_interval_key(&rows, &key);) {
            key.time_ns = by_step ? ls_round_down(key.time_ns, step_ns) : key.time_ns;
            if (ls_scope_loop(scope, key.loop))
                utarray_push_back(keys, &key);
        }
    }
    sort(keys, by_step ? compare_by_step : compare_by_loop);
}

/* A stall that may cross the edge of a group. `busy` counts an iteration where it ends, and never
 * if it does not, while lag needs each part of it counted where it fell. */
struct crossing {
    int64_t loop;
    uint64_t id, start_ns, end_ns, length_ns;
    bool counted; /* It is in `busy`. */
};

static int compare_crossings(const void *left, const void *right) {
    const struct crossing *a = left, *b = right;
    return a->loop != b->loop ? LS_COMPARE(a->loop, b->loop) : LS_COMPARE(a->id, b->id);
}

static void add_crossings(struct ls_scope *scope, struct ls_filter filter, enum ls_stall_set set,
                          uint64_t least_ns, UT_array *crossings) {
    struct ls_rows rows = ls_read_stalls(scope->store, &filter, set, least_ns);
    for (struct ls_stall_row row; ls_next_stall(&rows, &row);) {
        const struct ls_stall *stall = &row.stall;
        const struct ls_loop_row *loop = ls_scope_loop(scope, row.loop);
        if (!loop || !ls_stall_is_busy(stall))
            continue;
        struct crossing crossing = {
            .loop = row.loop,
            .id = stall->id,
            .start_ns = stall->start_ns,
            .end_ns = stall->start_ns + stall->duration_ns,
            .length_ns = ls_minus(stall->duration_ns, stall->suspended_ns),
            .counted =
                stall->state == LS_STALL_ENDED || (stall->state == LS_STALL_CUT && !loop->killed),
        };
        utarray_push_back(crossings, &crossing);
    }
}

static void add_crossings_near(struct ls_scope *scope, uint64_t edge_ns, UT_array *crossings) {
    /* Rows begin and end when the collector passed, which is near the edges of their cells. */
    struct ls_filter near = scope->filter;
    near.since_ns = ls_minus(edge_ns, 2 * LS_SECOND);
    near.until_ns = edge_ns + LS_SECOND;
    add_crossings(scope, near, LS_STALLS_OLDEST_FIRST, 0, crossings);
}

static void find_crossings(struct ls_scope *scope, uint64_t step_ns, UT_array *crossings) {
    struct ls_filter filter = scope->filter;
    struct ls_cover cover;
    ls_tiers_cover(scope->store, filter.run, filter.since_ns, filter.until_ns, step_ns, &cover);
    if (filter.since_ns > 0)
        add_crossings_near(scope, cover.from_ns, crossings);
    if (filter.until_ns < UINT64_MAX)
        add_crossings_near(scope, cover.to_ns, crossings);
    /* A stall that is a small part of a step changes little by being wholly in one. */
    if (step_ns)
        add_crossings(scope, filter, LS_STALLS_LONGEST_FIRST, step_ns / 20, crossings);
    add_crossings(scope, filter, LS_STALLS_OPEN, 0, crossings);
    for (size_t i = 0; i < ls_scope_loop_count(scope); i++) {
        filter.loop = ls_scope_loops(scope)[i].id;
        if (ls_scope_loops(scope)[i].killed)
            add_crossings(scope, filter, LS_STALLS_CUT, 0, crossings);
    }
    sort(crossings, compare_crossings);
}

static void clip(const struct crossing *stall, struct ls_group *group) {
    uint64_t from_ns = group->interval.start_ns, to_ns = group->interval.end_ns;
    bool ends_here = stall->counted && stall->end_ns <= to_ns;
    if (stall->end_ns <= from_ns || stall->start_ns >= to_ns ||
        (ends_here && stall->start_ns >= from_ns))
        return;
    uint64_t *bucket =
        &group->interval.metrics[LS_METRIC_BUSY].buckets[ls_bucket_of(stall->length_ns)];
    if (ends_here && *bucket > 0)
        --*bucket;
    double scale = (double)stall->length_ns / (double)(stall->end_ns - stall->start_ns);
    ls_lag_add_part(&group->lag, scale * (double)ls_minus(stall->end_ns, to_ns),
                    scale * (double)(stall->end_ns - LS_MAX(stall->start_ns, from_ns)));
}

static void clip_loop(const UT_array *crossings, int64_t loop, struct ls_group *group) {
    const struct crossing *all = utarray_front(crossings);
    size_t low = 0, count = utarray_len(crossings);
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].loop < loop)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < count && all[i].loop == loop; i++) {
        if (i == 0 || all[i].id != all[i - 1].id)
            clip(&all[i], group);
    }
}

static void add_usage(const struct ls_interval *interval, const struct ls_loop_row *loop,
                      struct ls_usage *into) {
    struct ls_usage usage = {interval->wait_ns, .counts = interval->counts,
                             .measures = loop->measures};
    memcpy(usage.time_ns, interval->time_ns, sizeof(interval->time_ns));
    for (unsigned phase = 0; phase < LS_PHASE_OUTSIDE && !(loop->measures & LS_MEASURES_PHASES);
         phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            usage.time_ns[LS_PHASE_MERGED][queue] += usage.time_ns[phase][queue];
            usage.time_ns[phase][queue] = 0;
        }
    }
    ls_usage_add(into, &usage);
}

static bool wants(const struct ls_sweep *sweep, unsigned metric) {
    return sweep->metrics >> metric & 1;
}

static bool by_loop(const struct ls_sweep *sweep) {
    return !sweep->step_ns || sweep->each_loop;
}

static bool same_group(const struct ls_sweep *sweep, const struct ls_interval_key *a,
                       const struct ls_interval_key *b) {
    return (!sweep->step_ns || a->time_ns == b->time_ns) && (!by_loop(sweep) || a->loop == b->loop);
}

/* Adds the rows that `first`'s loop has in its group, and returns the next row. */
static const struct ls_interval_key *add_loop(struct ls_scope *scope, const struct ls_sweep *sweep,
                                              const struct ls_interval_key *first,
                                              const struct ls_interval_key *end,
                                              struct ls_group *group) {
    const struct ls_loop_row *loop = ls_scope_loop(scope, first->loop);
    unsigned metrics = wants(sweep, LS_METRIC_LAG) ? 1U << LS_METRIC_BUSY : 0;
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (wants(sweep, i) && ls_metric_is_measured(i, loop->measures))
            metrics |= 1U << i;
    }
    memset(&group->interval, 0, offsetof(struct ls_interval, metrics));
    const struct ls_interval_key *key = first;
    for (; key < end && key->loop == first->loop && same_group(sweep, key, first); key++)
        ls_read_interval(scope->store, key->id, metrics, &group->interval);
    add_usage(&group->interval, loop, &group->usage);
    return key;
}

static void finish_group(const struct ls_sweep *sweep, struct ls_group *group) {
    struct ls_histogram *metrics = group->interval.metrics;
    if (wants(sweep, LS_METRIC_LAG)) {
        group->lag.observed_ns = (double)(group->usage.wait_ns + ls_usage_busy_ns(&group->usage));
        ls_lag_add_busy(&group->lag, &metrics[LS_METRIC_BUSY]);
    }
    sweep->visit(group, sweep->context);

    group->usage = (struct ls_usage){0};
    if (wants(sweep, LS_METRIC_LAG))
        group->lag = (struct ls_lag){0};
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (metrics[i].count && !(sweep->running >> i & 1))
            metrics[i] = (struct ls_histogram){0};
    }
}

const struct ls_histogram *ls_sweep(struct ls_scope *scope, const struct ls_sweep *sweep) {
    struct ls_group *group = ls_scope_alloc(scope, sizeof(*group));
    if (!group)
        return NULL;
    UT_array keys, crossings;
    ls_sweep_keys(scope, sweep->step_ns, sweep->step_ns, &keys);
    utarray_init(&crossings, LS_ARRAY_OF(struct crossing));
    if (wants(sweep, LS_METRIC_LAG) && utarray_len(&keys))
        find_crossings(scope, sweep->step_ns, &crossings);

    const struct ls_interval_key *key = utarray_front(&keys);
    for (const struct ls_interval_key *end = key ? key + utarray_len(&keys) : NULL; key != end;) {
        const struct ls_interval_key *first = key;
        key = add_loop(scope, sweep, first, end, group);
        clip_loop(&crossings, first->loop, group);
        if (key < end && same_group(sweep, key, first))
            continue;
        group->loop = by_loop(sweep) ? ls_scope_loop(scope, first->loop) : NULL;
        group->time_ns = first->time_ns;
        finish_group(sweep, group);
    }
    utarray_done(&keys);
    utarray_done(&crossings);
    return group->interval.metrics;
}
