/* A selector resolved against a store: one run, a window and the loops in it.
 *
 * An open scope holds a transaction, and owns everything that queries load through it. Like the
 * store's, its failures stick until it is closed, so the steps in between need no checks. */
#ifndef LS_SCOPE_H
#define LS_SCOPE_H

#include <utarray.h>

#include "query/selector.h"
#include "store/read.h"

struct ls_allocation;
struct ls_catalogue;

struct ls_scope {
    struct ls_store *store;
    struct ls_run_row run;
    struct ls_filter filter; /* A window that is open at an end has 0 or UINT64_MAX there. */
    uint64_t from_ns, to_ns; /* The part of the window that the run covers. */
    UT_array loops;          /* Of struct ls_loop_row, in order of id. */
    unsigned measures;       /* What any of them measures. */

    struct ls_catalogue *catalogue;
    struct ls_allocation *allocations;
    bool exhausted;
};

/* What the selector says, given that its run started at `start_ns`; 0 if that is not known. The
 * result points into the selector. */
struct ls_filter ls_selector_filter(const struct ls_selector *selector, uint64_t start_ns);

/* The selector must outlast the scope. With `selector->stall`, the scope is that stall's loop and
 * all its time. Fails as query.h says, and then needs no closing. */
int ls_scope_open(struct ls_store *store, const struct ls_selector *selector,
                  struct ls_scope *scope, struct ls_error *err);

/* Returns the first failure since it was opened. */
int ls_scope_close(struct ls_scope *scope, struct ls_error *err);

static inline size_t ls_scope_loop_count(const struct ls_scope *scope) {
    return utarray_len(&scope->loops);
}

static inline const struct ls_loop_row *ls_scope_loops(const struct ls_scope *scope) {
    return utarray_front(&scope->loops);
}

/* NULL if the loop is not selected. */
const struct ls_loop_row *ls_scope_loop(const struct ls_scope *scope, int64_t id);

/* Zeroed memory that lasts until the scope is closed. On failure the first gives NULL and the
 * second "". */
void *ls_scope_alloc(struct ls_scope *scope, size_t size);
const char *ls_scope_copy(struct ls_scope *scope, const char *text);

/* For arrays of plain values. */
#define LS_ARRAY_OF(type) (&(UT_icd){.sz = sizeof(type)})

static inline void ls_array_sort(UT_array *array, int (*compare)(const void *, const void *)) {
    if (utarray_len(array) > 1)
        utarray_sort(array, compare);
}

/* Orders two numbers, for qsort. */
#define LS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
