#include "cli/reader.h"
#include "render/json/charts.h"
#include "render/text/histogram.h"

static int show(const struct ls_args *args, const struct ls_selector *selector) {
    struct ls_percentiles values;
    struct ls_error err;
    int rc = LS_WITH_STORE(args, &err, ls_percentiles_read(store, selector, &values, &err));
    if (rc < 0)
        return ls_command_fail(rc, &err);
    struct ls_terminal out = ls_terminal_of(stdout);
    int status = 0;
    if (args->json)
        status = ls_print_json(ls_json_percentiles(&values));
    else
        ls_text_histogram(&out, &values);
    ls_scope_free(&values.scope);
    return status;
}

static int run_hist(const struct ls_args *args) {
    struct ls_selector selector = args->selector;
    struct ls_error err;
    int rc =
        args->operand_count ? ls_selector_set(&selector, "metric", args->operands[0], &err) : 0;
    if (rc < 0)
        return ls_command_fail(rc, &err);
    return show(args, &selector);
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
