#include "render/json/report.h"

#include "render/json/cause.h"

enum { MOST_DEATHS = 100 };

static json_t *put_toll(json_t *object, const struct ls_toll *toll) {
    ls_put(object, "count", ls_json_count(toll->count));
    ls_put(object, "total_ms", ls_json_ms((double)toll->total_ns));
    ls_put(object, "max_ms", ls_json_ms((double)toll->max_ns));
    ls_put(object, "stall", ls_json_id(toll->stall));
    return object;
}

static json_t *put_part(json_t *object, double ns, double whole_ns) {
    ls_put(object, "total_ms", ls_json_ms(ns));
    ls_put(object, "share", ls_json_share(ns / whole_ns));
    return object;
}

static json_t *portions_json(const struct ls_portions *portions, uint64_t whole_ns) {
    json_t *array = json_array();
    for (const struct ls_portion *each = portions->all; each < portions->all + portions->count;
         each++) {
        ls_append(array,
                  put_part(ls_json_frame(each->frame), (double)each->total_ns, (double)whole_ns));
    }
    return array;
}

static json_t *routes_json(const struct ls_route_times *routes, double whole_ns, bool counted) {
    json_t *array = json_array();
    for (const struct ls_route_time *time = routes->first; time; time = time->next) {
        json_t *object = put_part(ls_json_route(time->route), time->ns, whole_ns);
        if (counted)
            ls_put(object, "count", ls_json_count(time->count));
        ls_append(array, object);
    }
    return array;
}

static void put_hot(json_t *document, const struct ls_report *report) {
    const struct ls_hot *hot = &report->hot;
    json_t *spots = hot->is_measured ? json_array() : json_null();
    for (const struct ls_hot_spot *spot = hot->spots; spot; spot = spot->next) {
        json_t *object = spot->frame.site
                             ? ls_json_frame(spot->frame)
                             : json_pack("{ss ss}", "function", spot->frame.name, "kind", "gc");
        if (spot->is_package)
            ls_put(object, "whole_package", json_true());
        ls_append(spots, put_part(object, spot->ns, hot->total_ns));
    }
    ls_put(document, "hot", spots);
    ls_put(document, "hot_total",
           hot->is_measured
               ? json_pack("{so so sb so}", "total_ms", ls_json_ms(hot->total_ns), "samples",
                           ls_json_count(hot->samples), "notable", report->hot_matters, "requests",
                           routes_json(&hot->routes, hot->total_ns, false))
               : json_null());
}

static json_t *growth_json(struct ls_growth growth) {
    return growth.to_ns ? json_pack("{so so}", "from_ms", ls_json_ms((double)growth.from_ns),
                                    "to_ms", ls_json_ms((double)growth.to_ns))
                        : json_null();
}

static json_t *hang_json(const struct ls_hang *hang) {
    if (!hang->loop)
        return json_null();
    json_t *object = json_pack("{so so}", "stall", ls_json_id(hang->stall), "duration_ms",
                               ls_json_ms((double)hang->ns));
    ls_put_whereabouts(object, hang->loop);
    return object;
}

static json_t *services_json(const struct ls_finding *finding) {
    json_t *array = json_array();
    for (size_t i = 0; i < LS_FINDING_SERVICES && finding->services[i]; i++)
        ls_append(array, ls_json_text(finding->services[i]));
    return array;
}

static json_t *finding_json(const struct ls_finding *finding) {
    json_t *object = json_object();
    ls_put(object, "kind", json_string(ls_kinds[finding->worst->cause.class.kind].name));
    ls_put(object, "count", ls_json_count(finding->toll.count));
    ls_put(object, "unfinished", ls_json_count(finding->unfinished));
    ls_put(object, "total_ms", ls_json_ms((double)finding->toll.total_ns));
    ls_put(object, "max_ms", ls_json_ms((double)finding->toll.max_ns));
    ls_put(object, "first_ms", ls_json_instant(finding->first_ns));
    ls_put(object, "last_ms", ls_json_instant(finding->last_ns));
    ls_put(object, "repeat", json_false());
    ls_put(object, "all_loops",
           put_toll(json_pack("{so}", "loops", ls_json_count(finding->loops)), &finding->toll));
    ls_put(object, "stall", ls_json_id(finding->toll.stall));
    ls_put_diagnosis(object, finding->worst);
    static const char *const keys[LS_ASPECT_COUNT] = {"callers", "lines", "inside"};
    for (enum ls_aspect aspect = 0; aspect < LS_ASPECT_COUNT; aspect++)
        ls_put(object, keys[aspect],
               portions_json(&finding->breakdown->aspects[aspect], finding->toll.total_ns));
    ls_put(object, "requests", routes_json(&finding->routes, (double)finding->toll.total_ns, true));
    ls_put(object, "services", services_json(finding));
    ls_put(object, "hang", hang_json(&finding->hang));
    ls_put(object, "growth", growth_json(finding->growth));
    return object;
}

json_t *ls_json_findings(const struct ls_report *report) {
    json_t *array = json_array();
    for (const struct ls_finding *finding = report->findings; finding; finding = finding->next)
        ls_append(array, finding_json(finding));
    return array;
}

static json_t *casualty_json(const struct ls_casualty *death) {
    json_t *object = json_object();
    ls_put(object, "name", ls_json_text(death->name));
    ls_put(object, "pid", ls_json_count(death->loop ? death->loop->pid : LS_UNKNOWN));
    ls_put(object, "loop", ls_json_id(death->loop ? death->loop->id : 0));
    ls_put(object, "exit_signal", json_integer(death->signal));
    ls_put(object, "signal_name", json_string(ls_signal_name(death->signal).text));
    return object;
}

static json_t *deaths_json(const struct ls_casualties *deaths) {
    if (!deaths->count)
        return json_null();
    json_t *processes = json_array();
    for (size_t i = 0; i < LS_MIN(deaths->count, MOST_DEATHS); i++)
        ls_append(processes, casualty_json(&deaths->all[i]));
    return json_pack("{so sb so so}", "text", ls_json_text(deaths->text), "crashed",
                     deaths->crashed, "count", ls_json_count(deaths->count), "processes",
                     processes);
}

static json_t *verdict_json(const struct ls_verdict *verdict) {
    static const char *const statuses[] = {
        [LS_HEALTH_UNKNOWN] = "unknown", [LS_HEALTHY] = "healthy", [LS_UNHEALTHY] = "unhealthy"};
    return json_pack("{ss so sb}", "status", statuses[verdict->status], "text",
                     ls_json_text(verdict->text), "delayed", verdict->delayed);
}

static json_t *put_standings(json_t *object, const uint64_t counts[LS_STANDING_NONE]) {
    ls_put(object, "findings", ls_json_count(counts[LS_STANDING_FAULT]));
    ls_put(object, "notes", ls_json_count(counts[LS_STANDING_NOTE]));
    return object;
}

static json_t *total_json(const struct ls_total *total) {
    json_t *object = json_object();
    ls_put(object, "loops", ls_json_count(total->loops));
    ls_put(object, "stalls", ls_json_count(total->stalls));
    put_standings(object, total->findings);
    ls_put(object, "distinct", put_standings(json_object(), total->findings));
    ls_put(object, "ran", json_boolean(total->ran));
    ls_put_usage(object, &total->usage, &total->lag, total->passes);
    return object;
}

static json_t *loops_json(const struct ls_report *report) {
    json_t *array = json_array();
    for (size_t i = 0; i < report->loop_count; i++)
        ls_append(array, ls_json_loop_view(&report->loops[i]));
    return array;
}

static json_t *unprobed_json(const struct ls_unprobed *unprobed) {
    json_t *array = json_array();
    for (; unprobed; unprobed = unprobed->next) {
        json_t *object = json_object();
        ls_put(object, "pid", ls_json_id(unprobed->note.pid));
        ls_put(object, "program", ls_json_text(unprobed->note.program));
        ls_put(object, "reason", ls_json_text(unprobed->note.reason));
        ls_put(object, "count", ls_json_count(unprobed->note.count));
        ls_append(array, object);
    }
    return array;
}

/* The keys come from the database, and so are checked. */
static json_t *drops_json(const struct ls_loss *loss) {
    json_t *drops = json_object();
    for (; loss; loss = loss->next)
        json_object_set_new(drops, loss->what, ls_json_count(loss->count));
    return drops;
}

static json_t *metrics_json(unsigned measures) {
    json_t *array = json_array();
    for (unsigned i = 0; i < LS_METRIC_COUNT; i++)
        ls_append(array,
                  json_pack("{ss ss sb}", "name", ls_metrics[i].name, "summary",
                            ls_metrics[i].summary, "measured", ls_metric_is_measured(i, measures)));
    return array;
}

json_t *ls_json_report(const struct ls_report *report) {
    json_t *document = ls_json_scope(&report->scope);
    ls_put(document, "deaths", deaths_json(&report->deaths));
    ls_put(document, "verdict", verdict_json(&report->verdict));
    ls_put(document, "findings", ls_json_findings(report));
    put_hot(document, report);
    ls_put(document, "total", total_json(&report->total));
    ls_put(document, "lead", ls_json_id(report->lead ? report->lead->loop->id : 0));
    ls_put(document, "loops", loops_json(report));
    ls_put(document, "unprobed", unprobed_json(report->unprobed));
    ls_put(document, "drops", drops_json(report->losses));
    ls_put(document, "metrics", metrics_json(report->scope.measures));
    return document;
}

static json_t *side_json(const struct ls_report *report) {
    json_t *side = ls_json_scope(&report->scope);
    ls_put(side, "verdict", verdict_json(&report->verdict));
    ls_put(side, "total", total_json(&report->total));
    return side;
}

static json_t *figure_json(const struct ls_diff_figure *figure) {
    json_t *object = json_object();
    ls_put(object, "name", json_string(figure->name));
    ls_put(object, "unit", ls_json_unit(figure->unit));
    ls_put(object, "a", ls_json_amount(figure->unit, figure->a));
    ls_put(object, "b", ls_json_amount(figure->unit, figure->b));
    ls_put(object, "change", ls_json_text(ls_change_name(figure->change)));
    return object;
}

static json_t *compared_json(const struct ls_diff_finding *finding) {
    const struct ls_cause *cause = &finding->example->cause;
    json_t *object = json_object();
    ls_put(object, "change", json_string(ls_change_name(finding->change)));
    ls_put(object, "a", finding->a.count ? put_toll(json_object(), &finding->a) : json_null());
    ls_put(object, "b", finding->b.count ? put_toll(json_object(), &finding->b) : json_null());
    ls_put(object, "kind", json_string(ls_kinds[cause->class.kind].name));
    ls_put(object, "title", json_string(ls_cause_title(cause)));
    ls_put(object, "note", json_boolean(ls_cause_is_note(cause)));
    ls_put(object, "phase", ls_json_text(ls_cause_phase(cause)));
    ls_put(object, "service", ls_json_text(cause->loop->service));
    ls_put(object, "culprit", ls_json_quoted_culprit(finding->example));
    return object;
}

json_t *ls_json_diff(const struct ls_diff *diff) {
    json_t *figures = json_array(), *findings = json_array();
    for (size_t i = 0; i < diff->figure_count; i++)
        ls_append(figures, figure_json(&diff->figures[i]));
    for (size_t i = 0; i < diff->finding_count; i++)
        ls_append(findings, compared_json(&diff->findings[i]));
    return json_pack("{so so sb so so}", "a", side_json(&diff->a), "b", side_json(&diff->b),
                     "comparable", diff->comparable, "figures", figures, "findings", findings);
}

static json_t *status_json(enum ls_check_status status) {
    static const char *const names[] = {
        [LS_CHECK_PASS] = "pass", [LS_CHECK_UNKNOWN] = "unknown", [LS_CHECK_FAIL] = "fail"};
    return json_string(names[status]);
}

static json_t *budget_json(const struct ls_budget_result *result) {
    json_t *object = json_object();
    ls_put(object, "budget", ls_json_text(result->budget->text));
    ls_put(object, "status", status_json(result->status));
    ls_put(object, "unit", ls_json_unit(result->unit));
    ls_put(object, "value", ls_json_amount(result->unit, result->value));
    ls_put(object, "limit", ls_json_amount(result->unit, result->budget->limit));
    ls_put(object, "loop", result->loop ? ls_json_loop(result->loop) : json_null());
    ls_put(object, "reason", ls_json_text(result->reason));
    return object;
}

json_t *ls_json_check(const struct ls_check *check) {
    json_t *document = ls_json_scope(&check->scope), *budgets = json_array();
    for (size_t i = 0; i < check->count; i++)
        ls_append(budgets, budget_json(&check->results[i]));
    ls_put(document, "loops", ls_json_count(ls_scope_loop_count(&check->scope)));
    ls_put(document, "status", status_json(check->status));
    ls_put(document, "budgets", budgets);
    ls_put(document, "ignored", ls_json_count(check->scope.ignored));
    return document;
}
