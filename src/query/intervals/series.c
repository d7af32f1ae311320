#include "query/intervals/series.h"

#include <errno.h>

#include "core/format.h"
#include "query/intervals/distribution.h"

#define MINUTE (60 * LS_SECOND)
#define HOUR (60 * MINUTE)

enum {
    USUAL_STEPS = 240, /* A few pixels each, on a chart of the usual width. */
    MOST_STEPS = 5000,
    /* The time that a series takes goes by loops times steps. Past this many rows the default step
     * grows, but not once the chart is down to FEWEST_STEPS. */
    USUAL_ROWS = 15000,
    FEWEST_STEPS = USUAL_STEPS / 8,
};

static uint64_t default_step(const struct ls_scope *scope) {
    static const uint64_t steps[] = {LS_SECOND,      2 * LS_SECOND, 5 * LS_SECOND, 10 * LS_SECOND,
                                     30 * LS_SECOND, MINUTE,        2 * MINUTE,    5 * MINUTE,
                                     10 * MINUTE,    30 * MINUTE,   HOUR,          3 * HOUR,
                                     6 * HOUR,       24 * HOUR};
    uint64_t span_ns = scope->to_ns - scope->from_ns;
    double loop_ns = 0;
    for (size_t i = 0; i < ls_scope_loop_count(scope); i++) {
        const struct ls_loop_row *loop = &ls_scope_loops(scope)[i];
        loop_ns +=
            (double)ls_minus(loop->end_ns ? LS_MIN(loop->end_ns, scope->to_ns) : scope->to_ns,
                             LS_MAX(loop->start_ns, scope->from_ns));
    }
    for (size_t i = 0; i < LS_COUNTOF(steps); i++) {
        /* A step is read from the coarsest rows that divide it. */
        unsigned tier = LS_TIER_COUNT - 1;
        while (steps[i] % ls_tiers[tier].step_ns)
            tier--;
        bool cheap = loop_ns / (double)ls_tiers[tier].step_ns <= USUAL_ROWS ||
                     span_ns / steps[i] <= FEWEST_STEPS;
        if (span_ns / steps[i] <= USUAL_STEPS && cheap)
            return steps[i];
    }
    return ls_round_up(span_ns / USUAL_STEPS, 24 * HOUR);
}

/* The step is rounded up to the rows that are still kept for the start of the window. */
static int choose_axis(struct ls_scope *scope, const struct ls_selector *selector,
                       struct ls_axis *axis, struct ls_error *err) {
    struct ls_cover finest;
    ls_tiers_cover(scope->store, scope->run.id, scope->from_ns, scope->from_ns + 1, LS_SECOND,
                   &finest);
    uint64_t step_ns = selector->step_ns ? selector->step_ns : default_step(scope);
    axis->step_ns = ls_round_up(step_ns, ls_tiers[finest.pieces[0].tier].step_ns);
    axis->start_ns = ls_round_down(scope->from_ns, axis->step_ns);
    /* The last moment of a recording is in it, and the end of a chosen window is not. */
    uint64_t last_ns = LS_MAX(scope->from_ns, LS_MIN(scope->to_ns, scope->filter.until_ns - 1));
    axis->count = (last_ns - axis->start_ns) / axis->step_ns + 1;
    if (axis->count > MOST_STEPS)
        return ls_fail(err, -EINVAL, "a step of %s makes %s steps; the most is %s",
                       ls_format_ns((double)axis->step_ns).text, ls_format_count(axis->count).text,
                       ls_format_count(MOST_STEPS).text);
    /* The first step is whole. */
    if (scope->filter.since_ns)
        scope->filter.since_ns = axis->start_ns;
    return 0;
}

static bool find_step(const struct ls_axis *axis, const struct ls_group *group, size_t *index) {
    *index = (group->time_ns - axis->start_ns) / axis->step_ns;
    return group->time_ns >= axis->start_ns && *index < axis->count;
}

static void add_point(const struct ls_group *group, void *context) {
    struct ls_usage_series *series = context;
    size_t index;
    if (!find_step(&series->axis, group, &index))
        return;
    series->points[index] = (struct ls_point){true, group->usage, ls_lag_summarize(&group->lag)};
    ls_usage_add(&series->total, &group->usage);
}

int ls_usage_series_read(struct ls_store *store, const struct ls_selector *selector,
                         struct ls_usage_series *series, struct ls_error *err) {
    *series = (struct ls_usage_series){0};
    struct ls_scope *scope = &series->scope;
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc < 0)
        return rc;
    rc = choose_axis(scope, selector, &series->axis, err);
    if (rc == 0)
        series->points = ls_scope_alloc(scope, series->axis.count * sizeof(*series->points));
    if (series->points)
        ls_sweep(scope, &(struct ls_sweep){.step_ns = series->axis.step_ns,
                                           .metrics = 1U << LS_METRIC_LAG,
                                           .visit = add_point,
                                           .context = series});
    return ls_scope_finish(scope, rc, err);
}

static void add_column(const struct ls_group *group, void *context) {
    struct ls_heatmap *heatmap = context;
    size_t index;
    if (!find_step(&heatmap->axis, group, &index) ||
        !ls_metric_is_measured(heatmap->metric, group->usage.measures))
        return;
    struct ls_distribution values = ls_group_distribution(group, heatmap->metric);
    struct ls_heat_column *column = &heatmap->columns[index];
    column->seen = true;
    column->p99_ns = ls_distribution_quantile_ns(values, 0.99);
    column->max_ns = ls_distribution_quantile_ns(values, 1);

    struct ls_histogram arrivals;
    if (values.lag)
        ls_lag_to_histogram(values.lag, &arrivals);
    const uint64_t *buckets = values.lag ? arrivals.buckets : values.histogram->buckets;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        if (!buckets[i])
            continue;
        unsigned band = (unsigned)(ls_minus(i, LS_FIRST_BAND_BUCKET) + LS_BUCKETS_PER_BAND - 1) /
                        LS_BUCKETS_PER_BAND;
        column->counts[band] += buckets[i];
        heatmap->lowest = LS_MIN(heatmap->lowest, band);
        heatmap->highest = LS_MAX(heatmap->highest, band);
    }
}

int ls_heatmap_read(struct ls_store *store, const struct ls_selector *selector,
                    struct ls_heatmap *map, struct ls_error *err) {
    *map = (struct ls_heatmap){.metric = selector->has_metric ? selector->metric : LS_METRIC_BUSY,
                               .lowest = LS_BAND_COUNT};
    struct ls_scope *scope = &map->scope;
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc < 0)
        return rc;
    rc = choose_axis(scope, selector, &map->axis, err);
    if (rc == 0)
        map->columns = ls_scope_alloc(scope, map->axis.count * sizeof(*map->columns));
    if (map->columns)
        ls_sweep(scope, &(struct ls_sweep){.step_ns = map->axis.step_ns,
                                           .metrics = 1U << map->metric,
                                           .visit = add_column,
                                           .context = map});
    return ls_scope_finish(scope, rc, err);
}
