#include <string.h>

#include "render/text/cause.h"
#include "render/text/table.h"
#include "store/store.h"

static const struct ls_option options[] = {
    {"limit", "At most this many runs, and loops", LS_OPTION_SELECTOR, .value_name = "N",
     .fallback = "50"},
};

static struct ls_phrase outcome_of(const json_t *run) {
    struct ls_phrase outcome = {""};
    if (!ls_get(run, "end_ms"))
        ls_phrase_add(&outcome, "open");
    else if (ls_get_flag(run, "timed_out"))
        ls_phrase_add(&outcome, "time up");
    else if (ls_get(run, "exit_signal"))
        ls_phrase_add(&outcome, "signal %s", ls_show_id(run, "exit_signal").text);
    else if (ls_get(run, "exit_status"))
        ls_phrase_add(&outcome, "exit %s", ls_show_id(run, "exit_status").text);
    else
        ls_phrase_add(&outcome, "ended");
    return outcome;
}

static void print_rest(struct ls_terminal *out, uint64_t total, const json_t *shown) {
    if (total > json_array_size(shown))
        ls_print(out, LS_DIM, "and %s more: raise --limit\n",
                 ls_format_count(total - json_array_size(shown)).text);
}

static void render_list(struct ls_terminal *out, const json_t *list) {
    const json_t *runs = ls_get(list, "runs"), *loops = ls_get(list, "loops");
    struct libscols_table *table =
        LS_TABLE(">run", "started", ">length", ">loops", "outcome", "~command");
    LS_EACH(run, runs) {
        LS_ROW(table, ls_show_id(run, "id").text, ls_show_time(run, "start_ms").text,
               ls_show_ms(run, "duration_ms").text, ls_show_count(run, "loops").text,
               outcome_of(run).text, ls_get_text(run, "command"));
    }
    ls_table_print(out, table);
    print_rest(out, ls_get_count(list, "total_runs"), runs);
    if (json_array_size(runs) == 0)
        ls_print(out, LS_PLAIN, "No run was recorded in this window.\n");
    if (json_array_size(loops) == 0)
        return;
    ls_print(out, LS_BOLD, "\nLoops of run %s, the worst first\n",
             ls_show_id(ls_get(list, "run"), "id").text);
    ls_view_loops(out, loops, SIZE_MAX);
    print_rest(out, ls_get_count(list, "total"), loops);
}

/* The loops' document, with the runs added. */
static int query_list(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                      struct ls_error *err) {
    json_t *runs;
    int rc = ls_query_runs(store, selector, &runs, err);
    if (rc < 0)
        return rc;
    rc = ls_query_loops(store, selector, out, err);
    if (rc == 0) {
        json_object_set(*out, "runs", json_object_get(runs, "runs"));
        json_object_set(*out, "total_runs", json_object_get(runs, "total"));
    }
    json_decref(runs);
    return rc;
}

static int run_list(const struct ls_args *args) {
    return ls_read_and_show(args, &args->selector, query_list, render_list);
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
