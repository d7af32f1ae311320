#include "render/text/histogram.h"

#include "render/text/parts.h"

enum { BAR_COLUMNS = 42, MOST_ROWS = 48 };

/* A bucket is filed by its middle, which is this much below its bound. */
#define BOUND_OVER_MIDDLE 1.011

/* Rows end at 1, 2 and 5 times the powers of ten, from a microsecond. */
static double row_bound_ms(unsigned row) {
    unsigned decade = row / 3;
    return (const double[]){1, 2, 5}[row % 3] * pow(10, decade) / 1000;
}

static void print_bar(struct ls_terminal *out, double part) {
    static const char *const eighths[] = {"",       "\u258f", "\u258e", "\u258d",
                                          "\u258c", "\u258b", "\u258a", "\u2589"};
    /* The tail is what matters, so a row that has anything always shows. */
    unsigned length = (unsigned)ceil(part * BAR_COLUMNS * 8);
    struct ls_phrase bar = {""};
    for (unsigned i = 0; i < length / 8; i++)
        ls_phrase_add(&bar, "\u2588");
    ls_print(out, LS_ACCENT, "%s%s%s\n", length ? "  " : "", bar.text, eighths[length % 8]);
}

static void print_chart(struct ls_terminal *out, const struct ls_percentiles *values) {
    uint64_t counts[MOST_ROWS] = {0}, tallest = 0;
    unsigned row = 0, first = MOST_ROWS;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        if (!values->histogram.buckets[i])
            continue;
        double middle_ms = ls_rounded_ms(floor(ls_bucket_upper_ns(i))) / BOUND_OVER_MIDDLE;
        while (row < MOST_ROWS - 1 && middle_ms > row_bound_ms(row))
            row++;
        counts[row] += values->histogram.buckets[i];
        tallest = LS_MAX(tallest, counts[row]);
        first = LS_MIN(first, row);
    }

    bool timed = values->metric == LS_METRIC_LAG;
    double total = (double)values->count;
    ls_print(out, LS_DIM, "\n%10s  %13s  %7s\n", "up to", timed ? "time" : "count", "share");
    for (unsigned i = first; i <= row; i++) {
        double share = 100 * (double)counts[i] / total;
        struct ls_text amount = timed ? ls_format_ns((double)counts[i] * LS_LAG_ARRIVAL_NS)
                                      : ls_format_count(counts[i]);
        ls_print(out, LS_PLAIN, "%10s  %13s", ls_format_ms(row_bound_ms(i)).text,
                 counts[i] ? amount.text : "-");
        if (counts[i])
            ls_print(out, LS_PLAIN, share < 0.005 ? "   <0.01%%" : "  %6.2f%%", share);
        print_bar(out, (double)counts[i] / (double)tallest);
    }
}

static void print_percentiles(struct ls_terminal *out, const struct ls_percentiles *values) {
    const struct {
        const char *heading;
        double ns;
    } columns[] = {{"p50", values->p50_ns},    {"p90", values->p90_ns}, {"p99", values->p99_ns},
                   {"p99.9", values->p999_ns}, {"max", values->max_ns}, {"mean", values->mean_ns}};
    ls_print(out, LS_PLAIN, "\n");
    for (size_t i = 0; i < LS_COUNTOF(columns); i++)
        ls_print(out, LS_DIM, "%*s", i ? 12 : 10, columns[i].heading);
    ls_print(out, LS_PLAIN, "\n");
    for (size_t i = 0; i < LS_COUNTOF(columns); i++)
        ls_print(out, LS_BOLD, "%*s", i ? 12 : 10, ls_show_ns(columns[i].ns).text);
    ls_print(out, LS_PLAIN, "\n");
}

void ls_text_histogram(struct ls_terminal *out, const struct ls_percentiles *values) {
    ls_print(out, LS_BOLD, "%s", ls_metrics[values->metric].name);
    ls_paragraph(out, LS_PLAIN, 0, ": %s", ls_metrics[values->metric].summary);
    ls_paragraph(out, LS_DIM, 0, "%s, %s loop%s", ls_text_subject(&values->scope).text,
                 ls_format_count(values->loops).text, ls_plural(values->loops));
    ls_text_widening(out, &values->scope);
    if (!values->loops || !values->count) {
        ls_print(out, LS_PLAIN, "\n%s\n",
                 values->loops ? "There were none in this window."
                               : "No loop measured this in this window.");
        return;
    }
    print_percentiles(out, values);
    print_chart(out, values);
    if (values->lower_bound)
        ls_print(out, LS_PLAIN, "\nThese are lower bounds: Node's timers share one libuv timer.\n");
}
