/* The report: the verdict, findings, loops, phases and what was missed. */
#include <math.h>

#include "analysis/findings/deaths.h"
#include "analysis/findings/findings.h"
#include "core/format.h"
#include "query/fields.h"

enum { DEFAULT_FINDINGS = 100, MOST_LOOPS = 1000, EVERY_PHASE = (1 << LS_PHASE_COUNT) - 1 };

/* The arrays are by `enum ls_standing`. */
struct tally {
    uint64_t stalls, findings[LS_STANDING_NONE], distinct[LS_STANDING_NONE];
    uint64_t suspended_ns, pool_wait_ns; /* The longest of each. */
    bool crashed;
};

static struct tally count_findings(const struct ls_finding *findings) {
    struct tally tally = {0};
    for (const struct ls_finding *finding = findings; finding; finding = finding->hh.next) {
        unsigned standing = finding->key.standing;
        tally.findings[standing]++;
        tally.distinct[standing] += !ls_finding_is_repeat(finding);
        if (standing == LS_STANDING_FAULT && finding->key.kind != LS_KIND_SATURATED)
            tally.stalls += finding->count;
        if (finding->key.kind == LS_KIND_SUSPENDED)
            tally.suspended_ns = LS_MAX(tally.suspended_ns, finding->max_ns);
        if (finding->key.kind == LS_KIND_THREADPOOL)
            tally.pool_wait_ns = LS_MAX(tally.pool_wait_ns, finding->max_ns);
    }
    return tally;
}

/* Faults cannot crowd out notes, nor one fault in many loops the others. Marks the loops named. */
static json_t *findings_json(struct ls_scope *scope, uint64_t limit, bool *named,
                             struct tally *tally) {
    json_t *array = json_array();
    struct ls_finding *findings = ls_findings(scope);
    *tally = count_findings(findings);
    uint64_t seen[LS_STANDING_NONE][2] = {{0}};
    for (const struct ls_finding *finding = findings; finding; finding = finding->hh.next) {
        unsigned standing = finding->key.standing;
        bool repeat = ls_finding_is_repeat(finding);
        if (++seen[standing][repeat] >
            (repeat ? ls_minus(limit, tally->distinct[standing]) : limit))
            continue;
        named[finding->key.loop - ls_scope_loops(scope)] = true;
        ls_append(array, ls_finding_json(scope, finding));
    }
    ls_findings_free(findings);
    return array;
}

/* In order of id. Of very many, those that findings name and the worst of the rest. */
static json_t *loops_json(struct ls_scope *scope, const struct ls_overview *overview, bool *named) {
    size_t size = overview->count * sizeof(*overview->loops);
    struct ls_loop_view *worst = overview->count > MOST_LOOPS ? ls_scope_alloc(scope, size) : NULL;
    if (worst) {
        qsort(memcpy(worst, overview->loops, size), overview->count, sizeof(*worst),
              ls_compare_worst_loops);
        for (size_t i = 0; i < MOST_LOOPS; i++)
            named[worst[i].loop - ls_scope_loops(scope)] = true;
    }
    json_t *array = json_array();
    for (size_t i = 0; i < overview->count; i++) {
        if (!worst || named[i])
            ls_append(array, ls_json_loop_view(&overview->loops[i]));
    }
    return array;
}

static json_t *total_json(const struct ls_overview *overview, const struct tally *tally) {
    json_t *total = json_object();
    ls_put(total, "loops", ls_json_count(overview->count));
    ls_put(total, "stalls", ls_json_count(tally->stalls));
    ls_put(total, "findings", ls_json_count(tally->findings[LS_STANDING_FAULT]));
    ls_put(total, "notes", ls_json_count(tally->findings[LS_STANDING_NOTE]));
    ls_put(total, "distinct",
           json_pack("{so so}", "findings", ls_json_count(tally->distinct[LS_STANDING_FAULT]),
                     "notes", ls_json_count(tally->distinct[LS_STANDING_NOTE])));
    struct ls_lag_summary lag = ls_lag_summarize(&overview->lag);
    ls_put_usage(total, &overview->usage, &lag);
    for (unsigned i = 0; i < LS_PHASE_COUNT; i++) {
        json_t *phase = json_object_get(json_object_get(total, "phases"), ls_phase_name(i));
        const struct ls_histogram *histogram = &overview->metrics[i];
        double known = histogram->count ? 1 : NAN;
        ls_put(phase, "count", ls_json_count(histogram->count));
        ls_put(phase, "p50_ms", ls_json_ms(known * ls_histogram_quantile_ns(histogram, 0.5)));
        ls_put(phase, "p99_ms", ls_json_ms(known * ls_histogram_quantile_ns(histogram, 0.99)));
        ls_put(phase, "max_ms", ls_json_ms(known * (double)histogram->max_ns));
    }
    return total;
}

static json_t *unprobed_json(struct ls_scope *scope) {
    json_t *array = json_array();
    struct ls_rows rows = ls_read_notes(scope->store, &scope->filter);
    for (struct ls_note_row note; ls_next_note(&rows, &note);)
        ls_append(array,
                  json_pack("{so so so so}", "pid", ls_json_count(note.pid ? note.pid : LS_UNKNOWN),
                            "program", ls_json_text(note.program), "reason",
                            ls_json_text(note.reason), "count", ls_json_count(note.count)));
    return array;
}

/* An object of counts, by what was lost. */
static json_t *drops_json(struct ls_scope *scope) {
    json_t *drops = json_object();
    struct ls_rows rows = ls_read_drops(scope->store, scope->run.id);
    for (struct ls_drop_row drop; ls_next_drop(&rows, &drop);) {
        if (drop.loop && !ls_scope_loop(scope, drop.loop))
            continue;
        uint64_t before = (uint64_t)json_integer_value(json_object_get(drops, drop.what));
        json_object_set_new(drops, drop.what, ls_json_count(before + drop.count));
    }
    return drops;
}

static json_t *metrics_json(const struct ls_scope *scope) {
    json_t *array = json_array();
    for (unsigned i = 0; i < LS_METRIC_COUNT; i++)
        ls_append(array, json_pack("{ss ss sb}", "name", ls_metrics[i].name, "summary",
                                   ls_metrics[i].summary, "measured",
                                   ls_metric_is_measured(i, scope->measures)));
    return array;
}

static json_t *verdict(const char *status, json_t *text) {
    return json_pack("{ss so}", "status", status, "text", text);
}

static json_t *verdict_without_data(const struct ls_scope *scope) {
    const char *text = "No event loop was seen.";
    if (scope->run.daemon)
        text = "No event loop was running in this window. Start programs with `loopscope exec -- "
               "CMD`, or widen the window.";
    else if (ls_read_loop_count(scope->store, scope->run.id) > 0)
        text = "Nothing was recorded in this window.";
    else if (!scope->run.end_ns)
        text = "No event loop has been seen yet.";
    return verdict("unknown", json_string(text));
}

/* The code is not at fault in a suspension or a full pool, but the program's users waited. */
static json_t *describe_health(const struct ls_overview *overview, const struct tally *tally) {
    uint64_t threshold_ns = 0;
    for (size_t i = 0; i < overview->count; i++)
        threshold_ns = LS_MAX(threshold_ns, overview->loops[i].loop->threshold_ns);
    const char *loop = overview->count > 1 ? "a loop" : "the loop";
    struct ls_text threshold = ls_format_ns((double)threshold_ns);
    uint64_t waited_ns = LS_MAX(tally->suspended_ns, tally->pool_wait_ns);
    if (tally->crashed)
        return ls_json_format("A process died, though no code held %s for %s or more.", loop,
                              threshold.text);
    if (!waited_ns)
        return ls_json_format("Healthy: no code held %s for %s or more.", loop, threshold.text);
    return ls_json_format("%s for up to %s, though no code held %s for %s or more.",
                          waited_ns == tally->suspended_ns ? "The program was suspended"
                                                           : "Jobs waited for the thread pool",
                          ls_format_ns((double)waited_ns).text, loop, threshold.text);
}

static json_t *verdict_json(struct ls_scope *scope, const struct ls_overview *overview,
                            const struct tally *tally) {
    uint64_t faults = tally->findings[LS_STANDING_FAULT];
    if (faults && !tally->stalls)
        return verdict("unhealthy", json_string("No stalls, but a loop was saturated."));
    if (faults)
        return verdict("unhealthy",
                       ls_json_format("%s stall%s, in %s finding%s.",
                                      ls_format_count(tally->stalls).text, ls_plural(tally->stalls),
                                      ls_format_count(faults).text, ls_plural(faults)));
    if (ls_usage_wall_ns(&overview->usage) == 0)
        return verdict_without_data(scope);
    if (ls_stalls_were_lost(scope, overview))
        return verdict("unknown", json_string("A loop stalled, but the record of it was lost."));
    if (tally->crashed)
        return verdict("unhealthy", describe_health(overview, tally));
    if (ls_usage_busy_ns(&overview->usage) + overview->usage.wait_ns < LS_MS)
        return verdict(
            "healthy",
            json_string(
                "No stalls, but the loop hardly ran: the program only started up and ended."));
    return verdict("healthy", describe_health(overview, tally));
}

static int build_report(struct ls_scope *scope, const struct ls_selector *selector,
                        json_t *document, LS_UNUSED struct ls_error *err) {
    struct ls_overview overview = {0};
    bool *named = ls_scope_alloc(scope, ls_scope_loop_count(scope) * sizeof(*named));
    if (!named || !ls_overview(scope, EVERY_PHASE, &overview))
        return 0;
    struct tally tally = {0};
    uint64_t limit = selector->limit ? selector->limit : DEFAULT_FINDINGS;
    json_t *findings = findings_json(scope, limit, named, &tally);
    json_t *deaths = ls_deaths_json(scope);
    tally.crashed = ls_get_flag(deaths, "crashed");

    ls_put(document, "deaths", deaths);
    ls_put(document, "verdict", verdict_json(scope, &overview, &tally));
    ls_put(json_object_get(document, "verdict"), "delayed",
           json_boolean(tally.suspended_ns || tally.pool_wait_ns));
    ls_put(document, "findings", findings);
    ls_put(document, "total", total_json(&overview, &tally));
    ls_put(document, "loops", loops_json(scope, &overview, named));
    ls_put(document, "unprobed", unprobed_json(scope));
    ls_put(document, "drops", drops_json(scope));
    ls_put(document, "metrics", metrics_json(scope));
    return 0;
}

int ls_query_report(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                    struct ls_error *err) {
    return ls_document(store, selector, build_report, out, err);
}
