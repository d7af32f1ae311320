#include "query/runs.h"

enum { DEFAULT_RUNS = 50 };

int ls_run_list_read(struct ls_store *store, const struct ls_selector *selector,
                     struct ls_run_list *list, struct ls_error *err) {
    uint64_t limit = selector->limit ? selector->limit : DEFAULT_RUNS;
    struct ls_filter filter = ls_selector_filter(selector, 0);
    *list = (struct ls_run_list){0};
    ls_scope_begin(store, &list->scope);
    list->runs = ls_scope_alloc(&list->scope, limit * sizeof(*list->runs));
    struct ls_rows rows = ls_read_runs(store, &filter);
    for (struct ls_run_row run; list->runs && ls_next_run(&rows, &run); list->total++) {
        if (list->total < selector->offset || list->count == limit)
            continue;
        ls_scope_keep_run(&list->scope, &run);
        list->runs[list->count++] = (struct ls_listed_run){run, ls_read_loop_count(store, run.id)};
    }
    return ls_scope_finish(&list->scope, 0, err);
}
