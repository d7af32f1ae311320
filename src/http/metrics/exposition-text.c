/* The text formats, which have only classic buckets: version 0.0.4, and OpenMetrics, which adds
 * exemplars. Both write `le` alike, or a scraper that changed format would start new series. */
#include <inttypes.h>
#include <string.h>

#include "http/metrics/exposition.h"

static void put_label(FILE *out, char before, struct ls_label label) {
    putc_unlocked(before, out);
    fputs_unlocked(label.name, out);
    fputs_unlocked("=\"", out);
    for (const char *c = label.value; *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            putc_unlocked('\\', out);
        putc_unlocked(*c == '\n' ? 'n' : *c, out);
    }
    putc_unlocked('"', out);
}

/* `bound` may be NULL. */
static void put_name(FILE *out, const struct ls_family *family, const char *suffix,
                     const struct ls_series *series, const char *bound) {
    fputs_unlocked(family->name, out);
    fputs_unlocked(suffix, out);
    char before = '{';
    for (const struct ls_label *label = series->labels; label->name; label++, before = ',')
        put_label(out, before, *label);
    if (bound)
        put_label(out, before, (struct ls_label){"le", bound});
    if (bound || series->labels->name)
        putc_unlocked('}', out);
}

static void end_line(FILE *out, struct ls_exemplar exemplar) {
    if (exemplar.labels->name) {
        fputs_unlocked(" # ", out);
        for (const struct ls_label *label = exemplar.labels; label->name; label++)
            put_label(out, label == exemplar.labels ? '{' : ',', *label);
        fprintf(out, "} %.15g %" PRIu64 ".%03u", exemplar.value, exemplar.time_ns / LS_SECOND,
                (unsigned)(exemplar.time_ns % LS_SECOND / LS_MS));
    }
    putc_unlocked('\n', out);
}

static void put_buckets(FILE *out, const struct ls_family *family, const struct ls_series *series) {
    struct ls_classic_bucket buckets[LS_MOST_BOUNDS];
    size_t count = ls_classic_buckets(series, buckets);
    for (size_t i = 0; i <= count; i++) {
        put_name(out, family, "_bucket", series, i < count ? buckets[i].label : "+Inf");
        fprintf(out, " %" PRIu64, i < count ? buckets[i].count : series->histogram->count);
        end_line(out, ls_bucket_exemplar(series, buckets, count, i));
    }
}

static bool put_series(FILE *out, const struct ls_family *family, const struct ls_series *series) {
    if (series->histogram) {
        put_buckets(out, family, series);
        put_name(out, family, "_count", series, NULL);
        fprintf(out, " %" PRIu64 "\n", series->histogram->count);
    }
    put_name(out, family, series->histogram ? "_sum" : "", series, NULL);
    fprintf(out, " %.15g", series->value);
    end_line(out, series->histogram ? (struct ls_exemplar){0} : ls_counter_exemplar(series));
    return !ferror(out);
}

static bool put_plain_series(FILE *out, const struct ls_family *family,
                             const struct ls_series *series) {
    struct ls_series plain = *series;
    plain.example_count = 0;
    return put_series(out, family, &plain);
}

static bool put_comments(FILE *out, const struct ls_family *family, size_t name_length) {
    static const char *const types[] = {
        [LS_COUNTER] = "counter", [LS_GAUGE] = "gauge", [LS_HISTOGRAM] = "histogram"};
    fprintf(out, "# HELP %.*s %s\n# TYPE %.*s %s\n", (int)name_length, family->name, family->help,
            (int)name_length, family->name, types[family->type]);
    return !ferror(out);
}

static bool put_plain_head(FILE *out, const struct ls_family *family, LS_UNUSED size_t size) {
    return put_comments(out, family, strlen(family->name));
}

/* In OpenMetrics the suffix belongs to a counter's samples, and not to its family. */
static bool put_head(FILE *out, const struct ls_family *family, LS_UNUSED size_t size) {
    size_t suffix = family->type == LS_COUNTER ? strlen("_total") : 0;
    return put_comments(out, family, strlen(family->name) - suffix);
}

const struct ls_encoder ls_text_encoder = {"text/plain; version=0.0.4; charset=utf-8",
                                           put_plain_series, put_plain_head, ""};

const struct ls_encoder ls_openmetrics_encoder = {
    "application/openmetrics-text; version=1.0.0; charset=utf-8", put_series, put_head, "# EOF\n"};
