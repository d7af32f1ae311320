#include <math.h>
#include <string.h>

#include "render/text/cause.h"

enum { BAR_COLUMNS = 42, MOST_ROWS = 48 };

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

static void print_chart(struct ls_terminal *out, const json_t *histogram) {
    uint64_t counts[MOST_ROWS] = {0}, tallest = 0;
    unsigned row = 0, first = MOST_ROWS;
    LS_EACH(bucket, ls_get(histogram, "buckets")) {
        /* By the bucket's middle, which is 1.1% below its bound. */
        while (row < MOST_ROWS - 1 && ls_get_number(bucket, "le_ms") / 1.011 > row_bound_ms(row))
            row++;
        counts[row] += ls_get_count(bucket, "count");
        tallest = LS_MAX(tallest, counts[row]);
        first = LS_MIN(first, row);
    }

    bool timed = ls_says(histogram, "weighted_by", "time");
    double total = ls_get_number(histogram, "count");
    ls_print(out, LS_DIM, "\n%10s  %13s  %7s\n", "up to", timed ? "time" : "count", "share");
    for (unsigned i = first; i <= row; i++) {
        double share = 100 * (double)counts[i] / total;
        struct ls_text amount =
            timed ? ls_format_ns((double)counts[i] * LS_US) : ls_format_count(counts[i]);
        ls_print(out, LS_PLAIN, "%10s  %13s", ls_format_ms(row_bound_ms(i)).text,
                 counts[i] ? amount.text : "-");
        if (counts[i])
            ls_print(out, LS_PLAIN, share < 0.005 ? "   <0.01%%" : "  %6.2f%%", share);
        print_bar(out, (double)counts[i] / (double)tallest);
    }
}

static void render_histogram(struct ls_terminal *out, const json_t *histogram) {
    static const char *const columns[][2] = {{"p50", "p50_ms"}, {"p90", "p90_ms"},
                                             {"p99", "p99_ms"}, {"p99.9", "p999_ms"},
                                             {"max", "max_ms"}, {"mean", "mean_ms"}};
    ls_print(out, LS_BOLD, "%s", ls_get_text(histogram, "metric"));
    ls_paragraph(out, LS_PLAIN, 0, ": %s", ls_get_text(histogram, "summary"));
    uint64_t loops = ls_get_count(histogram, "loops");
    ls_paragraph(out, LS_DIM, 0, "%s, %s loop%s", ls_view_subject(histogram).text,
                 ls_format_count(loops).text, ls_plural(loops));
    if (ls_get_count(histogram, "count") == 0) {
        ls_print(out, LS_PLAIN, "\n%s\n",
                 loops ? "There were none in this window."
                       : "No loop measured this in this window.");
        return;
    }

    ls_print(out, LS_PLAIN, "\n");
    for (size_t i = 0; i < LS_COUNTOF(columns); i++)
        ls_print(out, LS_DIM, "%*s", i ? 12 : 10, columns[i][0]);
    ls_print(out, LS_PLAIN, "\n");
    for (size_t i = 0; i < LS_COUNTOF(columns); i++)
        ls_print(out, LS_BOLD, "%*s", i ? 12 : 10, ls_show_ms(histogram, columns[i][1]).text);
    ls_print(out, LS_PLAIN, "\n");
    print_chart(out, histogram);
    if (ls_get_flag(histogram, "lower_bound"))
        ls_print(out, LS_PLAIN, "\nThese are lower bounds: Node's timers share one libuv timer.\n");
}

static int run_hist(const struct ls_args *args) {
    struct ls_selector selector = args->selector;
    struct ls_error err;
    int rc =
        args->operand_count ? ls_selector_set(&selector, "metric", args->operands[0], &err) : 0;
    if (rc < 0)
        return ls_command_fail(rc, &err);
    return ls_read_and_show(args, &selector, ls_query_histogram, render_histogram);
}

const struct ls_command ls_cmd_hist = {
    .name = "hist",
    .summary = "Show a metric's percentiles and distribution",
    .operands = "[METRIC]",
    .description =
        "METRIC is lag (the default), busy, a phase (timers, pending, idle, prepare, poll, "
        "check, close, outside, startup), callback, tick, microtask, gc, timer-lateness "
        "or threadpool-wait. Loops are merged exactly.\n"
        "Lag is how long an event that arrives at a random instant waits. It is weighted "
        "by time, so one long block counts for its whole length.",
    .example = "loopscope hist lag\n"
               "loopscope hist poll --since 5m --json",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    .most_operands = 1,
    .run = run_hist,
};
