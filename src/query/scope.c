#include "query/scope.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "query/instant.h"

#define DAEMON_WINDOW_NS (LS_SECOND * 60 * 15)

struct ls_allocation {
    struct ls_allocation *next;
    max_align_t data[];
};

void *ls_scope_alloc(struct ls_scope *scope, size_t size) {
    struct ls_allocation *allocation = calloc(1, sizeof(*allocation) + size);
    if (!allocation) {
        scope->exhausted = true;
        return NULL;
    }
    allocation->next = scope->allocations;
    scope->allocations = allocation;
    return allocation->data;
}

const char *ls_scope_copy(struct ls_scope *scope, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = *text ? ls_scope_alloc(scope, size) : NULL;
    return copy ? memcpy(copy, text, size) : "";
}

static int compare_to_loop(const void *id, const void *loop) {
    return LS_COMPARE(*(const int64_t *)id, ((const struct ls_loop_row *)loop)->id);
}

const struct ls_loop_row *ls_scope_loop(const struct ls_scope *scope, int64_t id) {
    if (!scope->loops.count)
        return NULL;
    return bsearch(&id, scope->loops.items, scope->loops.count, sizeof(struct ls_loop_row),
                   compare_to_loop);
}

static uint64_t resolve(struct ls_instant instant, uint64_t now_ns, uint64_t start_ns,
                        uint64_t otherwise_ns) {
    switch (instant.anchor) {
    case LS_ANCHOR_EPOCH:
    case LS_ANCHOR_CLOCK:
        return instant.ns;
    case LS_ANCHOR_NOW:
        return ls_minus(now_ns, instant.ns);
    case LS_ANCHOR_START:
        return start_ns ? start_ns + instant.ns : otherwise_ns;
    default:
        return otherwise_ns;
    }
}

struct ls_filter ls_selector_filter(const struct ls_selector *selector, uint64_t start_ns) {
    uint64_t now_ns = ls_wall_ns();
    struct ls_filter filter = {
        .run = LS_MAX(selector->run, 0),
        .loop = selector->loop,
        .service = *selector->service ? selector->service : NULL,
        .since_ns = resolve(selector->since, now_ns, start_ns, 0),
        .until_ns = resolve(selector->until, now_ns, start_ns, UINT64_MAX),
    };
    if (selector->until.anchor == LS_ANCHOR_CLOCK)
        filter.until_ns = ls_instant_end_of_window(filter.until_ns, filter.since_ns, now_ns);
    return filter;
}

void ls_scope_keep_run(struct ls_scope *scope, struct ls_run_row *run) {
    run->kind = ls_scope_copy(scope, run->kind);
    run->command = ls_scope_copy(scope, run->command);
    run->host = ls_scope_copy(scope, run->host);
}

static bool find_run(struct ls_scope *scope, struct ls_filter filter, bool previous) {
    struct ls_rows runs = ls_read_runs(scope->store, &filter);
    if (!ls_next_run(&runs, &scope->run) || (previous && !ls_next_run(&runs, &scope->run)))
        return false;
    ls_scope_keep_run(scope, &scope->run);
    return true;
}

static int explain_no_run(const struct ls_scope *scope, bool previous, struct ls_error *err) {
    const struct ls_filter *filter = &scope->filter;
    char where[300];
    if (filter->run && (filter->loop || filter->service))
        snprintf(where, sizeof(where), "run %" PRId64, filter->run);
    else
        snprintf(where, sizeof(where), "%s", ls_store_path(scope->store));

    const char *hint = "`loopscope list` shows what there is";
    if (filter->loop && filter->service)
        return ls_fail(err, -ENOENT, "%s has no loop %" PRId64 " with a service '%s'; %s", where,
                       filter->loop, filter->service, hint);
    if (filter->loop)
        return ls_fail(err, -ENOENT, "%s has no loop %" PRId64 "; %s", where, filter->loop, hint);
    if (filter->run && !filter->service)
        return ls_fail(err, -ENOENT, "%s has no run %" PRId64 "; %s", where, filter->run, hint);
    if (previous)
        return ls_fail(err, -ENOENT,
                       "%s has no run before the latest; to compare parts of one, try: loopscope "
                       "diff 2h..1h 1h..now",
                       where);
    if (filter->service)
        return ls_fail(err, -ENOENT, "%s has no service '%s'; %s", where, filter->service, hint);
    return ls_fail(err, -ENOENT, "%s has no runs; record one with: loopscope run -- COMMAND",
                   where);
}

/* The latest run that reaches into the window, or else the latest of all, which shows it empty. */
static int choose_run(struct ls_scope *scope, const struct ls_selector *selector,
                      struct ls_error *err) {
    bool previous = selector->run == LS_RUN_PREVIOUS;
    struct ls_filter *filter = &scope->filter, windowed = ls_selector_filter(selector, 0);
    *filter = (struct ls_filter){windowed.run, windowed.loop, windowed.service, 0, UINT64_MAX};
    if (!find_run(scope, windowed, previous) && !find_run(scope, *filter, previous))
        return explain_no_run(scope, previous, err);
    *filter = ls_selector_filter(selector, scope->run.start_ns);
    filter->run = scope->run.id;
    if (filter->since_ns >= filter->until_ns)
        return ls_fail(err, -EINVAL, "the window is empty: since must be earlier than until");
    return 0;
}

static void load_loops(struct ls_scope *scope) {
    struct ls_rows rows = ls_read_loops(scope->store, &scope->filter);
    for (struct ls_loop_row loop; ls_next_loop(&rows, &loop);) {
        loop.service = ls_scope_copy(scope, loop.service);
        loop.runtime = ls_scope_copy(scope, loop.runtime);
        loop.program = ls_scope_copy(scope, loop.program);
        loop.script = ls_scope_copy(scope, loop.script);
        loop.note = ls_scope_copy(scope, loop.note);
        scope->measures |= loop.measures;
        LS_SCOPE_PUSH(scope, scope->loops, loop);
    }
}

/* When the selected data begins. A daemon also collects what loops did before it started. */
static uint64_t first_ns(const struct ls_scope *scope) {
    uint64_t start_ns = scope->run.start_ns;
    for (size_t i = 0; i < ls_scope_loop_count(scope); i++)
        start_ns = LS_MIN(start_ns, ls_scope_loops(scope)[i].start_ns);
    return start_ns;
}

/* When it ends. */
static uint64_t last_ns(const struct ls_scope *scope) {
    uint64_t end_ns = ls_run_last_ns(&scope->run);
    struct ls_loop_row loop;
    if (scope->filter.loop) {
        struct ls_rows rows = ls_read_loops(scope->store, &scope->filter);
        end_ns = ls_next_loop(&rows, &loop) && loop.end_ns ? loop.end_ns : end_ns;
    }
    return LS_MIN(end_ns, scope->filter.until_ns);
}

static int select_window(struct ls_scope *scope, const struct ls_selector *selector,
                         struct ls_error *err) {
    int rc = choose_run(scope, selector, err);
    if (rc < 0)
        return rc;
    scope->to_ns = last_ns(scope);
    if (scope->run.daemon && selector->since.anchor == LS_ANCHOR_NONE)
        scope->filter.since_ns = ls_minus(scope->to_ns, DAEMON_WINDOW_NS);
    load_loops(scope);

    scope->from_ns = LS_MAX(first_ns(scope), scope->filter.since_ns);
    scope->to_ns = LS_MAX(scope->from_ns, scope->to_ns);
    scope->is_asked_for =
        selector->since.anchor != LS_ANCHOR_NONE || selector->until.anchor != LS_ANCHOR_NONE;
    return 0;
}

void ls_scope_widen(struct ls_scope *scope, uint64_t since_ns, uint64_t until_ns) {
    struct ls_filter *filter = &scope->filter;
    if (since_ns >= filter->since_ns && until_ns <= filter->until_ns)
        return;
    filter->since_ns = LS_MIN(filter->since_ns, since_ns);
    filter->until_ns = LS_MAX(filter->until_ns, until_ns);
    uint64_t from_ns = LS_MAX(first_ns(scope), filter->since_ns),
             to_ns = LS_MAX(from_ns, last_ns(scope));
    scope->widened |= scope->is_asked_for && to_ns - from_ns > scope->to_ns - scope->from_ns;
    scope->from_ns = from_ns;
    scope->to_ns = to_ns;
}

static int select_stall(struct ls_scope *scope, int64_t id, struct ls_error *err) {
    struct ls_stall_row row;
    if (ls_read_stall(scope->store, id, &row)) {
        scope->filter = (struct ls_filter){row.run, row.loop, .until_ns = UINT64_MAX};
        scope->from_ns = row.stall.start_ns;
        scope->to_ns = row.stall.start_ns + row.stall.duration_ns;
        load_loops(scope);
    }
    if (!ls_scope_loop_count(scope) || !find_run(scope, scope->filter, false))
        return ls_fail(err, -ENOENT, "%s has no stall %" PRId64, ls_store_path(scope->store), id);
    return 0;
}

void ls_scope_begin(struct ls_store *store, struct ls_scope *scope) {
    *scope = (struct ls_scope){.store = store};
    ls_store_begin(store, LS_STORE_READ);
}

int ls_scope_open(struct ls_store *store, const struct ls_selector *selector,
                  struct ls_scope *scope, struct ls_error *err) {
    ls_scope_begin(store, scope);
    scope->ignores = selector->ignores;
    scope->route = *selector->route ? ls_scope_copy(scope, selector->route) : NULL;
    int rc = selector->stall ? select_stall(scope, selector->stall, err)
                             : select_window(scope, selector, err);
    return rc == 0 ? 0 : ls_scope_finish(scope, rc, err);
}

int ls_scope_finish(struct ls_scope *scope, int rc, struct ls_error *err) {
    int failure = ls_store_end(scope->store, err);
    scope->store = NULL;
    if (failure == 0 && scope->exhausted)
        failure = ls_fail(err, -ENOMEM, "out of memory");
    /* A store that has failed also finds nothing, and its reason is the true one. */
    rc = failure < 0 ? failure : rc;
    if (rc < 0)
        ls_scope_free(scope);
    return rc;
}

void ls_scope_free(struct ls_scope *scope) {
    if (scope->catalogue)
        scope->close_catalogue(scope->catalogue);
    free(scope->loops.items);
    while (scope->allocations) {
        struct ls_allocation *next = scope->allocations->next;
        free(scope->allocations);
        scope->allocations = next;
    }
    *scope = (struct ls_scope){0};
}

int ls_scope_close(struct ls_scope *scope, struct ls_error *err) {
    int rc = ls_scope_finish(scope, 0, err);
    if (rc == 0)
        ls_scope_free(scope);
    return rc;
}
