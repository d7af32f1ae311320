/* The documents that follow a window step by step: series and heatmaps. */
#include <errno.h>
#include <math.h>

#include "core/format.h"
#include "query/intervals/distribution.h"
#include "render/json/values.h"

#define MINUTE (60 * LS_SECOND)
#define HOUR (60 * MINUTE)

enum {
    USUAL_STEPS = 240,
    MOST_STEPS = 5000,
    USUAL_ROWS = 15000, /* Loops times steps, past which the default step grows. */
    BUCKETS_PER_BAND = LS_BUCKETS_PER_OCTAVE / 4,
    /* Bands end where buckets do, and the first holds all up to a microsecond. */
    FIRST_BAND_BUCKET = 4 * LS_BUCKETS_PER_OCTAVE,
    BAND_COUNT = (LS_BUCKET_COUNT - 1 - FIRST_BAND_BUCKET) / BUCKETS_PER_BAND + 1,
};

struct axis {
    uint64_t start_ns, step_ns;
    size_t count;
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
                     span_ns / steps[i] <= USUAL_STEPS / 8;
        if (span_ns / steps[i] <= USUAL_STEPS && cheap)
            return steps[i];
    }
    return ls_round_up(span_ns / USUAL_STEPS, 24 * HOUR);
}

/* The step is rounded up to the rows that are still kept for the start of the window. */
static int choose_axis(struct ls_scope *scope, const struct ls_selector *selector,
                       struct axis *axis, struct ls_error *err) {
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

static bool find_step(const struct axis *axis, const struct ls_group *group, size_t *index) {
    *index = (group->time_ns - axis->start_ns) / axis->step_ns;
    return group->time_ns >= axis->start_ns && *index < axis->count;
}

static void put_axis(json_t *document, const struct axis *axis) {
    json_t *times = json_array();
    for (size_t i = 0; i < axis->count; i++)
        ls_append(times, ls_json_instant(axis->start_ns + i * axis->step_ns));
    ls_put(document, "step_ms", ls_json_ms((double)axis->step_ns));
    ls_put(document, "time_ms", times);
}

struct point {
    bool seen;
    struct ls_usage usage;
    struct ls_lag_summary lag;
};

struct series {
    struct axis axis;
    struct point *points;
    struct ls_usage total;
};

static void add_point(const struct ls_group *group, void *context) {
    struct series *series = context;
    size_t index;
    if (!find_step(&series->axis, group, &index))
        return;
    series->points[index] = (struct point){true, group->usage, ls_lag_summarize(&group->lag)};
    ls_usage_add(&series->total, &group->usage);
}

/* An array of `value`, which may use `point`, with null for the steps that have no data. */
#define COLUMN(series, value)                                                                      \
    __extension__({                                                                                \
        json_t *column = json_array();                                                             \
        for (size_t step = 0; step < (series)->axis.count; step++) {                               \
            const struct point *point = &(series)->points[step];                                   \
            ls_append(column, point->seen ? (value) : json_null());                                \
        }                                                                                          \
        column;                                                                                    \
    })

static json_t *phase_columns(const struct series *series, unsigned phase) {
    json_t *columns = json_object();
    ls_put(columns, "total_ms",
           COLUMN(series, ls_json_ms((double)ls_usage_phase_ns(&point->usage, phase))));
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        bool known = ls_queue_is_measured(queue, series->total.measures);
        ls_put(columns, ls_queue_keys[queue],
               known ? COLUMN(series, ls_json_ms((double)point->usage.time_ns[phase][queue]))
                     : json_null());
    }
    return columns;
}

static int build_series(struct ls_scope *scope, const struct ls_selector *selector,
                        json_t *document, struct ls_error *err) {
    struct series series = {0};
    int rc = choose_axis(scope, selector, &series.axis, err);
    if (rc < 0 ||
        !(series.points = ls_scope_alloc(scope, series.axis.count * sizeof(struct point))))
        return rc;
    ls_sweep(scope, &(struct ls_sweep){.step_ns = series.axis.step_ns,
                                       .metrics = 1U << LS_METRIC_LAG,
                                       .visit = add_point,
                                       .context = &series});

    json_t *lag = json_object(), *phases = json_object();
    ls_put(lag, "p50_ms", COLUMN(&series, ls_json_ms(point->lag.p50_ns)));
    ls_put(lag, "p90_ms", COLUMN(&series, ls_json_ms(point->lag.p90_ns)));
    ls_put(lag, "p99_ms", COLUMN(&series, ls_json_ms(point->lag.p99_ns)));
    ls_put(lag, "max_ms", COLUMN(&series, ls_json_ms(point->lag.max_ns)));
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        if (ls_usage_phase_ns(&series.total, phase) > 0)
            ls_put(phases, ls_usage_phase_name(phase), phase_columns(&series, phase));
    }
    put_axis(document, &series.axis);
    ls_put(document, "wall_ms",
           COLUMN(&series, ls_json_ms((double)ls_usage_wall_ns(&point->usage))));
    ls_put(document, "wait_ms", COLUMN(&series, ls_json_ms((double)point->usage.wait_ns)));
    ls_put(document, "busy_share",
           COLUMN(&series, ls_json_share(ls_usage_busy_share(&point->usage))));
    ls_put(document, "iterations", COLUMN(&series, ls_json_count(point->usage.counts.iterations)));
    ls_put(document, "lag", lag);
    ls_put(document, "phases", phases);
    return 0;
}

int ls_query_series(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                    struct ls_error *err) {
    return ls_document(store, selector, build_series, out, err);
}

struct column {
    bool seen;
    double p99_ns, max_ns;
    uint64_t counts[BAND_COUNT];
};

struct heatmap {
    struct axis axis;
    unsigned metric;
    unsigned lowest, highest; /* The bands in use. */
    struct column *columns;
};

static void add_column(const struct ls_group *group, void *context) {
    struct heatmap *heatmap = context;
    size_t index;
    if (!find_step(&heatmap->axis, group, &index) ||
        !ls_metric_is_measured(heatmap->metric, group->usage.measures))
        return;
    struct ls_distribution values = ls_group_distribution(group, heatmap->metric);
    struct column *column = &heatmap->columns[index];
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
        unsigned band =
            (unsigned)(ls_minus(i, FIRST_BAND_BUCKET) + BUCKETS_PER_BAND - 1) / BUCKETS_PER_BAND;
        column->counts[band] += buckets[i];
        heatmap->lowest = LS_MIN(heatmap->lowest, band);
        heatmap->highest = LS_MAX(heatmap->highest, band);
    }
}

static int build_heatmap(struct ls_scope *scope, const struct ls_selector *selector,
                         json_t *document, struct ls_error *err) {
    struct heatmap map = {.metric = selector->has_metric ? selector->metric : LS_METRIC_BUSY,
                          .lowest = BAND_COUNT};
    int rc = choose_axis(scope, selector, &map.axis, err);
    if (rc < 0 || !(map.columns = ls_scope_alloc(scope, map.axis.count * sizeof(struct column))))
        return rc;
    ls_sweep(scope, &(struct ls_sweep){.step_ns = map.axis.step_ns,
                                       .metrics = 1U << map.metric,
                                       .visit = add_column,
                                       .context = &map});

    json_t *bounds = json_array(), *counts = json_array(), *p99 = json_array(), *max = json_array();
    for (unsigned band = map.lowest; band <= map.highest; band++)
        ls_append(bounds,
                  ls_json_ms(ls_bucket_upper_ns(FIRST_BAND_BUCKET + band * BUCKETS_PER_BAND)));
    for (const struct column *column = map.columns; column < map.columns + map.axis.count;
         column++) {
        json_t *cells = column->seen ? json_array() : json_null();
        for (unsigned band = map.lowest; column->seen && band <= map.highest; band++)
            ls_append(cells, ls_json_count(column->counts[band]));
        ls_append(counts, cells);
        ls_append(p99, ls_json_ms(column->seen ? column->p99_ns : NAN));
        ls_append(max, ls_json_ms(column->seen ? column->max_ns : NAN));
    }
    ls_put(document, "metric", json_string(ls_metrics[map.metric].name));
    ls_put(document, "weighted_by", json_string(map.metric == LS_METRIC_LAG ? "time" : "count"));
    put_axis(document, &map.axis);
    ls_put(document, "le_ms", bounds);
    ls_put(document, "counts", counts);
    ls_put(document, "p99_ms", p99);
    ls_put(document, "max_ms", max);
    return 0;
}

int ls_query_heatmap(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                     struct ls_error *err) {
    return ls_document(store, selector, build_heatmap, out, err);
}
