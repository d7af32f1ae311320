#include "query/intervals/overhang.h"

#include "query/intervals/delay.h"

/* A row begins and ends when the collector passed, which is once a second, soon after the edge of
 * its cell. So the true edge lies within a pass of the nominal one; a second pass is allowed before
 * it, as the collector may have been late. */
#define BEFORE_EDGE_NS (2 * LS_SECOND)
#define AFTER_EDGE_NS LS_SECOND

/* Clipping every stall to its steps would read them all. One that is shorter than this part of a
 * step moves at most 5% of the step's time by being counted wholly where it ends. */
enum { NEGLIGIBLE_PART = 20 };

struct ls_crossing {
    int64_t loop;
    uint64_t id, start_ns, end_ns;
    uint64_t busy_ns;  /* What the busy metric has of it, or 0. */
    uint64_t delay_ns; /* What lag is to have: the time up to `end_ns`. */
    uint64_t lost_ns;  /* What the row in which it ends has of it as `suspended_ns`. */
    bool is_outside, is_hold;
    const struct ls_stall *loading; /* Its record, if it is start-up; else NULL. */
};

struct search {
    struct ls_scope *scope;
    struct ls_overhangs *found;
};

static int compare_crossings(const void *left, const void *right) {
    const struct ls_crossing *a = left, *b = right;
    if (a->loop != b->loop)
        return LS_COMPARE(a->loop, b->loop);
    return a->end_ns != b->end_ns ? LS_COMPARE(a->end_ns, b->end_ns) : LS_COMPARE(a->id, b->id);
}

static void add_crossing(const struct search *search, const struct ls_stall *stall,
                         const struct ls_loop_row *loop) {
    bool counted =
        stall->state == LS_STALL_ENDED || (stall->state == LS_STALL_CUT && !loop->killed);
    struct ls_crossing crossing = {
        .loop = loop->id,
        .id = stall->id,
        .start_ns = stall->start_ns,
        .end_ns = stall->start_ns + stall->duration_ns,
        .busy_ns = counted && ls_stall_is_busy(stall) ? ls_stall_own_ns(stall) : 0,
        .delay_ns = ls_stall_delay_ns(stall, loop->threshold_ns),
        .lost_ns =
            ls_stall_is_busy(stall) && stall->system_ns != LS_UNKNOWN ? stall->suspended_ns : 0,
        .is_outside = stall->resumed,
        .is_hold = stall->cause == LS_STALL_OVERSLEPT,
    };
    if (ls_stall_is_loading(stall, loop->threshold_ns) &&
        ls_stall_phase(stall) != LS_PHASE_STARTUP) {
        struct ls_stall *kept = ls_scope_alloc(search->scope, sizeof(*kept));
        if (kept)
            *kept = *stall;
        crossing.loading = kept;
    }
    if (stall->duration_ns > 0 && (crossing.delay_ns || crossing.loading))
        LS_SCOPE_PUSH(search->scope, search->found->crossing, crossing);
}

static void add_stalls(const struct search *search, const struct ls_filter *filter,
                       enum ls_stall_set set, uint64_t least_ns) {
    struct ls_rows rows = ls_read_stalls(search->scope->store, filter, set, least_ns);
    for (struct ls_stall_row row; ls_next_stall(&rows, &row);) {
        const struct ls_stall *stall = &row.stall;
        const struct ls_loop_row *loop = ls_scope_loop(search->scope, row.loop);
        if (!loop)
            continue;
        add_crossing(search, stall, loop);
        if ((set == LS_STALLS_OPEN || set == LS_STALLS_CUT) &&
            !ls_stall_is_loading(stall, loop->threshold_ns))
            LS_SCOPE_PUSH(search->scope, search->found->unfinished, row);
    }
}

static void add_stalls_near(const struct search *search, uint64_t edge_ns) {
    struct ls_filter near = search->scope->filter;
    near.since_ns = ls_minus(edge_ns, BEFORE_EDGE_NS);
    near.until_ns = edge_ns + AFTER_EDGE_NS;
    add_stalls(search, &near, LS_STALLS_OLDEST_FIRST, 0);
}

static void add_finished_stalls(const struct search *search, uint64_t step_ns, bool for_lag) {
    const struct ls_filter *filter = &search->scope->filter;
    struct ls_cover cover;
    ls_tiers_cover(search->scope->store, filter->run, filter->since_ns, filter->until_ns, step_ns,
                   &cover);
    struct ls_filter covered = *filter;
    covered.since_ns = filter->since_ns > 0 ? ls_minus(cover.from_ns, BEFORE_EDGE_NS) : 0;
    covered.until_ns = filter->until_ns < UINT64_MAX ? cover.to_ns + AFTER_EDGE_NS : UINT64_MAX;
    add_stalls(search, &covered, for_lag ? LS_STALLS_UNEVEN : LS_STALLS_LOADING, 0);
    if (!for_lag)
        return;
    if (filter->since_ns > 0)
        add_stalls_near(search, cover.from_ns);
    if (filter->until_ns < UINT64_MAX)
        add_stalls_near(search, cover.to_ns);
    if (step_ns)
        add_stalls(search, filter, LS_STALLS_LONGEST_FIRST, step_ns / NEGLIGIBLE_PART);
}

void ls_overhangs_find(struct ls_scope *scope, const struct ls_sweep *sweep,
                       struct ls_overhangs *overhangs) {
    struct search search = {scope, overhangs};
    *overhangs = (struct ls_overhangs){0};
    struct ls_filter filter = scope->filter;
    add_stalls(&search, &filter, LS_STALLS_OPEN, 0);
    for (size_t i = 0; i < ls_scope_loop_count(scope); i++) {
        filter.loop = ls_scope_loops(scope)[i].id;
        if (ls_scope_loops(scope)[i].killed)
            add_stalls(&search, &filter, LS_STALLS_CUT, 0);
    }
    overhangs->for_lag = sweep->metrics >> LS_METRIC_LAG & 1;
    add_finished_stalls(&search, sweep->step_ns, overhangs->for_lag);
    LS_ARRAY_SORT(overhangs->crossing, compare_crossings);
}

void ls_overhangs_done(struct ls_overhangs *overhangs) {
    free(overhangs->crossing.items);
    free(overhangs->unfinished.items);
}

/* The value that the stall adds to the metric when it ends, or 0. */
static uint64_t value_ns(const struct ls_stall *stall, unsigned metric) {
    const struct ls_drain *drain = &stall->drain;
    if (stall->cause != LS_STALL_BUSY)
        return metric == LS_METRIC_THREADPOOL_WAIT && stall->cause == LS_STALL_POOL
                   ? stall->duration_ns
                   : 0;
    switch (metric) {
    case LS_METRIC_BUSY:
        return ls_stall_is_busy(stall) ? ls_stall_own_ns(stall) : 0;
    case LS_METRIC_CALLBACK:
        return ls_stall_is_busy(stall)
                   ? LS_MAX(stall->callback.ns, drain->tick_ns + drain->microtask_ns)
                   : 0;
    case LS_METRIC_TICK:
        return drain->tick_ns;
    case LS_METRIC_MICROTASK:
        return drain->microtask_ns;
    default:
        return metric == ls_stall_phase(stall) ? ls_split_ns(stall->time_ns[metric]) : 0;
    }
}

/* The stall's record has each value at least, but a callback's may also hold GC. */
static void forget_value(struct ls_histogram *histogram, uint64_t least_ns, uint64_t most_ns) {
    unsigned bucket = ls_bucket_of(least_ns), top = LS_BUCKET_COUNT - 1;
    while (bucket < ls_bucket_of(most_ns) && !histogram->buckets[bucket])
        bucket++;
    if (!least_ns || !histogram->buckets[bucket])
        return;
    histogram->buckets[bucket]--;
    histogram->count--;
    histogram->sum_ns = ls_minus(histogram->sum_ns, least_ns);
    while (top > 0 && !histogram->buckets[top])
        top--;
    if (top < ls_bucket_of(histogram->max_ns))
        histogram->max_ns = histogram->count ? (uint64_t)ls_bucket_middle_ns(top) : 0;
}

/* Moves the part of the stall that lies in the group from its phases to start-up. */
static void move_to_startup(const struct ls_stall *stall, double part, bool ends_here,
                            unsigned measures, struct ls_group *group) {
    for (unsigned phase = 0; phase < LS_PHASE_STARTUP; phase++) {
        uint64_t *split = group->usage.time_ns[ls_usage_phase_of(phase, measures)];
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            uint64_t ns =
                LS_MIN(split[queue], (uint64_t)(part * (double)stall->time_ns[phase][queue]));
            split[queue] -= ns;
            group->usage.time_ns[LS_PHASE_STARTUP][queue] += ns;
        }
    }
    group->usage.suspended_ns =
        ls_minus(group->usage.suspended_ns, (uint64_t)(part * (double)stall->suspended_ns));
    struct ls_histogram *metrics = group->interval.metrics;
    for (unsigned i = 0; i < LS_METRIC_RECORDED && ends_here; i++)
        forget_value(&metrics[i], value_ns(stall, i), stall->duration_ns);
    if (ends_here && metrics[LS_PHASE_STARTUP].count)
        ls_histogram_add(&metrics[LS_PHASE_STARTUP], stall->duration_ns);
}

static void correct_lag(const struct ls_crossing *stall, struct ls_group *group) {
    uint64_t from_ns = group->interval.start_ns, to_ns = group->interval.end_ns;
    if (stall->busy_ns && stall->end_ns <= to_ns)
        group->clipped.buckets[ls_bucket_of(stall->busy_ns)]++;
    double least_ns = (double)ls_minus(stall->end_ns, to_ns);
    double most_ns = (double)LS_MIN(stall->delay_ns, stall->end_ns - from_ns);
    ls_lag_add_part(&group->lag, least_ns, most_ns);
    if (stall->is_hold && most_ns > least_ns) {
        group->usage.held_ns += (uint64_t)(most_ns - least_ns);
        group->usage.longest_hold_ns = LS_MAX(group->usage.longest_hold_ns, stall->delay_ns);
    }
    if (stall->is_outside && most_ns > least_ns)
        group->lag.observed_ns += most_ns - least_ns;
}

static void correct(const struct ls_overhangs *overhangs, const struct ls_crossing *stall,
                    unsigned measures, struct ls_group *group) {
    uint64_t from_ns = group->interval.start_ns, to_ns = group->interval.end_ns;
    uint64_t within_ns = LS_MIN(stall->end_ns, to_ns) - LS_MAX(stall->start_ns, from_ns);
    bool is_whole = within_ns == stall->end_ns - stall->start_ns;
    /* The watchdog is stopped along with the loop, and so books a long stop only when it is over.
     */
    if (!is_whole && !stall->loading)
        group->usage.suspended_ns =
            ls_minus(group->usage.suspended_ns +
                         ls_scaled(stall->lost_ns, within_ns, stall->end_ns - stall->start_ns),
                     stall->end_ns <= to_ns ? stall->lost_ns : 0);
    if (stall->loading)
        move_to_startup(stall->loading, (double)within_ns / (double)stall->loading->duration_ns,
                        stall->end_ns <= to_ns && stall->loading->state != LS_STALL_OPEN, measures,
                        group);
    else if (overhangs->for_lag && !(is_whole && stall->busy_ns == stall->delay_ns))
        correct_lag(stall, group);
}

void ls_overhangs_correct(const struct ls_overhangs *overhangs, const struct ls_loop_row *loop,
                          struct ls_group *group) {
    const struct ls_crossing *all = overhangs->crossing.items;
    const struct ls_crossing before = {loop->id, UINT64_MAX, .end_ns = group->interval.start_ns};
    size_t low = 0, count = overhangs->crossing.count;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_crossings(&all[middle], &before) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    /* One loop's stalls do not overlap. One that was found in two ways is there twice. */
    for (size_t i = low;
         i < count && all[i].loop == loop->id && all[i].start_ns < group->interval.end_ns; i++) {
        if (i == 0 || all[i].id != all[i - 1].id)
            correct(overhangs, &all[i], loop->measures, group);
    }
}

void ls_overhangs_add_unfinished(const struct ls_overhangs *overhangs, unsigned metrics,
                                 struct ls_group *group) {
    for (const struct ls_stall_row *row = NULL;
         (row = LS_ARRAY_NEXT(overhangs->unfinished, row));) {
        for (unsigned i = 0; i < LS_METRIC_RECORDED && row->loop == group->loop->id; i++) {
            uint64_t ns = metrics >> i & 1 ? value_ns(&row->stall, i) : 0;
            if (ns)
                ls_histogram_add(&group->interval.metrics[i], ns);
        }
    }
}
