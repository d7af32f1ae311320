#include "query/intervals/sweep.h"

#include <string.h>

#include "query/intervals/overhang.h"

typedef LS_ARRAY(struct ls_interval_key) key_array;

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

/* The scope's rows: by step and then loop, or without a step by loop and then time. */
static struct ls_cover find_keys(struct ls_scope *scope, uint64_t step_ns, key_array *keys) {
    struct ls_filter filter = scope->filter;
    if (ls_scope_loop_count(scope) == 1)
        filter.loop = ls_scope_loops(scope)->id;
    struct ls_cover cover;
    ls_tiers_cover(scope->store, filter.run, filter.since_ns, filter.until_ns, step_ns, &cover);

    for (size_t i = 0; i < cover.count && ls_scope_loop_count(scope) > 0; i++) {
        struct ls_rows rows = ls_read_interval_keys(scope->store, &filter, &cover.pieces[i]);
        for (struct ls_interval_key key; ls_next_interval_key(&rows, &key);) {
            key.time_ns = step_ns ? ls_round_down(key.time_ns, step_ns) : key.time_ns;
            if (ls_scope_loop(scope, key.loop))
                LS_SCOPE_PUSH(scope, *keys, key);
        }
    }
    LS_ARRAY_SORT(*keys, step_ns ? compare_by_step : compare_by_loop);
    return cover;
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

/* The histograms that are wanted, of those that the loop has. */
static unsigned metrics_of(const struct ls_sweep *sweep, unsigned measures) {
    unsigned metrics = 0;
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++)
        metrics |= wants(sweep, i) && ls_metric_is_measured(i, measures) ? 1U << i : 0;
    return metrics;
}

static unsigned metrics_to_read(const struct ls_sweep *sweep, unsigned measures) {
    return metrics_of(sweep, measures) | (wants(sweep, LS_METRIC_LAG) ? 1U << LS_METRIC_BUSY : 0);
}

/* Adds the rows that `first`'s loop has in its group, and returns the next row. */
static const struct ls_interval_key *add_loop(struct ls_scope *scope, const struct ls_sweep *sweep,
                                              struct ls_rows *rows,
                                              const struct ls_interval_key *first,
                                              const struct ls_interval_key *end,
                                              struct ls_group *group) {
    const struct ls_loop_row *loop = ls_scope_loop(scope, first->loop);
    unsigned metrics = metrics_to_read(sweep, loop->measures);
    memset(&group->interval, 0, offsetof(struct ls_interval, metrics));
    const struct ls_interval_key *key = first;
    for (; key < end && key->loop == first->loop && same_group(sweep, key, first); key++)
        ls_add_interval(rows, key->id, metrics, &group->interval);
    ls_usage_add_interval(&group->usage, &group->interval, loop->measures);
    return key;
}

static void finish_group(const struct ls_sweep *sweep, const struct ls_overhangs *overhangs,
                         struct ls_group *group) {
    struct ls_histogram *metrics = group->interval.metrics;
    if (!ls_metric_is_measured(LS_METRIC_LAG, group->usage.measures)) {
        group->lag = (struct ls_lag){0};
    } else if (wants(sweep, LS_METRIC_LAG)) {
        group->lag.observed_ns += (double)(group->usage.wait_ns + ls_usage_busy_ns(&group->usage));
        ls_lag_add_busy(&group->lag, &metrics[LS_METRIC_BUSY], &group->clipped);
    }
    if (!sweep->step_ns)
        ls_overhangs_add_unfinished(overhangs, metrics_of(sweep, group->loop->measures), group);
    sweep->visit(group, sweep->context);

    group->usage = (struct ls_usage){0};
    if (wants(sweep, LS_METRIC_LAG)) {
        group->lag = (struct ls_lag){0};
        group->clipped = (struct ls_histogram){0};
    }
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (metrics[i].count && !(sweep->running >> i & 1))
            metrics[i] = (struct ls_histogram){0};
    }
}

struct extent {
    uint64_t from_ns, to_ns;
};

/* A row ends when the collector passed, just after its cell, and begins long before it if no
 * collector ran. That matters only where it has a stall, which the window must then have too. */
static void extend(struct extent *extent, const struct ls_group *group) {
    if (group->interval.metrics[LS_METRIC_BUSY].max_ns < group->loop->threshold_ns &&
        group->lag.max_ns < (double)group->loop->threshold_ns)
        return;
    extent->from_ns = LS_MIN(extent->from_ns, group->interval.start_ns);
    extent->to_ns = LS_MAX(extent->to_ns, group->interval.end_ns);
}

const struct ls_histogram *ls_sweep(struct ls_scope *scope, const struct ls_sweep *sweep) {
    struct ls_group *group = ls_scope_alloc(scope, sizeof(*group));
    if (!group)
        return NULL;
    key_array keys = {0};
    struct ls_overhangs overhangs;
    struct ls_cover cover = find_keys(scope, sweep->step_ns, &keys);
    struct extent extent = {cover.from_ns, cover.to_ns};
    ls_overhangs_find(scope, sweep, &overhangs);

    struct ls_rows rows = ls_read_intervals(scope->store, metrics_to_read(sweep, scope->measures));
    const struct ls_interval_key *key = keys.items;
    for (const struct ls_interval_key *end = key ? key + keys.count : NULL; key != end;) {
        const struct ls_interval_key *first = key;
        key = add_loop(scope, sweep, &rows, first, end, group);
        ls_overhangs_correct(&overhangs, ls_scope_loop(scope, first->loop), group);
        if (key < end && same_group(sweep, key, first))
            continue;
        group->loop = by_loop(sweep) ? ls_scope_loop(scope, first->loop) : NULL;
        group->time_ns = first->time_ns;
        if (!sweep->step_ns)
            extend(&extent, group);
        finish_group(sweep, &overhangs, group);
    }
    if (!sweep->step_ns && keys.count)
        ls_scope_widen(scope, extent.from_ns, extent.to_ns);
    free(keys.items);
    ls_overhangs_done(&overhangs);
    return group->interval.metrics;
}
