/* A selector resolved against a store: one run, a window and the loops in it.
 *
 * An open scope holds a transaction, and owns everything that queries load through it. Like the
 * store's, its failures stick until it is closed, so the steps in between need no checks.
 *
 * A result, such as a report, is a struct that starts with its scope and points into the scope's
 * memory. `ls_NAME_read` fills it from one snapshot, on the store's thread, and has ended the
 * transaction when it returns, so a slow terminal or client holds up no writer. The result may be
 * moved and may outlive the store; ls_scope_free frees it, and a failed one needs no freeing.
 *
 * Failures are -EINVAL for a bad request, -ENOENT for a run, loop, service or stall that does not
 * exist, -ETIMEDOUT past the store's deadline, and other codes for the database. A window without
 * data is not a failure: its scope has no loops. */
#ifndef LS_SCOPE_H
#define LS_SCOPE_H

#include "core/array.h"
#include "query/selector.h"
#include "store/read.h"

struct ls_allocation;
struct ls_catalogue;

struct ls_scope {
    struct ls_store *store;
    struct ls_run_row run;
    struct ls_filter filter; /* A window that is open at an end has 0 or UINT64_MAX there. */
    uint64_t from_ns, to_ns; /* The part of the window that the run covers. */
    bool widened;            /* That is more than was asked for. */
    bool is_asked_for;       /* The selector has a window. */
    LS_ARRAY(struct ls_loop_row) loops; /* In order of id. */
    unsigned measures;                  /* What any of them measures. */

    const char *route;                /* The selector's, in the scope's memory; or NULL. */
    const struct ls_ignores *ignores; /* The selector's. */
    uint64_t ignored;                 /* How many causes they have left out. */

    /* The analysis keeps its stacks here, and says how to let go of them. */
    struct ls_catalogue *catalogue;
    void (*close_catalogue)(struct ls_catalogue *catalogue);

    struct ls_allocation *allocations;
    bool exhausted;
};

/* What the selector says, given that its run started at `start_ns`; 0 if that is not known. The
 * result points into the selector. */
struct ls_filter ls_selector_filter(const struct ls_selector *selector, uint64_t start_ns);

/* The selector must outlast the scope. With `selector->stall`, the scope is that stall's loop and
 * all its time. After a failure it needs no closing. */
int ls_scope_open(struct ls_store *store, const struct ls_selector *selector,
                  struct ls_scope *scope, struct ls_error *err);

/* Makes the window reach at least from `since_ns` to `until_ns`. Its loops stay the same. */
void ls_scope_widen(struct ls_scope *scope, uint64_t since_ns, uint64_t until_ns);

/* Opens a scope that selects nothing, for its transaction and its memory. */
void ls_scope_begin(struct ls_store *store, struct ls_scope *scope);

/* Begins another transaction in a scope that has been finished. */
static inline void ls_scope_resume(struct ls_scope *scope, struct ls_store *store) {
    ls_store_begin(scope->store = store, LS_STORE_READ);
}

/* Ends the transaction, and returns the first failure since it was opened, or else the caller's own
 * `rc`. Keeps the memory only if that is 0. */
int ls_scope_finish(struct ls_scope *scope, int rc, struct ls_error *err);

/* Frees a finished scope. Accepts one that is zero or has been freed. */
void ls_scope_free(struct ls_scope *scope);

/* Finishes and frees. */
int ls_scope_close(struct ls_scope *scope, struct ls_error *err);

static inline size_t ls_scope_loop_count(const struct ls_scope *scope) {
    return scope->loops.count;
}

static inline const struct ls_loop_row *ls_scope_loops(const struct ls_scope *scope) {
    return scope->loops.items;
}

/* NULL if the loop is not selected. */
const struct ls_loop_row *ls_scope_loop(const struct ls_scope *scope, int64_t id);

/* Zeroed memory that lasts until the scope is freed. On failure the first gives NULL and the
 * second "". */
void *ls_scope_alloc(struct ls_scope *scope, size_t size);
const char *ls_scope_copy(struct ls_scope *scope, const char *text);

/* Moves the row's strings into the scope. */
void ls_scope_keep_run(struct ls_scope *scope, struct ls_run_row *run);

/* When the run ended, or else when it was last collected. */
static inline uint64_t ls_run_last_ns(const struct ls_run_row *run) {
    return LS_MAX(run->seen_ns, run->end_ns);
}

static inline const char *ls_thread_name(const struct ls_loop_row *loop) {
    return loop->thread == LS_THREAD_MAIN ? "main" : "worker";
}

/* Appends to an LS_ARRAY. Running out of memory fails the scope. */
#define LS_SCOPE_PUSH(scope, array, value) ((scope)->exhausted |= !LS_ARRAY_PUSH(array, value))

/* Orders two numbers, for qsort. */
#define LS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
