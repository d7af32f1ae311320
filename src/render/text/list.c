#include "render/text/list.h"

#include "render/text/parts.h"

static struct ls_phrase outcome_of(const struct ls_run_row *run) {
    struct ls_phrase outcome = {""};
    if (!run->end_ns)
        ls_phrase_add(&outcome, "open");
    else if (run->timed_out)
        ls_phrase_add(&outcome, "time up");
    else if (run->exit_signal >= 0)
        ls_phrase_add(&outcome, "signal %d", run->exit_signal);
    else if (run->exit_status >= 0)
        ls_phrase_add(&outcome, "exit %d", run->exit_status);
    else
        ls_phrase_add(&outcome, "ended");
    return outcome;
}

static void print_rest(struct ls_terminal *out, uint64_t total, size_t shown) {
    if (total > shown)
        ls_print(out, LS_DIM, "and %s more: raise --limit\n", ls_format_count(total - shown).text);
}

static void print_runs(struct ls_terminal *out, const struct ls_run_list *list) {
    struct libscols_table *table =
        LS_TABLE(">run", "started", ">length", ">loops", "outcome", "~command");
    for (size_t i = 0; i < list->count; i++) {
        const struct ls_run_row *run = &list->runs[i].run;
        LS_ROW(table, ls_show_id(run->id).text, ls_show_time(run->start_ns).text,
               ls_show_ns((double)ls_minus(ls_run_last_ns(run), run->start_ns)).text,
               ls_format_count(list->runs[i].loops).text, outcome_of(run).text, run->command);
    }
    ls_table_print(out, table);
    print_rest(out, list->total, list->count);
    if (list->count == 0)
        ls_print(out, LS_PLAIN, "No run was recorded in this window.\n");
}

void ls_text_list(struct ls_terminal *out, const struct ls_run_list *list,
                  const struct ls_listing *listing) {
    print_runs(out, list);
    if (listing->loop_count == 0)
        return;
    ls_print(out, LS_BOLD, "\nLoops of run %s, the worst first\n",
             ls_show_id(listing->scope.run.id).text);
    struct libscols_table *table = ls_loop_table_new();
    for (size_t i = 0; i < listing->loop_count; i++)
        ls_loop_table_add(table, listing->loops[i].view);
    ls_table_print(out, table);
    print_rest(out, ls_scope_loop_count(&listing->scope), listing->loop_count);
}
