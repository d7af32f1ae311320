/* Length-delimited io.prometheus.client.MetricFamily messages. Histograms have both native and
 * classic buckets, and the scraper takes those it is set up for. */
#include <math.h>

#include "export/protobuf.h"
#include "http/metrics/exposition.h"

enum { FAMILY_NAME = 1, FAMILY_HELP, FAMILY_TYPE, FAMILY_METRIC };
enum { METRIC_LABEL = 1, METRIC_GAUGE, METRIC_COUNTER, METRIC_HISTOGRAM = 7 };
enum { LABEL_NAME = 1, LABEL_VALUE };
enum { SCALAR_VALUE = 1, COUNTER_EXEMPLAR };
enum { BUCKET_COUNT = 1, BUCKET_BOUND, BUCKET_EXEMPLAR };
enum { EXEMPLAR_LABEL = 1, EXEMPLAR_VALUE, EXEMPLAR_TIME };
enum { TIME_SECONDS = 1, TIME_NANOSECONDS };
enum { SPAN_OFFSET = 1, SPAN_LENGTH };
enum {
    HISTOGRAM_COUNT = 1,
    HISTOGRAM_SUM,
    HISTOGRAM_BUCKET,
    HISTOGRAM_SCHEMA = 5,
    HISTOGRAM_ZERO_THRESHOLD,
    HISTOGRAM_ZERO_COUNT,
    HISTOGRAM_SPAN = 12,
    HISTOGRAM_DELTA,
};

static const struct {
    unsigned type, field;
} kinds[] = {
    [LS_COUNTER] = {0, METRIC_COUNTER},
    [LS_GAUGE] = {1, METRIC_GAUGE},
    [LS_HISTOGRAM] = {4, METRIC_HISTOGRAM},
};

static void put_labels(struct ls_protobuf *out, unsigned field, const struct ls_label *label) {
    for (; label->name; label++) {
        size_t pair = ls_protobuf_begin(out, field);
        ls_protobuf_string(out, LABEL_NAME, label->name);
        ls_protobuf_string(out, LABEL_VALUE, label->value);
        ls_protobuf_end(out, pair);
    }
}

static void put_exemplar(struct ls_protobuf *out, unsigned field, struct ls_exemplar exemplar) {
    if (!exemplar.labels->name)
        return;
    size_t message = ls_protobuf_begin(out, field);
    put_labels(out, EXEMPLAR_LABEL, exemplar.labels);
    ls_protobuf_double(out, EXEMPLAR_VALUE, exemplar.value);
    size_t time = ls_protobuf_begin(out, EXEMPLAR_TIME);
    ls_protobuf_uint(out, TIME_SECONDS, exemplar.time_ns / LS_SECOND);
    ls_protobuf_uint(out, TIME_NANOSECONDS, exemplar.time_ns % LS_SECOND);
    ls_protobuf_end(out, time);
    ls_protobuf_end(out, message);
}

/* A native histogram takes its exemplars from these too. +Inf is implied, unless it has one. */
static void put_classic(struct ls_protobuf *out, const struct ls_series *series) {
    struct ls_classic_bucket buckets[LS_MOST_BOUNDS];
    size_t count = ls_classic_buckets(series, buckets);
    for (size_t i = 0; i <= count; i++) {
        struct ls_exemplar exemplar = ls_bucket_exemplar(series, buckets, count, i);
        if (i == count && !exemplar.labels->name)
            break;
        size_t bucket = ls_protobuf_begin(out, HISTOGRAM_BUCKET);
        ls_protobuf_uint(out, BUCKET_COUNT,
                         i < count ? buckets[i].count : series->histogram->count);
        ls_protobuf_double(out, BUCKET_BOUND, i < count ? buckets[i].seconds : INFINITY);
        put_exemplar(out, BUCKET_EXEMPLAR, exemplar);
        ls_protobuf_end(out, bucket);
    }
}

/* Each run of filled buckets is a span, placed by the gap since the one before. */
static void put_spans(struct ls_protobuf *out, const uint64_t buckets[LS_BUCKET_COUNT]) {
    int previous_end = -LS_BUCKET_NATIVE_INDEX;
    for (int i = 1; i < LS_BUCKET_COUNT; i++) {
        int first = i;
        while (i < LS_BUCKET_COUNT && buckets[i])
            i++;
        if (i == first)
            continue;
        size_t span = ls_protobuf_begin(out, HISTOGRAM_SPAN);
        ls_protobuf_sint(out, SPAN_OFFSET, first - previous_end);
        ls_protobuf_uint(out, SPAN_LENGTH, i - first);
        ls_protobuf_end(out, span);
        previous_end = i;
    }
}

/* Our first bucket is the zero bucket. Its width also marks an empty histogram as native. */
static void put_native(struct ls_protobuf *out, const uint64_t buckets[LS_BUCKET_COUNT]) {
    ls_protobuf_sint(out, HISTOGRAM_SCHEMA, LS_BUCKET_SCALE);
    ls_protobuf_double(out, HISTOGRAM_ZERO_THRESHOLD, ls_bucket_upper_ns(0) / LS_SECOND);
    ls_protobuf_uint(out, HISTOGRAM_ZERO_COUNT, buckets[0]);
    put_spans(out, buckets);
    size_t deltas = ls_protobuf_begin(out, HISTOGRAM_DELTA);
    uint64_t previous = 0;
    for (unsigned i = 1; i < LS_BUCKET_COUNT; i++) {
        if (!buckets[i])
            continue;
        ls_protobuf_varint(out, ls_protobuf_zigzag((int64_t)(buckets[i] - previous)));
        previous = buckets[i];
    }
    ls_protobuf_end(out, deltas);
}

static bool flush(struct ls_protobuf *message, FILE *out) {
    bool written = !message->failed && fwrite(message->data, message->size, 1, out) == 1;
    ls_protobuf_free(message);
    return written;
}

static bool put_series(FILE *out, const struct ls_family *family, const struct ls_series *series) {
    struct ls_protobuf message = {0};
    size_t metric = ls_protobuf_begin(&message, FAMILY_METRIC);
    put_labels(&message, METRIC_LABEL, series->labels);
    size_t value = ls_protobuf_begin(&message, kinds[family->type].field);
    if (series->histogram) {
        ls_protobuf_uint(&message, HISTOGRAM_COUNT, series->histogram->count);
        ls_protobuf_double(&message, HISTOGRAM_SUM, series->value);
        put_classic(&message, series);
        put_native(&message, series->histogram->buckets);
    } else {
        ls_protobuf_double(&message, SCALAR_VALUE, series->value);
        put_exemplar(&message, COUNTER_EXEMPLAR, ls_counter_exemplar(series));
    }
    ls_protobuf_end(&message, value);
    ls_protobuf_end(&message, metric);
    return flush(&message, out);
}

static bool put_head(FILE *out, const struct ls_family *family, size_t size) {
    struct ls_protobuf length = {0}, head = {0};
    ls_protobuf_string(&head, FAMILY_NAME, family->name);
    ls_protobuf_string(&head, FAMILY_HELP, family->help);
    ls_protobuf_uint(&head, FAMILY_TYPE, kinds[family->type].type);
    ls_protobuf_varint(&length, head.size + size);
    bool written = flush(&length, out);
    return flush(&head, out) && written;
}

const struct ls_encoder ls_protobuf_encoder = {
    "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited",
    put_series, put_head, ""};
