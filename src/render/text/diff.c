#include "render/text/diff.h"

#include "render/text/cause.h"
#include "render/text/parts.h"

enum { SHOWN_FINDINGS = 20, INDENT = 10 };

/* With less than this, the allowance for lost time is larger than that for noise. */
#define CROWDED_OWN_SHARE 0.95

static void print_side(struct ls_terminal *out, const char *label, const struct ls_report *side) {
    const struct ls_scope *scope = &side->scope;
    ls_print(out, LS_BOLD, "%s", label);
    ls_paragraph(out, LS_PLAIN, 3, "run %s, %s, %s from %s", ls_show_id(scope->run.id).text,
                 scope->run.command, ls_text_window(scope).text, ls_show_time(scope->from_ns).text);
    ls_text_widening(out, scope);
    const struct ls_usage *usage = &side->total.usage;
    if (ls_usage_own_share(usage) < CROWDED_OWN_SHARE)
        ls_paragraph(out, LS_WARNING, 3,
                     "It waited %s for a CPU. A change that this could explain counts as none.",
                     ls_show_ns((double)usage->suspended_ns).text);
    if (!ls_report_has_data(side))
        ls_paragraph(out, LS_WARNING, 3, "%s", side->verdict.text);
}

static void add_toll(struct ls_phrase *line, const char *label, const struct ls_toll *toll) {
    if (!toll->count)
        return;
    ls_phrase_add(line, "%s%s: %s", *line->text ? "; " : "", label,
                  ls_show_ns((double)toll->max_ns).text);
    ls_text_add_times(line, toll->count, toll->total_ns);
}

static void print_finding(struct ls_terminal *out, const struct ls_diff_finding *finding) {
    static const enum ls_style styles[] = {
        [LS_CHANGE_NEW] = LS_BAD,       [LS_CHANGE_WORSE] = LS_BAD,
        [LS_CHANGE_MIXED] = LS_WARNING, [LS_CHANGE_BETTER] = LS_GOOD,
        [LS_CHANGE_VANISHED] = LS_GOOD, [LS_CHANGE_SAME] = LS_DIM,
        [LS_CHANGE_UNKNOWN] = LS_DIM,
    };
    const struct ls_cause *cause = &finding->example->cause;
    ls_print(out, ls_cause_is_note(cause) ? LS_DIM : styles[finding->change], "%s",
             ls_change_name(finding->change));
    ls_paragraph(out, LS_BOLD, INDENT, "%s%s%s", ls_cause_title(cause),
                 cause->culprit.site ? " in " : "", ls_text_brief_culprit(cause).text);
    struct ls_phrase tolls = {""};
    add_toll(&tolls, "A", &finding->a);
    add_toll(&tolls, "B", &finding->b);
    ls_paragraph(out, LS_PLAIN, INDENT, "%s", tolls.text);
}

static struct ls_phrase change_of(const struct ls_diff_figure *figure) {
    struct ls_phrase change = {""};
    if (figure->change == LS_CHANGE_SAME || figure->change == LS_CHANGE_UNKNOWN)
        return change;
    double ratio = LS_MAX(figure->a, figure->b) / LS_MIN(figure->a, figure->b);
    ls_phrase_add(&change, "%s", ls_change_name(figure->change));
    if (ratio < 1000)
        ls_phrase_add(&change, ratio < 10 ? ", %.1f times" : ", %.0f times", ratio);
    return change;
}

void ls_text_diff(struct ls_terminal *out, const struct ls_diff *diff) {
    print_side(out, "A", &diff->a);
    print_side(out, "B", &diff->b);
    if (!diff->comparable)
        return;
    ls_print(out, LS_PLAIN, "\n");
    for (size_t i = 0; i < LS_MIN(diff->finding_count, SHOWN_FINDINGS); i++)
        print_finding(out, &diff->findings[i]);
    if (diff->finding_count > SHOWN_FINDINGS)
        ls_print(out, LS_DIM, "and %zu more: see --json\n", diff->finding_count - SHOWN_FINDINGS);
    if (diff->finding_count == 0)
        ls_print(out, LS_PLAIN, "Neither has a finding.\n");

    struct libscols_table *table = LS_TABLE("figure", ">A", ">B", "B is");
    for (size_t i = 0; i < diff->figure_count; i++) {
        const struct ls_diff_figure *figure = &diff->figures[i];
        LS_ROW(table, figure->name, ls_show_amount(figure->unit, figure->a).text,
               ls_show_amount(figure->unit, figure->b).text, change_of(figure).text);
    }
    ls_print(out, LS_PLAIN, "\n");
    ls_table_print(out, table);
}
