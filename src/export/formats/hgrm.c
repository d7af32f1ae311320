/* HdrHistogram's percentile distribution, in milliseconds, which its plotters read. */
#include <inttypes.h>
#include <math.h>

#include "export/export.h"
#include "query/intervals/distribution.h"

enum { TICKS_PER_HALVING = 5, MOST_HALVINGS = 36 };

/* Each halving of the distance to 100% gets the same number of rows, until one value is left. */
static void write_rows(const struct ls_histogram *histogram, FILE *out) {
    double count = (double)histogram->count;
    for (int row = 0; row < MOST_HALVINGS * TICKS_PER_HALVING; row++) {
        double above = ldexp(1 - 0.5 * (row % TICKS_PER_HALVING) / TICKS_PER_HALVING,
                             -(row / TICKS_PER_HALVING));
        if (above * count < 1)
            break;
        /* The first bucket is where no lag at all is counted. */
        double ns = ls_histogram_quantile_ns(histogram, 1 - above);
        fprintf(out, "%12.6f %2.12f %10.0f %14.2f\n", ns > ls_bucket_upper_ns(0) ? ns / LS_MS : 0,
                1 - above, fmax(1, ceil((1 - above) * count)), 1 / above);
    }
    fprintf(out, "%12.6f %2.12f %10.0f\n", (double)histogram->max_ns / LS_MS, 1.0, count);
}

static void write_footer(const struct ls_histogram *histogram, FILE *out) {
    double mean_ns = (double)histogram->sum_ns / (double)histogram->count, squares = 0;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        squares += (double)histogram->buckets[i] * pow(ls_bucket_middle_ns(i) - mean_ns, 2);
    fprintf(out, "#[Mean    = %12.6f, StdDeviation   = %12.6f]\n", mean_ns / LS_MS,
            sqrt(squares / (double)histogram->count) / LS_MS);
    fprintf(out, "#[Max     = %12.6f, Total count    = %12" PRIu64 "]\n",
            (double)histogram->max_ns / LS_MS, histogram->count);
    fprintf(out, "#[Buckets = %12d, SubBuckets     = %12d]\n",
            LS_BUCKET_COUNT / LS_BUCKETS_PER_OCTAVE, LS_BUCKETS_PER_OCTAVE);
}

static bool write_hgrm(struct ls_scope *scope, const struct ls_selector *selector, FILE *out) {
    unsigned metric = selector->has_metric ? selector->metric : LS_METRIC_LAG;
    struct ls_histogram histogram;
    bool has_values = ls_scope_histogram(scope, metric, &histogram) && histogram.count > 0;

    fprintf(out, "%12s %14s %10s %14s\n\n", "Value", "Percentile", "TotalCount",
            "1/(1-Percentile)");
    if (has_values) {
        write_rows(&histogram, out);
        write_footer(&histogram, out);
    }
    fprintf(out, "#[Metric  = %12s, Unit           = %12s]\n", ls_metrics[metric].name,
            "milliseconds");
    return has_values;
}

const struct ls_format ls_format_hgrm = {
    .name = "hgrm",
    .suffix = ".hgrm",
    .content_type = "text/plain; charset=utf-8",
    .by_metric = true,
    .when_empty = "the metric has no values in this selection",
    .write = write_hgrm,
};
