/* RFC 4180: a row for each loop and step. An empty cell is something that was not measured. */
#include <ctype.h>
#include <time.h>

#include "export/digits.h"
#include "export/export.h"
#include "export/plain.h"
#include "query/intervals/sweep.h"

enum { MOST_CELLS = 64 };

/* One pass over the columns gives either their names or their values, so the two cannot differ. */
struct row {
    bool heading;
    char *end;
    char text[MOST_CELLS * 2 * LS_NUMBER_MOST_BYTES];
};

struct table {
    FILE *out;
    uint64_t stamped_ns;
    char stamp[32];
    bool any;
};

/* Starts a cell, and returns whether its value is wanted. */
static bool begin_cell(struct row *row, const char *name, const char *suffix, bool known) {
    *row->end++ = ',';
    if (row->heading)
        row->end = stpcpy(stpcpy(row->end, name), suffix);
    return !row->heading && known;
}

static void count_cell(struct row *row, const char *name, bool known, uint64_t count) {
    if (begin_cell(row, name, "", known))
        row->end = ls_put_integer(row->end, count);
}

static void ms_cell(struct row *row, const char *name, bool known, double ns) {
    if (begin_cell(row, name, "_ms", known))
        row->end = ls_put_thousandths(row->end, ((uint64_t)ns + LS_US / 2) / LS_US);
}

static void time_cells(struct row *row, const struct ls_usage *usage) {
    ms_cell(row, "wall", true, (double)ls_usage_wall_ns(usage));
    ms_cell(row, "wait", true, (double)usage->wait_ns);
    ms_cell(row, "busy", true, (double)ls_usage_busy_ns(usage));
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        bool known = ls_phase_is_measured(phase, usage->measures);
        ms_cell(row, ls_phase_name(phase), known, (double)ls_usage_phase_ns(usage, phase));
    }
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        uint64_t total_ns = 0;
        for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++)
            total_ns += usage->time_ns[phase][queue];
        ms_cell(row, ls_queue_name(queue), ls_queue_is_measured(queue, usage->measures),
                (double)total_ns);
    }
}

static void number_cells(struct row *row, const struct ls_group *group) {
    const struct ls_usage *usage = &group->usage;
    bool observed = group->lag.observed_ns > 0;
    ms_cell(row, "lag_p50", observed, ls_lag_quantile_ns(&group->lag, 0.5));
    ms_cell(row, "lag_p99", observed, ls_lag_quantile_ns(&group->lag, 0.99));
    ms_cell(row, "lag_max", observed, group->lag.max_ns);
    time_cells(row, usage);
    count_cell(row, "iterations", !(usage->measures & LS_MEASURES_FROM_OUTSIDE),
               usage->counts.iterations);
    count_cell(row, "callbacks", usage->measures & LS_MEASURES_CALLBACKS, usage->counts.callbacks);
    count_cell(row, "ticks", usage->measures & LS_MEASURES_TICKS, usage->counts.ticks);
    count_cell(row, "microtasks", usage->measures & LS_MEASURES_MICROTASKS,
               usage->counts.microtasks);
}

static void finish_row(FILE *out, const struct ls_group *group, bool heading) {
    struct row row;
    row.heading = heading;
    row.end = row.text;
    count_cell(&row, "loop", true, (uint64_t)group->loop->id);
    count_cell(&row, "pid", true, group->loop->pid);
    if (begin_cell(&row, "thread", "", true))
        row.end = stpcpy(row.end, ls_thread_name(group->loop));
    number_cells(&row, group);
    row.end = stpcpy(row.end, "\r\n");
    fwrite(row.text, 1, (size_t)(row.end - row.text), out);
}

/* Spreadsheets run a cell that starts with `=`, `+`, `-` or `@` as a formula, quoted or not, and
 * some first trim it or fold wide characters. An apostrophe makes it text. */
static void write_text(FILE *out, const char *text) {
    bool wide_sign = strncmp(text, "\xef\xbc", 2) == 0 || strncmp(text, "\xc2", 1) == 0;
    bool plain = isalnum((unsigned char)*text) || *text == '_' || ((*text & 0x80) && !wide_sign);
    fputs(plain ? ",\"" : ",\"'", out);
    ls_write_plain(out, text, '"', "\"\"");
    fputc('"', out);
}

static void write_row(const struct ls_group *group, void *context) {
    struct table *table = context;
    if (!table->any || group->time_ns != table->stamped_ns) {
        time_t seconds = (time_t)(group->time_ns / LS_SECOND);
        struct tm parts = {0};
        gmtime_r(&seconds, &parts);
        strftime(table->stamp, sizeof(table->stamp), "%F %T", &parts);
        table->stamped_ns = group->time_ns;
    }
    table->any = true;
    fputs(table->stamp, table->out);
    write_text(table->out, group->loop->service);
    finish_row(table->out, group, false);
}

static bool write_csv(struct ls_scope *scope, const struct ls_selector *selector, FILE *out) {
    struct ls_group *nothing = ls_scope_alloc(scope, sizeof(*nothing));
    struct ls_loop_row no_loop = {0};
    if (!nothing)
        return false;
    nothing->loop = &no_loop;
    fputs("time_utc,service", out);
    finish_row(out, nothing, true);

    struct table table = {.out = out};
    ls_sweep(scope, &(struct ls_sweep){
                        .step_ns = ls_round_up(LS_MAX(selector->step_ns, 1), LS_SECOND),
                        .each_loop = true,
                        .metrics = 1U << LS_METRIC_LAG,
                        .visit = write_row,
                        .context = &table,
                    });
    return table.any;
}

const struct ls_format ls_format_csv = {
    .name = "csv",
    .suffix = ".csv",
    .content_type = "text/csv; charset=utf-8",
    .by_step = true,
    .when_empty = "no loop ran in this selection",
    .write = write_csv,
};
