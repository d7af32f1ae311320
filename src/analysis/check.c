/* Holds a selection against budgets. */
#include <math.h>

#include "analysis/findings/findings.h"
#include "query/budget.h"
#include "query/intervals/distribution.h"

/* A budget's value so far. Counts and totals add up over loops. Any other figure is the worst
 * loop's, so that idle workers cannot hide a slow main thread. */
struct reading {
    double value; /* NAN until a loop has given one. */
    const struct ls_loop_row *loop;
    const char *doubt; /* Why the true value may be higher, or NULL. */
};

struct audit {
    const struct ls_budgets *budgets;
    struct reading readings[LS_MOST_BUDGETS];
};

static void take(struct reading *reading, const struct ls_budget *budget, double value,
                 const struct ls_loop_row *loop) {
    if (budget->statistic == LS_STAT_COUNT || budget->statistic == LS_STAT_TOTAL) {
        reading->value = (isnan(reading->value) ? 0 : reading->value) + value;
    } else if (!isnan(value) && !(value <= reading->value)) {
        reading->value = value;
        reading->loop = loop;
    }
}

static double metric_value(const struct ls_budget *budget, const struct ls_group *group) {
    struct ls_distribution values = ls_group_distribution(group, budget->which);
    /* It was watched for, and never happened. */
    if (values.histogram && values.histogram->count == 0)
        return 0;
    if (values.histogram && budget->statistic == LS_STAT_COUNT)
        return (double)values.histogram->count;
    if (values.histogram && budget->statistic == LS_STAT_TOTAL)
        return (double)values.histogram->sum_ns;
    return budget->statistic == LS_STAT_MEAN ? ls_distribution_mean_ns(values)
                                             : ls_distribution_quantile_ns(values, budget->q);
}

static void read_loop(const struct ls_group *group, void *context) {
    struct audit *audit = context;
    for (size_t i = 0; i < audit->budgets->count; i++) {
        const struct ls_budget *budget = &audit->budgets->all[i];
        struct reading *reading = &audit->readings[i];
        unsigned measures = group->loop->measures;
        if (budget->subject == LS_SUBJECT_BUSY_SHARE)
            take(reading, budget, ls_usage_busy_share(&group->usage), group->loop);
        if (budget->subject != LS_SUBJECT_METRIC || !ls_metric_is_measured(budget->which, measures))
            continue;
        take(reading, budget, metric_value(budget, group), group->loop);
        if (budget->which == LS_METRIC_TIMER_LATENESS && !(measures & LS_MEASURES_TIMERS_EXACTLY))
            reading->doubt = "only a lower bound is measured under Node; budget lag instead";
    }
}

static bool covers(const struct ls_budget *budget, const struct ls_finding_key *key) {
    bool fault = key->standing == LS_STANDING_FAULT;
    switch (budget->subject) {
    case LS_SUBJECT_STALLS:
        return fault && key->kind != LS_KIND_SATURATED;
    case LS_SUBJECT_KIND:
        return key->kind == budget->which && (fault || ls_kinds[key->kind].note);
    case LS_SUBJECT_STARTUP:
        return key->phase == LS_PHASE_STARTUP && !ls_kinds[key->kind].note;
    default:
        return fault;
    }
}

static bool could_see(const struct ls_budget *budget, unsigned measures) {
    return budget->subject != LS_SUBJECT_KIND ||
           (measures & ls_kinds[budget->which].needs) == ls_kinds[budget->which].needs;
}

static void read_findings(struct ls_scope *scope, const struct ls_overview *overview,
                          struct audit *audit) {
    bool lost = ls_stalls_were_lost(scope, overview);
    struct ls_finding *findings = ls_findings(scope);
    for (size_t i = 0; i < audit->budgets->count; i++) {
        const struct ls_budget *budget = &audit->budgets->all[i];
        if (budget->subject < LS_SUBJECT_STALLS || !could_see(budget, scope->measures))
            continue;
        audit->readings[i] = (struct reading){0, NULL, lost ? "records of stalls were lost" : NULL};
        for (const struct ls_finding *finding = findings; finding; finding = finding->hh.next) {
            uint64_t value = budget->subject == LS_SUBJECT_FINDINGS ? 1
                             : budget->statistic == LS_STAT_COUNT   ? finding->count
                             : budget->statistic == LS_STAT_TOTAL   ? finding->total_ns
                                                                    : finding->max_ns;
            if (covers(budget, &finding->key))
                take(&audit->readings[i], budget, (double)value, finding->key.loop);
        }
    }
    ls_findings_free(findings);
}

static json_t *amount_json(const struct ls_budget *budget, double amount) {
    if (budget->statistic == LS_STAT_COUNT)
        return ls_json_count(isnan(amount) ? LS_UNKNOWN : (uint64_t)amount);
    return budget->statistic == LS_STAT_SHARE ? ls_json_share(amount) : ls_json_ms(amount);
}

/* In rising order of which decides the whole. */
enum status { PASS, UNKNOWN, FAIL };

static const char *const status_names[] = {"pass", "unknown", "fail"};

static enum status judge(const struct ls_budget *budget, const struct reading *reading) {
    if (isnan(reading->value))
        return UNKNOWN;
    enum ls_relation relation = reading->value < budget->limit   ? LS_LESS
                                : reading->value > budget->limit ? LS_GREATER
                                                                 : LS_EQUAL;
    return !(budget->allowed & relation) ? FAIL : reading->doubt ? UNKNOWN : PASS;
}

static const char *reason_for(const struct ls_budget *budget, const struct reading *reading,
                              bool any_data) {
    if (!isnan(reading->value))
        return reading->doubt;
    if (!any_data)
        return "no event loop was seen";
    bool of_running = budget->subject == LS_SUBJECT_BUSY_SHARE ||
                      (budget->subject == LS_SUBJECT_METRIC && budget->which == LS_METRIC_LAG);
    return of_running ? "no loop got past start-up" : "no loop measures this";
}

static void put_results(json_t *document, const struct audit *audit, bool any_data) {
    enum status overall = audit->budgets->count ? PASS : UNKNOWN;
    json_t *results = json_array();
    for (size_t i = 0; i < audit->budgets->count; i++) {
        const struct ls_budget *budget = &audit->budgets->all[i];
        const struct reading *reading = &audit->readings[i];
        enum status status = judge(budget, reading);
        overall = LS_MAX(overall, status);
        json_t *result = json_object();
        ls_put(result, "budget", ls_json_text(budget->text));
        ls_put(result, "status", json_string(status_names[status]));
        ls_put(result, "unit",
               json_string(budget->statistic == LS_STAT_COUNT   ? "count"
                           : budget->statistic == LS_STAT_SHARE ? "share"
                                                                : "ms"));
        ls_put(result, "value", amount_json(budget, reading->value));
        ls_put(result, "limit", amount_json(budget, budget->limit));
        ls_put(result, "loop", reading->loop ? ls_json_loop(reading->loop) : json_null());
        ls_put(result, "reason",
               ls_json_text(status == UNKNOWN ? reason_for(budget, reading, any_data) : NULL));
        ls_append(results, result);
    }
    ls_put(document, "status", json_string(status_names[overall]));
    ls_put(document, "budgets", results);
}

int ls_query_check(struct ls_store *store, const struct ls_selector *selector,
                   const struct ls_budgets *budgets, json_t **out, struct ls_error *err) {
    struct ls_scope scope;
    int rc = ls_scope_open(store, selector, &scope, err);
    if (rc < 0)
        return rc;
    struct audit audit = {.budgets = budgets};
    struct ls_overview overview = {.visit = read_loop, .context = &audit};
    bool of_stalls = false;
    for (size_t i = 0; i < budgets->count; i++) {
        const struct ls_budget *budget = &budgets->all[i];
        audit.readings[i].value = NAN;
        overview.each |= budget->subject == LS_SUBJECT_METRIC ? 1U << budget->which : 0;
        of_stalls |= budget->subject >= LS_SUBJECT_STALLS;
    }

    bool any_data = ls_overview(&scope, 0, &overview) && ls_usage_wall_ns(&overview.usage) > 0;
    if (any_data && of_stalls)
        read_findings(&scope, &overview, &audit);

    json_t *document = ls_document_begin(&scope);
    ls_put(document, "loops", ls_json_count(ls_scope_loop_count(&scope)));
    put_results(document, &audit, any_data);
    return ls_document_finish(document, ls_scope_close(&scope, err), out, err);
}
