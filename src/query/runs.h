/* The list of runs. */
#ifndef LS_QUERY_RUNS_H
#define LS_QUERY_RUNS_H

#include "query/scope.h"

struct ls_listed_run {
    struct ls_run_row run;
    uint64_t loops;
};

struct ls_run_list {
    struct ls_scope scope; /* It has no run of its own. */
    size_t count;
    struct ls_listed_run *runs; /* Newest first. */
    uint64_t total;             /* Of all pages. */
};

/* Uses the selector's `limit` and `offset`. */
int ls_run_list_read(struct ls_store *store, const struct ls_selector *selector,
                     struct ls_run_list *list, struct ls_error *err);

#endif
