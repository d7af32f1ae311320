#include "query/intervals/overview.h"

#include <math.h>

static void add_loop(const struct ls_group *group, void *context) {
    struct ls_overview *overview = context;
    struct ls_loop_view *view = &overview->loops[group->loop - overview->loops->loop];
    view->usage = group->usage;
    view->lag = ls_lag_summarize(&group->lag);
    ls_usage_add(&overview->usage, &group->usage);
    ls_lag_merge(&overview->lag, &group->lag);
    if (overview->visit)
        overview->visit(group, overview->context);
}

bool ls_overview(struct ls_scope *scope, unsigned metrics, struct ls_overview *overview) {
    overview->count = ls_scope_loop_count(scope);
    overview->loops = ls_scope_alloc(scope, overview->count * sizeof(*overview->loops));
    if (!overview->loops)
        return false;
    overview->usage.measures = scope->measures;
    for (size_t i = 0; i < overview->count; i++) {
        const struct ls_loop_row *loop = &ls_scope_loops(scope)[i];
        overview->loops[i] =
            (struct ls_loop_view){loop, {.measures = loop->measures}, {NAN, NAN, NAN, NAN}};
    }
    struct ls_sweep sweep = {.metrics = metrics | overview->each | 1U << LS_METRIC_LAG,
                             .running = metrics,
                             .visit = add_loop,
                             .context = overview};
    overview->metrics = ls_sweep(scope, &sweep);
    return overview->metrics;
}

static double or_less(double ns) {
    return isnan(ns) ? -1 : ns;
}

int ls_compare_lag(const struct ls_lag_summary *a, const struct ls_lag_summary *b) {
    int order = LS_COMPARE(or_less(b->p99_ns), or_less(a->p99_ns));
    return order ? order : LS_COMPARE(or_less(b->max_ns), or_less(a->max_ns));
}

int ls_compare_worst_loops(const void *left, const void *right) {
    const struct ls_loop_view *a = left, *b = right;
    int order = ls_compare_lag(&a->lag, &b->lag);
    return order ? order : LS_COMPARE(a->loop->id, b->loop->id);
}
