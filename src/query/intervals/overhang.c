#include "query/intervals/overhang.h"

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
    uint64_t id, start_ns, end_ns, length_ns;
    bool counted; /* It is in the histograms. */
};

struct search {
    struct ls_scope *scope;
    struct ls_overhangs *found;
};

static int compare_crossings(const void *left, const void *right) {
    const struct ls_crossing *a = left, *b = right;
    return a->loop != b->loop ? LS_COMPARE(a->loop, b->loop) : LS_COMPARE(a->id, b->id);
}

static void add_stalls(const struct search *search, const struct ls_filter *filter,
                       enum ls_stall_set set, uint64_t least_ns) {
    struct ls_rows rows = ls_read_stalls(search->scope->store, filter, set, least_ns);
    for (struct ls_stall_row row; ls_next_stall(&rows, &row);) {
        const struct ls_stall *stall = &row.stall;
        const struct ls_loop_row *loop = ls_scope_loop(search->scope, row.loop);
        if (!loop)
            continue;
        struct ls_crossing crossing = {
            .loop = row.loop,
            .id = stall->id,
            .start_ns = stall->start_ns,
            .end_ns = stall->start_ns + stall->duration_ns,
            .length_ns = ls_minus(stall->duration_ns, stall->suspended_ns),
            .counted =
                stall->state == LS_STALL_ENDED || (stall->state == LS_STALL_CUT && !loop->killed),
        };
        if (ls_stall_is_busy(stall) && stall->duration_ns > 0)
            LS_SCOPE_PUSH(search->scope, search->found->crossing, crossing);
        if (set == LS_STALLS_OPEN || set == LS_STALLS_CUT)
            LS_SCOPE_PUSH(search->scope, search->found->unfinished, row);
    }
}

static void add_stalls_near(const struct search *search, uint64_t edge_ns) {
    struct ls_filter near = search->scope->filter;
    near.since_ns = ls_minus(edge_ns, BEFORE_EDGE_NS);
    near.until_ns = edge_ns + AFTER_EDGE_NS;
    add_stalls(search, &near, LS_STALLS_OLDEST_FIRST, 0);
}

static void add_stalls_at_edges(const struct search *search, uint64_t step_ns) {
    const struct ls_filter *filter = &search->scope->filter;
    struct ls_cover cover;
    ls_tiers_cover(search->scope->store, filter->run, filter->since_ns, filter->until_ns, step_ns,
                   &cover);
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
    if (sweep->metrics >> LS_METRIC_LAG & 1)
        add_stalls_at_edges(&search, sweep->step_ns);
    else
        overhangs->crossing.count = 0;
    LS_ARRAY_SORT(overhangs->crossing, compare_crossings);
}

void ls_overhangs_done(struct ls_overhangs *overhangs) {
    free(overhangs->crossing.items);
    free(overhangs->unfinished.items);
}

static void clip(const struct ls_crossing *stall, struct ls_group *group) {
    uint64_t from_ns = group->interval.start_ns, to_ns = group->interval.end_ns;
    bool ends_here = stall->counted && stall->end_ns <= to_ns;
    if (stall->end_ns <= from_ns || stall->start_ns >= to_ns ||
        (ends_here && stall->start_ns >= from_ns))
        return;
    if (ends_here)
        group->clipped.buckets[ls_bucket_of(stall->length_ns)]++;
    double scale = (double)stall->length_ns / (double)(stall->end_ns - stall->start_ns);
    ls_lag_add_part(&group->lag, scale * (double)ls_minus(stall->end_ns, to_ns),
                    scale * (double)(stall->end_ns - LS_MAX(stall->start_ns, from_ns)));
}

void ls_overhangs_clip(const struct ls_overhangs *overhangs, int64_t loop, struct ls_group *group) {
    const struct ls_crossing *all = overhangs->crossing.items;
    size_t low = 0, count = overhangs->crossing.count;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].loop < loop)
            low = middle + 1;
        else
            high = middle;
    }
    /* A stall that was found in two ways is there twice. */
    for (size_t i = low; i < count && all[i].loop == loop; i++) {
        if (i == 0 || all[i].id != all[i - 1].id)
            clip(&all[i], group);
    }
}

/* The value that the stall would have added to the metric had it ended, or 0. */
static uint64_t value_ns(const struct ls_stall *stall, unsigned metric) {
    const struct ls_drain *drain = &stall->drain;
    if (stall->cause != LS_STALL_BUSY)
        return metric == LS_METRIC_THREADPOOL_WAIT && stall->cause == LS_STALL_POOL
                   ? stall->duration_ns
                   : 0;
    switch (metric) {
    case LS_METRIC_BUSY:
        return ls_stall_is_busy(stall) ? ls_minus(stall->duration_ns, stall->suspended_ns) : 0;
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
