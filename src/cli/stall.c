#include "cli/reader.h"
#include "render/json/stalls.h"
#include "render/text/stalls.h"

static const struct ls_option options[] = {
    {"kind", "List only this kind, such as gc", LS_OPTION_SELECTOR, .value_name = "KIND"},
    {"phase", "List only this phase", LS_OPTION_SELECTOR, .value_name = "PHASE"},
    {"route", "List only this route, such as 'GET /orders/:id'", LS_OPTION_SELECTOR,
     .value_name = "ROUTE"},
    {"order", "worst, newest or oldest", LS_OPTION_SELECTOR, .value_name = "ORDER",
     .fallback = "worst"},
    {"limit", "List at most this many", LS_OPTION_SELECTOR, .value_name = "N", .fallback = "20"},
    {"offset", "Skip this many first", LS_OPTION_SELECTOR, .value_name = "N"},
};

static int show_page(const struct ls_args *args, const struct ls_selector *selector) {
    struct ls_stall_page page;
    struct ls_error err;
    int rc = LS_WITH_STORE(args, &err, ls_stall_page_read(store, selector, &page, &err));
    if (rc < 0)
        return ls_command_fail(rc, &err);
    struct ls_terminal out = ls_terminal_of(stdout);
    int status = 0;
    if (args->json)
        status = ls_print_json(ls_json_stall_page(&page));
    else
        ls_text_stall_page(&out, &page);
    ls_scope_free(&page.scope);
    return status;
}

static int show_one(const struct ls_args *args, const struct ls_selector *selector) {
    struct ls_stall_detail detail;
    struct ls_error err;
    int rc = LS_WITH_STORE(args, &err, ls_stall_detail_read(store, selector, &detail, &err));
    if (rc < 0)
        return ls_command_fail(rc, &err);
    struct ls_terminal out = ls_terminal_of(stdout);
    int status = 0;
    if (args->json)
        status = ls_print_json(ls_json_stall_detail(&detail));
    else
        ls_text_stall_detail(&out, &detail);
    ls_scope_free(&detail.scope);
    return status;
}

static int run_stall(const struct ls_args *args) {
    if (args->operand_count == 0)
        return show_page(args, &args->selector);
    struct ls_selector selector = args->selector;
    struct ls_error err;
    int rc = ls_selector_set(&selector, "stall", args->operands[0], &err);
    return rc < 0 ? ls_command_fail(rc, &err) : show_one(args, &selector);
}

const struct ls_command ls_cmd_stall = {
    .name = "stall",
    .summary = "Show one stall in full, or list them",
    .operands = "[ID]",
    .description = "With an ID: its cause, victims, phases, stack and the iterations around it. "
                   "Without: the stalls and their IDs. A length marked > never ended.",
    .example = "loopscope stall\n"
               "loopscope stall 12\n"
               "loopscope stall --kind gc --order newest",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    .most_operands = 1,
    LS_OPTIONS(options),
    .run = run_stall,
};
