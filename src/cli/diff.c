#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "render/text/cause.h"
#include "render/text/table.h"
#include "store/store.h"

enum { SHOWN_FINDINGS = 20 };

struct side {
    char db[PATH_MAX];
    struct ls_selector selector;
    struct ls_store *store;
};

static int parse_window(const char *text, const char *dots, struct ls_selector *selector,
                        struct ls_error *err) {
    char since[128];
    snprintf(since, sizeof(since), "%.*s", (int)(dots - text), text);
    int rc = *since ? ls_selector_set(selector, "since", since, err) : 0;
    return rc == 0 && dots[2] ? ls_selector_set(selector, "until", dots + 2, err) : rc;
}

static int parse_part(const char *text, struct ls_selector *selector, struct ls_error *err) {
    const char *dots = strstr(text, "..");
    return dots ? parse_window(text, dots, selector, err)
                : ls_selector_set(selector, "run", text, err);
}

/* RUN, SINCE..UNTIL, FILE, or FILE@ and one of the first two. */
static int parse_side(const char *text, struct side *side, struct ls_error *err) {
    if (ls_selector_set(&side->selector, "run", text, NULL) == 0)
        return 0;
    bool whole_file = access(text, F_OK) == 0;
    const char *at = whole_file ? NULL : strrchr(text, '@');
    if (!whole_file && !at && strstr(text, "..") && !strchr(text, '/'))
        return parse_part(text, &side->selector, err);
    if (!whole_file && !at)
        return ls_fail(err, -EINVAL,
                       "'%s' is not a run's number, a window such as 2h..1h, or a file that exists",
                       text);
    snprintf(side->db, sizeof(side->db), "%.*s", at ? (int)(at - text) : PATH_MAX - 1, text);
    return at ? parse_part(at + 1, &side->selector, err) : 0;
}

static int open_side(const struct ls_args *args, const char *text, struct side *side,
                     struct ls_error *err) {
    side->selector = args->selector;
    snprintf(side->db, sizeof(side->db), "%s", args->db);
    int rc = text ? parse_side(text, side, err) : 0;
    return rc < 0 ? rc : ls_store_open(side->db, LS_STORE_READ, &side->store, err);
}

static void print_side(struct ls_terminal *out, const char *label, const json_t *side) {
    const json_t *window = ls_get(side, "window"), *run = ls_get(side, "run");
    double length_ms = ls_get_number(window, "until_ms") - ls_get_number(window, "since_ms");
    ls_print(out, LS_BOLD, "%s", label);
    ls_paragraph(out, LS_PLAIN, 3, "run %s, %s, %s from %s", ls_show_id(run, "id").text,
                 ls_get_text(run, "command"), ls_format_ms(length_ms).text,
                 ls_show_time(window, "since_ms").text);
    if (!(ls_get_number(ls_get(side, "total"), "wall_ms") > 0))
        ls_paragraph(out, LS_WARNING, 3, "%s", ls_get_text(ls_get(side, "verdict"), "text"));
}

static void add_amounts(struct ls_phrase *line, const char *label, const json_t *sum) {
    uint64_t count = ls_get_count(sum, "count");
    if (!sum)
        return;
    ls_phrase_add(line, "%s%s: %s", *line->text ? "; " : "", label, ls_show_ms(sum, "max_ms").text);
    if (count > 1)
        ls_phrase_add(line, ", %s times (%s in all)", ls_format_count(count).text,
                      ls_show_ms(sum, "total_ms").text);
}

static void print_finding(struct ls_terminal *out, const json_t *finding) {
    enum { INDENT = 10 };
    bool bad = ls_says(finding, "change", "new") || ls_says(finding, "change", "worse");
    bool quiet = ls_says(finding, "change", "same") || ls_get_flag(finding, "note");
    const json_t *culprit = ls_get(finding, "culprit");
    bool mixed = ls_says(finding, "change", "mixed");
    ls_print(out,
             quiet   ? LS_DIM
             : bad   ? LS_BAD
             : mixed ? LS_WARNING
                     : LS_GOOD,
             "%s", ls_get_text(finding, "change"));
    ls_paragraph(out, LS_BOLD, INDENT, "%s%s%s", ls_get_text(finding, "title"),
                 culprit ? " in " : "", ls_view_brief_culprit(culprit).text);
    struct ls_phrase amounts = {""};
    add_amounts(&amounts, "A", ls_get(finding, "a"));
    add_amounts(&amounts, "B", ls_get(finding, "b"));
    ls_paragraph(out, LS_PLAIN, INDENT, "%s", amounts.text);
}

static struct ls_phrase change_of(const json_t *figure) {
    struct ls_phrase change = {""};
    double a = ls_get_number(figure, "a"), b = ls_get_number(figure, "b");
    if (!ls_get(figure, "change") || ls_says(figure, "change", "same"))
        return change;
    double ratio = LS_MAX(a, b) / LS_MIN(a, b);
    ls_phrase_add(&change, "%s", ls_get_text(figure, "change"));
    if (ratio < 1000)
        ls_phrase_add(&change, ratio < 10 ? ", %.1f times" : ", %.0f times", ratio);
    return change;
}

static void render_diff(struct ls_terminal *out, const json_t *diff) {
    const json_t *findings = ls_get(diff, "findings");
    print_side(out, "A", ls_get(diff, "a"));
    print_side(out, "B", ls_get(diff, "b"));
    if (!ls_get_flag(diff, "comparable"))
        return;
    ls_print(out, LS_PLAIN, "\n");
    LS_EACH(finding, findings) {
        if (finding_index < SHOWN_FINDINGS)
            print_finding(out, finding);
    }
    if (json_array_size(findings) > SHOWN_FINDINGS)
        ls_print(out, LS_DIM, "and %zu more: see --json\n",
                 json_array_size(findings) - SHOWN_FINDINGS);
    if (json_array_size(findings) == 0)
        ls_print(out, LS_PLAIN, "Neither has a finding.\n");

    struct libscols_table *table = LS_TABLE("figure", ">A", ">B", "B is");
    LS_EACH(figure, ls_get(diff, "figures")) {
        LS_ROW(table, ls_get_text(figure, "name"), ls_show_amount(figure, "a").text,
               ls_show_amount(figure, "b").text, change_of(figure).text);
    }
    ls_print(out, LS_PLAIN, "\n");
    ls_table_print(out, table);
}

static int run_diff(const struct ls_args *args) {
    struct side a = {0}, b = {0};
    struct ls_error err;
    json_t *diff = NULL;
    int rc = open_side(args, args->operand_count > 0 ? args->operands[0] : "previous", &a, &err);
    if (rc == 0)
        rc = open_side(args, args->operand_count > 1 ? args->operands[1] : NULL, &b, &err);
    if (rc == 0)
        rc = ls_query_diff(a.store, &a.selector, b.store, &b.selector, &diff, &err);
    ls_store_close(a.store);
    ls_store_close(b.store);
    if (rc < 0)
        return ls_command_fail(rc, &err);
    ls_show_document(args, diff, render_diff);
    return 0;
}

const struct ls_command ls_cmd_diff = {
    .name = "diff",
    .summary = "Compare two runs or windows",
    .operands = "[A [B]]",
    .description =
        "Each of A and B is a run's number, a window SINCE..UNTIL, a database FILE for "
        "its latest run, or FILE@RUN or FILE@SINCE..UNTIL. B defaults to the latest run, "
        "and A to the one before. The options apply to both.\n"
        "Findings are matched by kind, function and file name. A figure counts as "
        "changed when it moves by more than 20%.",
    .example = "loopscope diff 3 4\n"
               "loopscope diff main.db branch.db\n"
               "loopscope diff 2h..1h 1h..now --service api",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    .most_operands = 2,
    .run = run_diff,
};
