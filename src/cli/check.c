#include <errno.h>
#include <string.h>

#include "cli/reader.h"
#include "core/spool.h"
#include "render/json/report.h"
#include "render/text/check.h"
#include "render/text/report.h"
#include "session/record.h"

enum { WITHIN_BUDGET, OVER_BUDGET, NO_VERDICT };

enum { BUDGET, BUDGET_FILE, IGNORE, THRESHOLD, DURATION };

static const struct ls_option options[] = {
    [BUDGET] = {"budget", "A limit, such as 'lag.p99<20ms'; may be repeated", LS_OPTION_TEXT,
                .value_name = "BUDGET", .letter = 'b'},
    [BUDGET_FILE] = {"budget-file", "A file of budgets, one a line; - for standard input",
                     LS_OPTION_TEXT, .value_name = "FILE", .letter = 'f'},
    [IGNORE] = {"ignore",
                "Leave out findings whose culprit's file or service matches; may be repeated",
                LS_OPTION_TEXT, .value_name = "GLOB"},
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
    for (size_t i = 0; rc == 0 && i < args->values[IGNORE].given; i++)
        rc = ls_ignores_add(&budgets->ignores, args->values[IGNORE].all[i], err);
    return rc == 0 && !budgets->count
               ? ls_fail(err, -EINVAL, "there is no budget, only what to ignore")
               : rc;
}

/* A CI log is often all that is left of a run, so it names the cause too. */
static void print_causes(const struct ls_args *args, const struct ls_selector *selector,
                         struct ls_terminal *out) {
    struct ls_report report;
    if (LS_WITH_STORE(args, NULL, ls_report_read(store, selector, &report, NULL)) < 0)
        return;
    ls_text_findings(out, &report);
    ls_scope_free(&report.scope);
}

/* Returns an exit status or a negative errno. */
static int check_store(const struct ls_args *args, struct ls_selector selector,
                       const struct ls_budgets *budgets, struct ls_error *err) {
    static const int statuses[] = {[LS_CHECK_PASS] = WITHIN_BUDGET,
                                   [LS_CHECK_UNKNOWN] = NO_VERDICT,
                                   [LS_CHECK_FAIL] = OVER_BUDGET};
    struct ls_check check = {0};
    selector.ignores = &budgets->ignores;
    int rc = LS_WITH_STORE(args, err, ls_check_read(store, &selector, budgets, &check, err));
    if (rc < 0)
        return rc;
    struct ls_terminal out = ls_terminal_of(stdout);
    int status = statuses[check.status];
    if (!args->json)
        ls_text_check(&out, &check);
    else if (ls_print_json(ls_json_check(&check)) != 0)
        status = NO_VERDICT;
    ls_scope_free(&check.scope);
    if (status != WITHIN_BUDGET && !args->json)
        print_causes(args, &selector, &out);
    return status;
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
    rc = check_store(args, selector, budgets, err);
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
                     : check_store(args, args->selector, &budgets, &err);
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
