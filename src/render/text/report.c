#include "render/text/report.h"

#include <limits.h>
#include <string.h>

#include "render/text/cause.h"
#include "render/text/hot.h"
#include "render/text/parts.h"

enum { SHOWN_FAULTS = 8, SHOWN_NOTES = 4, SHOWN_LOOPS = 8, SHOWN_GAPS = 5, INDENT = 3 };

static struct ls_phrase load_of(const struct ls_loop_view *view, const char *gap) {
    struct ls_phrase load = {""};
    ls_phrase_add(&load, "%s busy%slag p50 %s  p99 %s  max %s",
                  ls_show_share(ls_usage_busy_share(&view->usage)).text, gap,
                  ls_show_ns(view->lag.p50_ns).text, ls_show_ns(view->lag.p99_ns).text,
                  ls_show_ns(view->lag.max_ns).text);
    return load;
}

static struct ls_phrase facts_of(const struct ls_report *report, const char *gap) {
    struct ls_phrase facts = {""};
    ls_phrase_add(&facts, "%s%s%s%s loop%s", gap, ls_text_window(&report->scope).text, gap,
                  ls_format_count(report->total.loops).text, ls_plural(report->total.loops));
    return facts;
}

static unsigned width_on_one_line(const struct ls_report *report, const char *gap) {
    return ls_text_width(ls_text_subject(&report->scope).text) +
           ls_text_width(facts_of(report, gap).text) + ls_text_width(gap) +
           ls_text_width(load_of(report->lead, gap).text);
}

/* Of several loops, the figures are the lead's, and have its name before them. */
static void print_lead(struct ls_terminal *out, const struct ls_loop_view *lead, bool named) {
    struct ls_phrase load = load_of(lead, named ? "  " : "   "), name = {""};
    ls_phrase_add(&name, "%s%s", lead->loop->service,
                  lead->loop->thread == LS_THREAD_MAIN ? "" : " worker");
    if (named)
        ls_print(out, LS_BOLD, "%s  ",
                 ls_clip(name.text, LS_COLUMNS - 2 - ls_text_width(load.text), LS_KEEP_START).text);
    ls_print(out, LS_PLAIN, "%s\n", load.text);
}

/* One line if it fits, with narrower gaps if need be. */
static void print_heading(struct ls_terminal *out, const struct ls_report *report) {
    bool alone = report->lead && report->total.loops == 1;
    bool one_line = alone && width_on_one_line(report, "  ") <= LS_COLUMNS;
    const char *gap = one_line && width_on_one_line(report, "   ") > LS_COLUMNS ? "  " : "   ";
    struct ls_phrase facts = facts_of(report, gap);
    ls_print(out, LS_BOLD, "%s",
             ls_clip(ls_text_subject(&report->scope).text, LS_COLUMNS - ls_text_width(facts.text),
                     LS_KEEP_START)
                 .text);
    ls_print(out, LS_PLAIN, "%s%s%s\n", facts.text, one_line ? gap : "",
             one_line ? load_of(report->lead, gap).text : "");
    if (report->lead && !one_line)
        print_lead(out, report->lead, !alone);
    ls_text_widening(out, &report->scope);
    if (report->scope.route)
        ls_paragraph(out, LS_DIM, 0,
                     "Findings are of %s alone; lag and the tables are of all work.",
                     report->scope.route);
}

static void print_loops_of(struct ls_terminal *out, const struct ls_finding *finding) {
    const struct ls_loop_row *loop = finding->loop;
    if (finding->loops > 1)
        ls_paragraph(out, LS_PLAIN, INDENT, "Seen in %s loops; the longest in loop %s: %s",
                     ls_format_count(finding->loops).text, ls_show_id(loop->id).text,
                     ls_text_process(loop).text);
    else
        ls_paragraph(out, LS_PLAIN, INDENT, "Loop %s: %s", ls_show_id(loop->id).text,
                     ls_text_process(loop).text);
}

static void print_finding(struct ls_terminal *out, const struct ls_report *report,
                          const struct ls_finding *finding, unsigned number) {
    bool note = ls_cause_is_note(&finding->worst->cause);
    struct ls_phrase line = ls_cause_headline(&finding->worst->cause);
    ls_text_add_times(&line, finding->toll.count, finding->toll.total_ns);
    if (note)
        ls_print(out, LS_WARNING, "\nNote: ");
    else
        ls_print(out, LS_BAD, "\n%u. ", number);
    ls_paragraph(out, note ? LS_BOLD : LS_BAD, INDENT, "%s", line.text);
    ls_text_finding(out, finding, INDENT);
    if (report->total.loops > 1)
        print_loops_of(out, finding);
}

static void print_findings(struct ls_terminal *out, const struct ls_report *report,
                           enum ls_standing standing) {
    bool notes = standing == LS_STANDING_NOTE;
    unsigned shown = 0, most = report->lists_all ? UINT_MAX : notes ? SHOWN_NOTES : SHOWN_FAULTS;
    for (const struct ls_finding *finding = report->findings; finding; finding = finding->next) {
        if (finding->key.standing == standing && shown < most)
            print_finding(out, report, finding, ++shown);
    }
    uint64_t left = report->total.findings[standing] - shown;
    if (left)
        ls_print(out, LS_PLAIN, "\nAnd %s more %s%s: see `loopscope report --all`.\n",
                 ls_format_count(left).text, notes ? "note" : "finding", ls_plural(left));
}

static double longest_lag_ms(const struct ls_loop_view *view) {
    return isnan(view->lag.max_ns) ? 0 : ls_rounded_ms(view->lag.max_ns);
}

static void print_worst_loops(struct ls_terminal *out, const struct ls_report *report) {
    if (report->loop_count < 2)
        return;
    /* Each is inserted in its place, and one that lands in the extra slot has dropped out. */
    const struct ls_loop_view *worst[SHOWN_LOOPS + 1];
    for (size_t i = 0; i < report->loop_count; i++) {
        size_t at = LS_MIN(i, SHOWN_LOOPS);
        for (; at > 0 && longest_lag_ms(worst[at - 1]) < longest_lag_ms(&report->loops[i]); at--)
            worst[at] = worst[at - 1];
        worst[at] = &report->loops[i];
    }
    struct libscols_table *table = ls_loop_table_new();
    for (size_t i = 0; i < LS_MIN(report->loop_count, SHOWN_LOOPS); i++)
        ls_loop_table_add(table, worst[i]);
    ls_print(out, LS_PLAIN, "\n");
    ls_table_print(out, table);
    uint64_t left = ls_minus(report->total.loops, SHOWN_LOOPS);
    if (left)
        ls_print(out, LS_DIM, "and %s more: loopscope list\n", ls_format_count(left).text);
}

/* Counts the lines about what was not measured, so that they get a blank line and a limit. */
static bool begin_gap(struct ls_terminal *out, unsigned *gaps) {
    if (*gaps == 0)
        ls_print(out, LS_PLAIN, "\n");
    if (*gaps == SHOWN_GAPS)
        ls_print(out, LS_PLAIN, "More was not measured: see --json.\n");
    return ++*gaps <= SHOWN_GAPS;
}

static void print_unprobed(struct ls_terminal *out, const struct ls_note_row *note) {
    struct ls_phrase who = {""};
    if (note->count > 1)
        ls_phrase_add(&who, " (%s processes)", ls_format_count(note->count).text);
    else if (note->pid)
        ls_phrase_add(&who, " (pid %u)", note->pid);
    ls_print(out, LS_WARNING, "Not measured: ");
    ls_paragraph(out, LS_PLAIN, INDENT, "%s%s: %s", note->program, who.text, note->reason);
}

static void print_gaps(struct ls_terminal *out, const struct ls_report *report) {
    unsigned gaps = 0;
    for (const struct ls_loss *loss = report->losses; loss; loss = loss->next) {
        if (begin_gap(out, &gaps)) {
            ls_print(out, LS_WARNING, "Lost: ");
            ls_paragraph(out, LS_PLAIN, INDENT, "%s %s, which did not fit or could not be read.",
                         ls_format_count(loss->count).text, loss->what);
        }
    }
    for (const struct ls_unprobed *each = report->unprobed; each; each = each->next) {
        if (begin_gap(out, &gaps))
            print_unprobed(out, &each->note);
    }
    const char *said = "";
    for (size_t i = 0; i < report->loop_count; i++) {
        const struct ls_loop_row *loop = report->loops[i].loop;
        if (*loop->note && strcmp(loop->note, said) != 0 && begin_gap(out, &gaps)) {
            said = loop->note;
            ls_print(out, LS_WARNING, "Partly measured: ");
            ls_paragraph(out, LS_PLAIN, INDENT, "%s: %s", ls_text_process(loop).text, said);
        }
    }
}

static void print_next_step(struct ls_terminal *out, const struct ls_finding *first,
                            const char *db) {
    if (!first || !first->toll.stall || first->key.standing != LS_STANDING_FAULT)
        return;
    bool plain = !strpbrk(db, " !\"#$&()*;<>?[\\]`{|}~");
    struct ls_phrase command = {""};
    ls_phrase_add(&command, "loopscope stall %s", ls_show_id(first->toll.stall).text);
    if (strcmp(db, LS_DEFAULT_DB) != 0)
        ls_phrase_add(&command, " --db %s", plain ? db : "FILE");
    ls_print(out, LS_PLAIN, "\n");
    ls_paragraph(out, LS_DIM, 0, "In full: %s", command.text);
}

void ls_text_report(struct ls_terminal *out, const struct ls_report *report, const char *db) {
    const struct ls_total *total = &report->total;
    if (report->deaths.count) {
        ls_paragraph(out, report->deaths.crashed ? LS_BAD : LS_WARNING, 0, "%s",
                     report->deaths.text);
        ls_print(out, LS_PLAIN, "\n");
    }
    print_heading(out, report);
    if (!total->findings[LS_STANDING_FAULT]) {
        bool good = report->verdict.status == LS_HEALTHY && !report->verdict.delayed;
        ls_print(out, LS_PLAIN, "\n");
        ls_paragraph(out, good ? LS_GOOD : LS_WARNING, 0, "%s", report->verdict.text);
    }
    print_findings(out, report, LS_STANDING_FAULT);
    if (report->hot_matters)
        ls_text_hot(out, &report->hot, total->stalls > 0);
    print_findings(out, report, LS_STANDING_NOTE);
    print_gaps(out, report);
    if (ls_usage_wall_ns(&total->usage) > total->usage.wait_ns) {
        ls_print(out, LS_PLAIN, "\n");
        ls_text_phases(out, &total->usage, total->passes);
    }
    print_worst_loops(out, report);
    print_next_step(out, report->findings, db);
}

void ls_text_findings(struct ls_terminal *out, const struct ls_report *report) {
    bool faults = report->total.findings[LS_STANDING_FAULT];
    print_findings(out, report, faults ? LS_STANDING_FAULT : LS_STANDING_NOTE);
    print_gaps(out, report);
}
