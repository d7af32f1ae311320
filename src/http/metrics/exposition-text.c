/* The text format, version 0.0.4, which has only classic buckets. */
#include <inttypes.h>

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

static void put_count(FILE *out, const struct ls_family *family, const struct ls_series *series,
                      const char *bound, uint64_t count) {
    put_name(out, family, bound ? "_bucket" : "_count", series, bound);
    fprintf(out, " %" PRIu64 "\n", count);
}

static bool put_series(FILE *out, const struct ls_family *family, const struct ls_series *series) {
    if (series->histogram) {
        struct ls_classic_bucket buckets[LS_MOST_BOUNDS];
        size_t count = ls_classic_buckets(series, buckets);
        for (size_t i = 0; i < count; i++)
            put_count(out, family, series, buckets[i].label, buckets[i].count);
        put_count(out, family, series, "+Inf", series->histogram->count);
        put_count(out, family, series, NULL, series->histogram->count);
    }
    put_name(out, family, series->histogram ? "_sum" : "", series, NULL);
    fprintf(out, " %.15g\n", series->value);
    return !ferror(out);
}

static bool put_head(FILE *out, const struct ls_family *family, LS_UNUSED size_t size) {
    static const char *const types[] = {
        [LS_COUNTER] = "counter", [LS_GAUGE] = "gauge", [LS_HISTOGRAM] = "histogram"};
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
            types[family->type]);
    return !ferror(out);
}

const struct ls_encoder ls_text_encoder = {"text/plain; version=0.0.4; charset=utf-8", put_series,
                                           put_head};
