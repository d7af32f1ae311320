#include "render/json/charts.h"

static json_t *weighting_json(unsigned metric) {
    return json_string(metric == LS_METRIC_LAG ? "time" : "count");
}

static json_t *buckets_json(const struct ls_histogram *histogram) {
    json_t *buckets = json_array();
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        if (!histogram->buckets[i])
            continue;
        json_t *bucket = json_object();
        ls_put(bucket, "le_ms", ls_json_ms(floor(ls_bucket_upper_ns(i))));
        ls_put(bucket, "count", ls_json_count(histogram->buckets[i]));
        ls_append(buckets, bucket);
    }
    return buckets;
}

json_t *ls_json_percentiles(const struct ls_percentiles *values) {
    json_t *document = ls_json_scope(&values->scope);
    ls_put(document, "metric", json_string(ls_metrics[values->metric].name));
    ls_put(document, "summary", json_string(ls_metrics[values->metric].summary));
    ls_put(document, "loops", ls_json_count(values->loops));
    ls_put(document, "weighted_by", weighting_json(values->metric));
    ls_put(document, "lower_bound", json_boolean(values->lower_bound));
    ls_put(document, "count", ls_json_count(values->count));
    ls_put(document, "sum_ms", ls_json_ms(values->sum_ns));
    ls_put(document, "mean_ms", ls_json_ms(values->mean_ns));
    ls_put(document, "p50_ms", ls_json_ms(values->p50_ns));
    ls_put(document, "p90_ms", ls_json_ms(values->p90_ns));
    ls_put(document, "p99_ms", ls_json_ms(values->p99_ns));
    ls_put(document, "p999_ms", ls_json_ms(values->p999_ns));
    ls_put(document, "max_ms", ls_json_ms(values->max_ns));
    ls_put(document, "buckets", buckets_json(&values->histogram));
    return document;
}

static void put_axis(json_t *document, const struct ls_axis *axis) {
    json_t *times = json_array();
    for (size_t i = 0; i < axis->count; i++)
        ls_append(times, ls_json_instant(axis->start_ns + i * axis->step_ns));
    ls_put(document, "step_ms", ls_json_ms((double)axis->step_ns));
    ls_put(document, "time_ms", times);
}

/* An array of `value`, which may use `point`, with null for the steps that have no data. */
#define COLUMN(series, value)                                                                      \
    __extension__({                                                                                \
        json_t *column = json_array();                                                             \
        for (size_t step = 0; step < (series)->axis.count; step++) {                               \
            const struct ls_point *point = &(series)->points[step];                                \
            ls_append(column, point->seen ? (value) : json_null());                                \
        }                                                                                          \
        column;                                                                                    \
    })

static json_t *phase_columns(const struct ls_usage_series *series, unsigned phase) {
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

json_t *ls_json_usage_series(const struct ls_usage_series *series) {
    json_t *document = ls_json_scope(&series->scope), *lag = json_object(), *phases = json_object();
    ls_put(lag, "p50_ms", COLUMN(series, ls_json_ms(point->lag.p50_ns)));
    ls_put(lag, "p90_ms", COLUMN(series, ls_json_ms(point->lag.p90_ns)));
    ls_put(lag, "p99_ms", COLUMN(series, ls_json_ms(point->lag.p99_ns)));
    ls_put(lag, "max_ms", COLUMN(series, ls_json_ms(point->lag.max_ns)));
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        if (ls_usage_phase_ns(&series->total, phase) > 0)
            ls_put(phases, ls_usage_phase_name(phase), phase_columns(series, phase));
    }
    put_axis(document, &series->axis);
    ls_put(document, "wall_ms",
           COLUMN(series, ls_json_ms((double)ls_usage_wall_ns(&point->usage))));
    ls_put(document, "wait_ms", COLUMN(series, ls_json_ms((double)point->usage.wait_ns)));
    ls_put(document, "busy_share",
           COLUMN(series, ls_json_share(ls_usage_busy_share(&point->usage))));
    ls_put(document, "iterations",
           COLUMN(series,
                  ls_json_count(
                      ls_measured_counts(point->usage.counts, point->usage.measures).iterations)));
    ls_put(document, "lag", lag);
    ls_put(document, "phases", phases);
    return document;
}

json_t *ls_json_heatmap(const struct ls_heatmap *map) {
    json_t *bounds = json_array(), *counts = json_array(), *p99 = json_array(), *max = json_array();
    for (unsigned band = map->lowest; band <= map->highest; band++)
        ls_append(bounds, ls_json_ms(ls_band_upper_ns(band)));
    for (size_t step = 0; step < map->axis.count; step++) {
        const struct ls_heat_column *column = &map->columns[step];
        json_t *cells = column->seen ? json_array() : json_null();
        for (unsigned band = map->lowest; column->seen && band <= map->highest; band++)
            ls_append(cells, ls_json_count(column->counts[band]));
        ls_append(counts, cells);
        ls_append(p99, ls_json_ms(column->seen ? column->p99_ns : NAN));
        ls_append(max, ls_json_ms(column->seen ? column->max_ns : NAN));
    }
    json_t *document = ls_json_scope(&map->scope);
    ls_put(document, "metric", json_string(ls_metrics[map->metric].name));
    ls_put(document, "weighted_by", weighting_json(map->metric));
    put_axis(document, &map->axis);
    ls_put(document, "le_ms", bounds);
    ls_put(document, "counts", counts);
    ls_put(document, "p99_ms", p99);
    ls_put(document, "max_ms", max);
    return document;
}
