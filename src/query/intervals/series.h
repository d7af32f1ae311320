/* A window followed step by step: series and heatmaps. Both use the selector's `step`. */
#ifndef LS_QUERY_INTERVALS_SERIES_H
#define LS_QUERY_INTERVALS_SERIES_H

#include "query/intervals/sweep.h"

struct ls_axis {
    uint64_t start_ns, step_ns;
    size_t count;
};

struct ls_point {
    bool seen; /* False for a step without data. */
    struct ls_usage usage;
    struct ls_lag_summary lag;
};

struct ls_usage_series {
    struct ls_scope scope;
    struct ls_axis axis;
    struct ls_point *points; /* One for each step. */
    struct ls_usage total;
};

int ls_usage_series_read(struct ls_store *store, const struct ls_selector *selector,
                         struct ls_usage_series *series, struct ls_error *err);

enum {
    LS_BUCKETS_PER_BAND = LS_BUCKETS_PER_OCTAVE / 4,
    /* Bands end where buckets do, and the first holds all up to a microsecond. */
    LS_FIRST_BAND_BUCKET = 4 * LS_BUCKETS_PER_OCTAVE,
    LS_BAND_COUNT = (LS_BUCKET_COUNT - 1 - LS_FIRST_BAND_BUCKET) / LS_BUCKETS_PER_BAND + 1,
};

static inline double ls_band_upper_ns(unsigned band) {
    return ls_bucket_upper_ns(LS_FIRST_BAND_BUCKET + band * LS_BUCKETS_PER_BAND);
}

struct ls_heat_column {
    bool seen; /* False for a step without data. */
    double p99_ns, max_ns;
    uint64_t counts[LS_BAND_COUNT];
};

struct ls_heatmap {
    struct ls_scope scope;
    struct ls_axis axis;
    unsigned metric;
    unsigned lowest, highest;       /* The bands in use; `lowest` is the greater if none is. */
    struct ls_heat_column *columns; /* One for each step. */
};

/* Uses the selector's `metric`, busy by default. */
int ls_heatmap_read(struct ls_store *store, const struct ls_selector *selector,
                    struct ls_heatmap *map, struct ls_error *err);

#endif
