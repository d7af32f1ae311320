#include "render/text/list.h"
#include "cli/reader.h"
#include "render/json/lists.h"

static const struct ls_option options[] = {
    {"limit", "At most this many runs, and loops", LS_OPTION_SELECTOR, .value_name = "N",
     .fallback = "50"},
};

static int read_both(struct ls_store *store, const struct ls_selector *selector,
                     struct ls_run_list *runs, struct ls_listing *loops, struct ls_error *err) {
    int rc = ls_run_list_read(store, selector, runs, err);
    return rc < 0 ? rc : ls_listing_read(store, selector, loops, err);
}

static int run_list(const struct ls_args *args) {
    struct ls_run_list runs = {0};
    struct ls_listing loops = {0};
    struct ls_terminal out = ls_terminal_of(stdout);
    struct ls_error err;
    int status = 0,
        rc = LS_WITH_STORE(args, &err, read_both(store, &args->selector, &runs, &loops, &err));
    if (rc < 0)
        status = ls_command_fail(rc, &err);
    else if (args->json)
        status = ls_print_json(ls_json_list(&runs, &loops));
    else
        ls_text_list(&out, &runs, &loops);
    ls_scope_free(&runs.scope);
    ls_scope_free(&loops.scope);
    return status;
}

const struct ls_command ls_cmd_list = {
    .name = "list",
    .summary = "List the runs, and the loops of one",
    .description = "Their numbers are what --run and --loop take.",
    .example = "loopscope list\n"
               "loopscope list --run 3",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    LS_OPTIONS(options),
    .run = run_list,
};
