#include "cli/report.h"

#include <stdlib.h>
#include <string.h>

#include "export/destination.h"
#include "export/html.h"
#include "render/text/cause.h"
#include "store/store.h"

enum { SHOWN_FAULTS = 8, SHOWN_NOTES = 4, SHOWN_LOOPS = 8, SHOWN_GAPS = 5, INDENT = 3 };

static bool has_run(const json_t *total) {
    return ls_get_number(total, "busy_ms") + ls_get_number(total, "wait_ms") >= 1;
}

static struct ls_phrase facts_of(const json_t *report, const char *gap) {
    const json_t *total = ls_get(report, "total"), *window = ls_get(report, "window");
    double length_ms = ls_get_number(window, "until_ms") - ls_get_number(window, "since_ms");
    uint64_t loops = ls_get_count(total, "loops");
    struct ls_phrase facts = {""};
    ls_phrase_add(&facts, "%s%s%s%s loop%s", gap, ls_format_ms(length_ms).text, gap,
                  ls_format_count(loops).text, ls_plural(loops));
    if (has_run(total))
        ls_phrase_add(&facts, "%s%s busy", gap, ls_show_share(total, "busy_share").text);
    return facts;
}

static struct ls_phrase lag_of(const json_t *total) {
    const json_t *lag = ls_get(total, "lag");
    struct ls_phrase lags = {""};
    if (has_run(total))
        ls_phrase_add(&lags, "lag p50 %s  p99 %s  max %s", ls_show_ms(lag, "p50_ms").text,
                      ls_show_ms(lag, "p99_ms").text, ls_show_ms(lag, "max_ms").text);
    return lags;
}

/* One line if it fits, with narrower gaps if need be; otherwise lag gets a second. */
static void print_heading(struct ls_terminal *out, const json_t *report) {
    struct ls_phrase subject = ls_view_subject(report), lags = lag_of(ls_get(report, "total"));
    unsigned rest = ls_text_width(subject.text) + ls_text_width(lags.text);
    bool wide = rest + ls_text_width(facts_of(report, "   ").text) + 3 <= LS_COLUMNS;
    bool narrow = !wide && rest + ls_text_width(facts_of(report, "  ").text) + 2 <= LS_COLUMNS;
    struct ls_phrase facts = facts_of(report, narrow ? "  " : "   ");
    unsigned room = LS_COLUMNS - ls_text_width(facts.text);
    ls_print(out, LS_BOLD, "%s", ls_clip(subject.text, room, LS_KEEP_START).text);
    ls_print(out, LS_PLAIN, "%s", facts.text);
    if (*lags.text && (wide || narrow))
        ls_print(out, LS_PLAIN, "%s%s", wide ? "   " : "  ", lags.text);
    else if (*lags.text)
        ls_print(out, LS_PLAIN, "\n%s", lags.text);
    ls_print(out, LS_PLAIN, "\n");
}

/* The workers of a cluster share their faults, which are printed once. */
static void print_loops_of(struct ls_terminal *out, const json_t *finding) {
    const json_t *all = ls_get(finding, "all_loops");
    ls_paragraph(out, LS_PLAIN, INDENT, "Loop %s: %s", ls_show_id(finding, "loop").text,
                 ls_view_process(finding).text);
    if (ls_get_count(all, "loops") > 1)
        ls_paragraph(out, LS_PLAIN, INDENT, "Seen in %s loops, %s times (%s in all)",
                     ls_show_count(all, "loops").text, ls_show_count(all, "count").text,
                     ls_show_ms(all, "total_ms").text);
}

static void print_finding(struct ls_terminal *out, const json_t *report, const json_t *finding,
                          unsigned number) {
    bool note = ls_get_flag(finding, "note");
    struct ls_phrase line = ls_view_headline(finding, "max_ms");
    if (ls_get_count(finding, "count") > 1)
        ls_phrase_add(&line, ", %s times (%s in all)", ls_show_count(finding, "count").text,
                      ls_show_ms(finding, "total_ms").text);
    if (note)
        ls_print(out, LS_WARNING, "\nNote: ");
    else
        ls_print(out, LS_BAD, "\n%u. ", number);
    ls_paragraph(out, note ? LS_BOLD : LS_BAD, INDENT, "%s", line.text);
    if (ls_get_count(ls_get(report, "total"), "loops") > 1)
        print_loops_of(out, finding);
    ls_view_diagnosis(out, finding, INDENT);
}

static void print_findings(struct ls_terminal *out, const json_t *report, bool notes) {
    const json_t *findings = ls_get(report, "findings");
    const json_t *distinct = ls_get(ls_get(report, "total"), "distinct");
    unsigned shown = 0;
    LS_EACH(finding, findings) {
        if (ls_get_flag(finding, "note") == notes && !ls_get_flag(finding, "repeat") &&
            shown < (notes ? SHOWN_NOTES : SHOWN_FAULTS))
            print_finding(out, report, finding, ++shown);
    }
    uint64_t left = ls_get_count(distinct, notes ? "notes" : "findings") - shown;
    if (left)
        ls_print(out, LS_PLAIN,
                 "\nAnd %s more %s%s: see --json, or narrow with --service or --loop.\n",
                 ls_format_count(left).text, notes ? "note" : "finding", ls_plural(left));
}

static int compare_lag(const void *left, const void *right) {
    double a = json_number_value(ls_get(ls_get(*(json_t *const *)left, "lag"), "max_ms"));
    double b = json_number_value(ls_get(ls_get(*(json_t *const *)right, "lag"), "max_ms"));
    return (a < b) - (a > b);
}

static void print_worst_loops(struct ls_terminal *out, const json_t *report) {
    const json_t *loops = ls_get(report, "loops");
    size_t count = json_array_size(loops);
    json_t **sorted = count > 1 ? calloc(count, sizeof(json_t *)) : NULL;
    if (!sorted)
        return;
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(loops, i);
    qsort(sorted, count, sizeof(json_t *), compare_lag);
    json_t *worst = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(worst, sorted[i]);
    ls_print(out, LS_PLAIN, "\n");
    ls_view_loops(out, worst, SHOWN_LOOPS);
    uint64_t left = ls_minus(ls_get_count(ls_get(report, "total"), "loops"), SHOWN_LOOPS);
    if (left)
        ls_print(out, LS_DIM, "and %s more: loopscope list\n", ls_format_count(left).text);
    json_decref(worst);
    free(sorted);
}

/* Counts the lines about what was not measured, so that they get a blank line and a limit. */
static bool begin_gap(struct ls_terminal *out, unsigned *gaps) {
    if (*gaps == 0)
        ls_print(out, LS_PLAIN, "\n");
    if (*gaps == SHOWN_GAPS)
        ls_print(out, LS_PLAIN, "More was not measured: see --json.\n");
    return ++*gaps <= SHOWN_GAPS;
}

static void print_gaps(struct ls_terminal *out, const json_t *report) {
    unsigned gaps = 0;
    const char *what, *said = "";
    json_t *count;
    json_object_foreach ((json_t *)ls_get(report, "drops"), what, count) {
        if (begin_gap(out, &gaps)) {
            ls_print(out, LS_WARNING, "Lost: ");
            ls_paragraph(out, LS_PLAIN, INDENT, "%s %s, which did not fit or could not be read.",
                         ls_format_count((uint64_t)json_integer_value(count)).text, what);
        }
    }
    LS_EACH(process, ls_get(report, "unprobed")) {
        struct ls_phrase who = {""};
        if (ls_get_count(process, "count") > 1)
            ls_phrase_add(&who, " (%s processes)", ls_show_count(process, "count").text);
        else if (ls_get(process, "pid"))
            ls_phrase_add(&who, " (pid %s)", ls_show_id(process, "pid").text);
        if (begin_gap(out, &gaps)) {
            ls_print(out, LS_WARNING, "Not measured: ");
            ls_paragraph(out, LS_PLAIN, INDENT, "%s%s: %s", ls_get_text(process, "program"),
                         who.text, ls_get_text(process, "reason"));
        }
    }
    LS_EACH(loop, ls_get(report, "loops")) {
        const char *note = ls_get_text(loop, "note");
        if (*note && strcmp(note, said) != 0 && begin_gap(out, &gaps)) {
            ls_print(out, LS_WARNING, "Partly measured: ");
            ls_paragraph(out, LS_PLAIN, INDENT, "%s: %s", ls_view_process(loop).text, said = note);
        }
    }
}

static void print_deaths(struct ls_terminal *out, const json_t *deaths) {
    if (!deaths)
        return;
    ls_paragraph(out, ls_get_flag(deaths, "crashed") ? LS_BAD : LS_WARNING, 0, "%s",
                 ls_get_text(deaths, "text"));
    ls_print(out, LS_PLAIN, "\n");
}

static void render_report(struct ls_terminal *out, const json_t *report) {
    const json_t *verdict = ls_get(report, "verdict"), *total = ls_get(report, "total");
    print_deaths(out, ls_get(report, "deaths"));
    print_heading(out, report);
    if (ls_get_count(total, "findings") == 0) {
        bool healthy = ls_says(verdict, "status", "healthy") && !ls_get_flag(verdict, "delayed");
        ls_print(out, LS_PLAIN, "\n");
        ls_paragraph(out, healthy ? LS_GOOD : LS_WARNING, 0, "%s", ls_get_text(verdict, "text"));
    }
    print_findings(out, report, false);
    print_findings(out, report, true);
    print_gaps(out, report);
    if (ls_get_number(total, "wall_ms") > ls_get_number(total, "wait_ms")) {
        ls_print(out, LS_PLAIN, "\n");
        ls_view_phases(out, ls_get(total, "phases"), true);
    }
    print_worst_loops(out, report);
}

static void print_next_step(struct ls_terminal *out, const json_t *report, const char *db) {
    const json_t *first = json_array_get(ls_get(report, "findings"), 0);
    bool usual = strcmp(db, LS_DEFAULT_DB) == 0;
    bool plain = !strpbrk(db, " !\"#$&()*;<>?[\\]`{|}~");
    if (!ls_get(first, "stall") || ls_get_flag(first, "note"))
        return;
    ls_print(out, LS_PLAIN, "\n");
    ls_paragraph(out, LS_DIM, 0, "In full: loopscope stall %s%s%s", ls_show_id(first, "stall").text,
                 usual ? "" : " --db ",
                 usual   ? ""
                 : plain ? db
                         : "FILE");
}

/* With `whole`, all of the report; otherwise only the faults, or the notes if there are none, and
 * what was not measured. */
static int print_report(struct ls_store *store, const struct ls_selector *selector, bool whole,
                        FILE *stream, struct ls_error *err) {
    json_t *report;
    int rc = ls_query_report(store, selector, &report, err);
    if (rc < 0)
        return rc;
    struct ls_terminal out = ls_terminal_of(stream);
    if (whole) {
        render_report(&out, report);
        print_next_step(&out, report, ls_store_path(store));
    } else {
        print_findings(&out, report, ls_get_count(ls_get(report, "total"), "findings") == 0);
        print_gaps(&out, report);
    }
    json_decref(report);
    return 0;
}

int ls_print_report(struct ls_store *store, int64_t run, FILE *stream, struct ls_error *err) {
    return print_report(store, &(struct ls_selector){.run = run}, true, stream, err);
}

int ls_print_findings(struct ls_store *store, const struct ls_selector *selector, FILE *stream,
                      struct ls_error *err) {
    return print_report(store, selector, false, stream, err);
}

int ls_print_stall_line(struct ls_store *store, int64_t id, FILE *stream, struct ls_error *err) {
    json_t *stall;
    int rc = ls_query_stall_summary(store, id, &stall, err);
    if (rc < 0)
        return rc;
    struct ls_phrase line = ls_view_headline(stall, "duration_ms");
    if (ls_get(stall, "culprit"))
        ls_phrase_add(&line, ", in %s", ls_view_brief_culprit(ls_get(stall, "culprit")).text);
    /* One write, so that the line stays whole beside the program's own output. */
    fprintf(stream, "loopscope: %s [pid %s]\n", ls_clip(line.text, 200, LS_KEEP_START).text,
            ls_show_id(stall, "pid").text);
    json_decref(stall);
    return 0;
}

enum { HTML };

static const struct ls_option options[] = {
    [HTML] = {"html", "Write the dashboard as one file that works offline; - for stdout",
              LS_OPTION_TEXT, .value_name = "FILE"},
};

static int write_html(struct ls_store *store, const struct ls_selector *selector, const char *path,
                      struct ls_error *err) {
    if (strcmp(path, "-") == 0)
        return ls_html_report(store, selector, stdout, err);
    struct ls_destination destination;
    int rc = ls_destination_open(&destination, path, false, err);
    if (rc < 0)
        return rc;
    rc = ls_html_report(store, selector, destination.stream, err);
    if (rc == 0)
        return ls_destination_commit(&destination, err);
    ls_destination_discard(&destination);
    return rc;
}

static int run_report(const struct ls_args *args) {
    const char *html = args->values[HTML].text;
    if (html && args->json)
        return ls_usage_error(args, "--html and --json cannot be combined");
    if (args->json)
        return ls_read_and_show(args, &args->selector, ls_query_report, NULL);
    struct ls_store *store = NULL;
    struct ls_error err;
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, &err);
    if (rc == 0)
        rc = html ? write_html(store, &args->selector, html, &err)
                  : print_report(store, &args->selector, true, stdout, &err);
    ls_store_close(store);
    return rc < 0 ? ls_command_fail(rc, &err) : 0;
}

const struct ls_command ls_cmd_report = {
    .name = "report",
    .summary = "Show what held the loop, then where its time went",
    .description = "Reads the latest run, or the last 15 minutes of a daemon's data. Stalls are "
                   "grouped by kind and culprit, the worst total first. In the table, - is none "
                   "and ? is not measured.",
    .example = "loopscope report\n"
               "loopscope report --service api --since 1h --json\n"
               "loopscope report --html report.html",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    LS_OPTIONS(options),
    .run = run_report,
};
