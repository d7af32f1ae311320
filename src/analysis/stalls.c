/* The documents about single stalls: a page of them, one in full, and one as a line of a log. */
#include <errno.h>
#include <math.h>
#include <time.h>

#include "analysis/causes/cause.h"
#include "analysis/profile/flame.h"
#include "render/json/values.h"

enum { DEFAULT_STALLS = 50, ITERATIONS_AROUND = 8 };

static bool is_wanted(const struct ls_selector *selector, const struct ls_class *class) {
    return (!selector->has_kind || class->kind == selector->kind) &&
           (!selector->has_phase || class->phase == selector->phase);
}

static int build_page(struct ls_scope *scope, const struct ls_selector *selector, json_t *document,
                      LS_UNUSED struct ls_error *err) {
    static const enum ls_stall_set sets[] = {[LS_ORDER_WORST] = LS_STALLS_LONGEST_FIRST,
                                             [LS_ORDER_NEWEST] = LS_STALLS_NEWEST_FIRST,
                                             [LS_ORDER_OLDEST] = LS_STALLS_OLDEST_FIRST};
    uint64_t end = selector->offset + (selector->limit ? selector->limit : DEFAULT_STALLS),
             seen = 0;
    json_t *stalls = json_array();
    struct ls_judged judged;
    ls_judged_init(&judged);
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, sets[selector->order], 0);
    while (seen <= end && ls_judge_next(scope, &rows, &judged)) {
        if (!is_wanted(selector, &judged.class) || ++seen <= selector->offset || seen > end)
            continue;
        ls_judge_blame(scope, &judged);
        ls_append(stalls, ls_describe(&judged));
    }
    ls_judged_done(&judged);
    ls_put(document, "stalls", stalls);
    ls_put(document, "next_offset", ls_json_count(seen > end ? end : LS_UNKNOWN));
    return 0;
}

int ls_query_stalls(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                    struct ls_error *err) {
    return ls_document(store, selector, build_page, out, err);
}

static const char *phase_name(const struct ls_loop_row *loop, unsigned phase) {
    bool known = phase >= LS_PHASE_OUTSIDE || (loop->measures & LS_MEASURES_PHASES);
    return known ? ls_phase_name(phase) : ls_usage_phase_name(LS_PHASE_MERGED);
}

static json_t *offset_json(uint64_t time_ns, const struct ls_judged *judged) {
    return ls_json_ms((double)(int64_t)(time_ns - judged->row.stall.start_ns));
}

static json_t *spans_json(struct ls_iteration_row *iteration, const struct ls_judged *judged) {
    json_t *spans = json_array();
    uint64_t clock_ns = iteration->start_ns;
    for (struct ls_span span; ls_spans_next(&iteration->spans, &clock_ns, &span);) {
        json_t *object = json_pack("{ss so}", "phase", phase_name(judged->loop, span.phase),
                                   "offset_ms", offset_json(span.start_ns, judged));
        json_object_update_new(object, ls_json_split(span.time_ns, judged->loop->measures));
        ls_append(spans, object);
    }
    return spans;
}

static json_t *iterations_json(struct ls_scope *scope, const struct ls_judged *judged) {
    json_t *iterations = json_array();
    struct ls_filter from = scope->filter;
    from.since_ns = scope->from_ns;
    struct ls_rows rows = ls_read_iterations(scope->store, &from, ITERATIONS_AROUND);
    /* Only iterations near a stall are kept, so the next row may belong to a much later one. */
    uint64_t reach_ns = LS_MAX(scope->to_ns - scope->from_ns, LS_SECOND);
    size_t later = 0;
    for (struct ls_iteration_row row;
         later <= ITERATIONS_AROUND && ls_next_iteration(&rows, &row);) {
        later += row.start_ns >= scope->from_ns;
        if (row.end_ns + reach_ns < scope->from_ns || row.start_ns > scope->to_ns + reach_ns)
            continue;
        uint64_t middle_ns = scope->from_ns / 2 + scope->to_ns / 2;
        bool stalled = judged->row.stall.cause == LS_STALL_BUSY && row.start_ns <= middle_ns &&
                       middle_ns < row.end_ns;
        ls_append(iterations,
                  json_pack("{so so so sb so}", "number", ls_json_count(row.number), "offset_ms",
                            offset_json(row.start_ns, judged), "duration_ms",
                            ls_json_ms((double)(row.end_ns - row.start_ns)), "stalled", stalled,
                            "spans", spans_json(&row, judged)));
    }
    return iterations;
}

static json_t *phases_json(const struct ls_judged *judged) {

    json_t *phases = json_object();
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        const uint64_t *time_ns = judged->row.stall.time_ns[phase];
        if (ls_split_ns(time_ns) > 0)
            ls_put(phases, phase_name(judged->loop, phase),
                   ls_json_split(time_ns, judged->loop->measures));
    }
    return phases;
}

/* What is too short to have been noted is unknown. */
static json_t *noted(uint64_t ns) {
    return ls_json_ms(ns && ns != LS_UNKNOWN ? (double)ns : NAN);
}

static int build_stall(struct ls_scope *scope, const struct ls_selector *selector, json_t *document,
                       LS_UNUSED struct ls_error *err) {
    struct ls_judged judged;
    ls_judged_init(&judged);
    if (ls_judge_one(scope, selector->stall, &judged)) {
        const struct ls_stall *stall = &judged.row.stall;
        bool busy = stall->cause == LS_STALL_BUSY;
        ls_judge_blame(scope, &judged);
        json_object_update_new(document, ls_describe_fully(&judged));
        ls_put(document, "runtime", ls_json_text(judged.loop->runtime));
        ls_put(document, "cpu_ms",
               ls_json_ms(busy && stall->cpu_ns != LS_UNKNOWN ? (double)stall->cpu_ns : NAN));
        ls_put(document, "blocked_ms",
               ls_json_ms(busy && stall->sampled_ns ? (double)ls_asleep_ns(&judged) : NAN));
        ls_put_counts(document, &stall->counts, busy ? judged.loop->measures : 0);
        ls_put(document, "longest",
               json_pack("{so so so so}", "callback_ms", noted(stall->callback.ns), "drain_ms",
                         noted(stall->drain.tick_ns + stall->drain.microtask_ns), "job_ms",
                         noted(stall->job.ns), "gc_ms", noted(stall->gc.ns)));
        ls_put(document, "phases", phases_json(&judged));
        ls_put(document, "iterations", iterations_json(scope, &judged));
        ls_put(document, "flame", ls_flame_json(scope, &judged, LS_NO_PHASE));
    }
    ls_judged_done(&judged);
    return 0;
}

int ls_query_stall(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                   struct ls_error *err) {
    if (!selector->stall)
        return ls_fail(err, -EINVAL, "a stall's id is needed");
    return ls_document(store, selector, build_stall, out, err);
}

static json_t *iso_time_json(uint64_t wall_ns) {
    time_t seconds = (time_t)(wall_ns / LS_SECOND);
    struct tm utc;
    char text[32] = "";
    if (gmtime_r(&seconds, &utc))
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &utc);
    return ls_json_format("%s.%03uZ", text, (unsigned)(wall_ns % LS_SECOND / LS_MS));
}

static int build_summary(struct ls_scope *scope, const struct ls_selector *selector,
                         json_t *document, LS_UNUSED struct ls_error *err) {
    struct ls_judged judged;
    ls_judged_init(&judged);
    json_object_clear(document);
    if (ls_judge_one(scope, selector->stall, &judged)) {
        ls_judge_blame(scope, &judged);
        ls_put(document, "time", iso_time_json(judged.row.stall.start_ns));
        json_object_update_new(document, ls_describe(&judged));
        ls_put(document, "counts", json_boolean(judged.class.standing != LS_STANDING_NONE));
    }
    ls_judged_done(&judged);
    return 0;
}

int ls_query_stall_summary(struct ls_store *store, int64_t id, json_t **out, struct ls_error *err) {
    return ls_document(store, &(struct ls_selector){.stall = id}, build_summary, out, err);
}
