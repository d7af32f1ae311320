#include "analysis/stalls.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum { DEFAULT_STALLS = 50 };

/* Only iterations near a stall are kept, so the next row may belong to another stall, hours later.
 * One counts as near within the stall's own length, or this, whichever is more. */
#define LEAST_REACH_NS LS_SECOND

static bool is_wanted(struct ls_scope *scope, const struct ls_selector *selector,
                      struct ls_judged *judged) {
    if (scope->route)
        ls_judge_blame(scope, judged);
    return (!selector->has_kind || judged->class.kind == selector->kind) &&
           (!selector->has_phase || judged->class.phase == selector->phase) &&
           ls_route_is_selected(scope, judged->served.route);
}

/* Any cause will do, and is taken in hand. */
static bool has_wanted_cause(struct ls_scope *scope, const struct ls_selector *selector,
                             struct ls_judged *judged) {
    for (size_t i = 0; !is_wanted(scope, selector, judged) && i < judged->works.count; i++)
        ls_judge_select(judged, i);
    return is_wanted(scope, selector, judged);
}

int ls_stall_page_read(struct ls_store *store, const struct ls_selector *selector,
                       struct ls_stall_page *page, struct ls_error *err) {
    static const enum ls_stall_set sets[] = {[LS_ORDER_WORST] = LS_STALLS_LONGEST_FIRST,
                                             [LS_ORDER_NEWEST] = LS_STALLS_NEWEST_FIRST,
                                             [LS_ORDER_OLDEST] = LS_STALLS_OLDEST_FIRST};
    *page = (struct ls_stall_page){0};
    struct ls_scope *scope = &page->scope;
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc < 0)
        return rc;
    uint64_t limit = selector->limit ? selector->limit : DEFAULT_STALLS;
    uint64_t end = selector->offset + limit, seen = 0;
    page->stalls = ls_scope_alloc(scope, limit * sizeof(*page->stalls));

    struct ls_judged judged = {0};
    struct ls_rows rows = ls_read_stalls(store, &scope->filter, sets[selector->order], 0);
    while (page->stalls && seen <= end && ls_judge_next(scope, &rows, &judged)) {
        if (!has_wanted_cause(scope, selector, &judged) || ++seen <= selector->offset || seen > end)
            continue;
        page->stalls[page->count++] = ls_incident_of(scope, &judged);
    }
    ls_judged_done(&judged);
    page->next_offset = seen > end ? end : LS_UNKNOWN;
    return ls_scope_finish(scope, 0, err);
}

static int blame_one(struct ls_scope *scope, int64_t id, struct ls_judged *judged,
                     struct ls_incident *stall, struct ls_error *err) {
    if (!ls_judge_one(scope, id, judged))
        return ls_fail(err, -ENOENT, "%s has no stall %" PRId64, ls_store_path(scope->store), id);
    *stall = ls_incident_of(scope, judged);
    return 0;
}

int ls_stall_brief_read(struct ls_store *store, int64_t id, struct ls_stall_brief *brief,
                        struct ls_error *err) {
    const struct ls_selector selector = {.stall = id};
    int rc = ls_scope_open(store, &selector, &brief->scope, err);
    if (rc < 0)
        return rc;
    struct ls_judged judged = {0};
    rc = blame_one(&brief->scope, id, &judged, &brief->stall, err);
    ls_judged_done(&judged);
    return ls_scope_finish(&brief->scope, rc, err);
}

static struct ls_nearby_span *read_spans(struct ls_scope *scope, struct ls_iteration_row *row,
                                         const struct ls_judged *judged) {
    struct ls_nearby_span *first = NULL, **end = &first;
    uint64_t clock_ns = row->start_ns;
    for (struct ls_span span; ls_spans_next(&row->spans, &clock_ns, &span); end = &(*end)->next) {
        if (!(*end = ls_scope_alloc(scope, sizeof(**end))))
            break;
        (*end)->phase = ls_usage_phase_of(span.phase, judged->loop->measures);
        (*end)->offset_ns = (int64_t)(span.start_ns - judged->row.stall.start_ns);
        memcpy((*end)->time_ns, span.time_ns, sizeof(span.time_ns));
    }
    return first;
}

static void read_iterations(struct ls_stall_detail *detail, const struct ls_judged *judged) {
    struct ls_scope *scope = &detail->scope;
    struct ls_filter from = scope->filter;
    from.since_ns = scope->from_ns;
    struct ls_rows rows = ls_read_iterations(scope->store, &from, LS_ITERATIONS_AROUND);
    uint64_t reach_ns = LS_MAX(scope->to_ns - scope->from_ns, LEAST_REACH_NS);
    uint64_t middle_ns = scope->from_ns / 2 + scope->to_ns / 2;
    size_t later = 0;
    for (struct ls_iteration_row row; later <= LS_ITERATIONS_AROUND &&
                                      detail->iteration_count < LS_COUNTOF(detail->iterations) &&
                                      ls_next_iteration(&rows, &row);) {
        later += row.start_ns >= scope->from_ns;
        if (row.end_ns + reach_ns < scope->from_ns || row.start_ns > scope->to_ns + reach_ns)
            continue;
        detail->iterations[detail->iteration_count++] = (struct ls_nearby_iteration){
            .number = row.number,
            .duration_ns = row.end_ns - row.start_ns,
            .offset_ns = (int64_t)(row.start_ns - judged->row.stall.start_ns),
            .stalled = judged->row.stall.cause == LS_STALL_BUSY && row.start_ns <= middle_ns &&
                       middle_ns < row.end_ns,
            .spans = read_spans(scope, &row, judged),
        };
    }
}

static double noted(uint64_t ns) {
    return ns && ns != LS_UNKNOWN ? (double)ns : NAN;
}

static void add_figures(struct ls_stall_detail *detail, const struct ls_judged *judged) {
    const struct ls_stall *stall = &judged->row.stall;
    bool busy = stall->cause == LS_STALL_BUSY;
    detail->cpu_ns = busy && stall->cpu_ns != LS_UNKNOWN ? (double)stall->cpu_ns : NAN;
    detail->system_ns = busy && stall->system_ns != LS_UNKNOWN ? (double)stall->system_ns : NAN;
    detail->blocked_ns = busy && stall->sampled_ns ? (double)ls_asleep_ns(judged) : NAN;
    detail->counts = ls_measured_counts(stall->counts, busy ? judged->loop->measures : 0);
    detail->longest.callback_ns = noted(stall->callback.ns);
    detail->longest.drain_ns = noted(stall->drain.tick_ns + stall->drain.microtask_ns);
    detail->longest.job_ns = noted(stall->job.ns);
    detail->longest.gc_ns = noted(stall->gc.ns);
    ls_usage_add_phases(&detail->usage, stall->time_ns, judged->loop->measures);
}

static void diagnose_all(struct ls_stall_detail *detail, struct ls_judged *judged) {
    if (!(detail->causes =
              ls_scope_alloc(&detail->scope, detail->stall.count * sizeof(*detail->causes))))
        return;
    for (size_t i = 0; i < detail->stall.count; i++) {
        ls_judge_select(judged, i);
        ls_judge_blame(&detail->scope, judged);
        detail->causes[i] = ls_diagnose(&detail->scope, judged);
    }
    detail->lead = &detail->causes[judged->lead];
}

int ls_stall_detail_read(struct ls_store *store, const struct ls_selector *selector,
                         struct ls_stall_detail *detail, struct ls_error *err) {
    *detail = (struct ls_stall_detail){0};
    if (!selector->stall)
        return ls_fail(err, -EINVAL, "a stall's id is needed");
    struct ls_scope *scope = &detail->scope;
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc < 0)
        return rc;
    struct ls_judged judged = {0};
    if ((rc = blame_one(scope, selector->stall, &judged, &detail->stall, err)) == 0) {
        diagnose_all(detail, &judged);
        add_figures(detail, &judged);
        read_iterations(detail, &judged);
        detail->flame = ls_flame_grow(scope, &judged, LS_NO_PHASE);
    }
    ls_judged_done(&judged);
    return ls_scope_finish(scope, rc, err);
}
