#include "query/intervals/overview.h"

#include <math.h>

#include "query/intervals/delay.h"

static void add_loop(const struct ls_group *group, void *context) {
    struct ls_overview *overview = context;
    struct ls_loop_view *view = &overview->loops[group->loop - overview->loops->loop];
    view->usage = group->usage;
    view->lag = ls_lag_summarize(&group->lag);
    view->delay = ls_lag_mean_ns(&group->lag) * group->lag.observed_ns;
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
            (struct ls_loop_view){loop, {.measures = loop->measures}, {NAN, NAN, NAN, NAN}, 0};
    }
    struct ls_sweep sweep = {.metrics = metrics | overview->each | 1U << LS_METRIC_LAG,
                             .running = metrics,
                             .visit = add_loop,
                             .context = overview};
    overview->metrics = ls_sweep(scope, &sweep);
    return overview->metrics;
}

void ls_overview_admit(struct ls_overview *overview, const struct ls_loop_row *loop,
                       const struct ls_stall *stall) {
    struct ls_lag_summary *lag = &overview->loops[loop - overview->loops->loop].lag;
    uint64_t delay_ns = ls_stall_delay_ns(stall, loop->threshold_ns);
    if (!delay_ns)
        return;
    lag->max_ns = fmax(lag->max_ns, (double)delay_ns);
    overview->stalled_ns = LS_MAX(overview->stalled_ns, delay_ns);
    if (stall->cause != LS_STALL_BUSY || !(loop->measures & LS_MEASURES_PHASES))
        return;
    /* Of a phase that ran twice, only the longest callback or drain is known to be in one pass. */
    uint64_t *phase_ns = overview->stalled_phase_ns;
    phase_ns[stall->callback.phase] = LS_MAX(phase_ns[stall->callback.phase], stall->callback.ns);
    phase_ns[stall->drain.phase] =
        LS_MAX(phase_ns[stall->drain.phase], stall->drain.tick_ns + stall->drain.microtask_ns);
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
