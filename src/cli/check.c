#include <errno.h>
#include <string.h>

#include "cli/report.h"
#include "core/spool.h"
#include "query/budget.h"
#include "render/text/cause.h"
#include "session/record.h"
#include "store/store.h"

enum { WITHIN_BUDGET, OVER_BUDGET, NO_VERDICT };

enum { BUDGET, BUDGET_FILE, THRESHOLD, DURATION };

static const struct ls_option options[] = {
    [BUDGET] = {"budget", "A limit, such as 'lag.p99<20ms'; may be repeated", LS_OPTION_TEXT,
                .value_name = "BUDGET", .letter = 'b'},
    [BUDGET_FILE] = {"budget-file", "A file of budgets, one a line; - for standard input",
                     LS_OPTION_TEXT, .value_name = "FILE", .letter = 'f'},
    [THRESHOLD] = {"threshold", "With CMD: an iteration this long is a stall", LS_OPTION_DURATION,
                   .value_name = "D", .least = LS_THRESHOLD_LEAST_NS},
    [DURATION] = {"duration", "With CMD: end it after this long", LS_OPTION_DURATION,
                  .value_name = "D", .least = LS_MS},
};

static int read_file(const char *path, struct ls_budgets *budgets, struct ls_error *err) {
    if (strcmp(path, "-") == 0)
        return ls_budgets_read(budgets, stdin, "standard input", err);
    FILE *file = fopen(path, "re");
    if (!file)
        return ls_fail(err, -errno, "cannot read %s: %s", path, strerror(errno));
    int rc = ls_budgets_read(budgets, file, path, err);
    fclose(file);
    return rc;
}

static int gather(const struct ls_args *args, struct ls_budgets *budgets, struct ls_error *err) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < args->values[BUDGET_FILE].given; i++)
        rc = read_file(args->values[BUDGET_FILE].all[i], budgets, err);
    for (size_t i = 0; rc == 0 && i < args->values[BUDGET].given; i++)
        rc = ls_budgets_add(budgets, args->values[BUDGET].all[i], err);
    return rc;
}

static void render_check(struct ls_terminal *out, const json_t *check) {
    const json_t *results = ls_get(check, "budgets");
    unsigned widest = 0;
    LS_EACH(result, results) {
        widest = LS_MAX(widest, ls_text_width(ls_get_text(result, "budget")));
    }
    LS_EACH(result, results) {
        bool passed = ls_says(result, "status", "pass"), failed = ls_says(result, "status", "fail");
        ls_print(out,
                 passed   ? LS_GOOD
                 : failed ? LS_BAD
                          : LS_WARNING,
                 "%s",
                 passed   ? "ok"
                 : failed ? "OVER"
                          : "NO DATA");
        ls_pad(out, 9);
        ls_print(out, LS_PLAIN, "%s  ", ls_get_text(result, "budget"));
        struct ls_phrase detail = {""};
        ls_phrase_add(&detail, "%s",
                      ls_get(result, "reason") ? ls_get_text(result, "reason")
                                               : ls_show_amount(result, "value").text);
        if (failed && ls_get(result, "loop") && ls_get_count(check, "loops") > 1)
            ls_phrase_add(&detail, " in %s", ls_view_process(ls_get(result, "loop")).text);
        ls_paragraph(out, LS_PLAIN, 11 + LS_MIN(widest, 36), "%s", detail.text);
    }
}

/* Returns an exit status or a negative errno. */
static int check_store(const struct ls_args *args, const struct ls_selector *selector,
                       const struct ls_budgets *budgets, struct ls_error *err) {
    struct ls_store *store;
    json_t *check;
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, err);
    if (rc < 0)
        return rc;
    rc = ls_query_check(store, selector, budgets, &check, err);
    if (rc == 0) {
        rc = ls_says(check, "status", "pass")   ? WITHIN_BUDGET
             : ls_says(check, "status", "fail") ? OVER_BUDGET
                                                : NO_VERDICT;
        ls_show_document(args, check, render_check);
    }
    /* A CI log is often all that is left of a run, so it names the cause too. */
    if (rc > 0 && !args->json)
        ls_print_findings(store, selector, stdout, err);
    ls_store_close(store);
    return rc;
}

static int check_command(const struct ls_args *args, const struct ls_budgets *budgets,
                         struct ls_error *err) {
    struct ls_recording recording = {.db = args->db,
                                     .argv = args->operands,
                                     .threshold_ns = args->values[THRESHOLD].number,
                                     .duration_ns = args->values[DURATION].number,
                                     .quiet = true};
    struct ls_outcome outcome;
    int rc = ls_record_command(&recording, &outcome, err);
    if (rc < 0)
        return rc;
    struct ls_selector selector = args->selector;
    selector.run = outcome.run;
    rc = check_store(args, &selector, budgets, err);
    if (rc < 0 || outcome.status == 0)
        return rc;
    /* A program that failed did not do the work that the budgets are for. */
    fflush(stdout);
    return ls_fail(err, -ECHILD, "%s %s %d", args->operands[0],
                   outcome.signal ? "was killed by signal" : "failed with status",
                   outcome.signal ? outcome.signal : outcome.status);
}

static int run_check(const struct ls_args *args) {
    bool records = args->operand_count > 0;
    if (!args->values[BUDGET].given && !args->values[BUDGET_FILE].given)
        return ls_usage_error(args, "check needs a --budget or a --budget-file");
    if (!records && (args->values[THRESHOLD].given || args->values[DURATION].given))
        return ls_usage_error(args, "--threshold and --duration need a command after --");
    if (records && (args->selector.run || args->selector.loop))
        return ls_usage_error(args, "--run and --loop choose an earlier recording, not a command");

    struct ls_budgets budgets = {0};
    struct ls_error err;
    int rc = gather(args, &budgets, &err);
    if (rc == 0)
        rc = records ? check_command(args, &budgets, &err)
                     : check_store(args, &args->selector, &budgets, &err);
    if (rc < 0)
        ls_complain("%s", err.message);
    return rc < 0 ? NO_VERDICT : rc;
}

const struct ls_command ls_cmd_check = {
    .name = "check",
    .summary = "Hold a recording or a command against budgets, for CI",
    .operands = "[-- CMD...]",
    .description =
        "Exits 0 within budget, 1 over it, and 2 for an error, for no data, or if CMD fails.\n"
        "A budget is METRIC.FIGURE<DURATION, where FIGURE is p50, p99, p99.9 or the like, max, "
        "mean "
        "or total; busy<SHARE%; or a count of stalls, findings or one kind, such as "
        "microtask-starvation<1. stalls.max and stalls.total take a duration. A percentile is that "
        "of the worst loop.",
    .example = "loopscope check --budget 'lag.p99<20ms' --budget 'stalls<1' -- npm test\n"
               "loopscope check --budget-file budgets.txt --service api --since 1h",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON | LS_TAKES_PROGRAM,
    LS_OPTIONS(options),
    .run = run_check,
};
