#include "analysis/check.h"

#include "analysis/findings/findings.h"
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
    return budget->subject != LS_SUBJECT_KIND || ls_kind_is_measured(budget->which, measures);
}

static void read_findings(struct ls_scope *scope, struct ls_overview *overview,
                          struct audit *audit) {
    bool lost = ls_stalls_were_lost(scope, overview);
    struct ls_finding *findings = ls_findings(scope, overview, LS_BY_LOOP);
    for (size_t i = 0; i < audit->budgets->count; i++) {
        const struct ls_budget *budget = &audit->budgets->all[i];
        if (budget->subject < LS_SUBJECT_STALLS || !could_see(budget, scope->measures))
            continue;
        audit->readings[i] = (struct reading){0, NULL, lost ? "records of stalls were lost" : NULL};
        for (const struct ls_finding *finding = findings; finding; finding = finding->next) {
            const struct ls_toll *toll =
                budget->subject == LS_SUBJECT_STALLS ? &finding->stalls : &finding->toll;
            uint64_t value = budget->subject == LS_SUBJECT_FINDINGS ? 1
                             : budget->statistic == LS_STAT_COUNT   ? toll->count
                             : budget->statistic == LS_STAT_TOTAL   ? toll->own_total_ns
                                                                    : toll->own_max_ns;
            if (covers(budget, &finding->key))
                take(&audit->readings[i], budget, (double)value, finding->key.loop);
        }
    }
}

static enum ls_check_status judge(const struct ls_budget *budget, const struct reading *reading) {
    if (isnan(reading->value))
        return LS_CHECK_UNKNOWN;
    enum ls_relation relation = reading->value < budget->limit   ? LS_LESS
                                : reading->value > budget->limit ? LS_GREATER
                                                                 : LS_EQUAL;
    return !(budget->allowed & relation) ? LS_CHECK_FAIL
           : reading->doubt              ? LS_CHECK_UNKNOWN
                                         : LS_CHECK_PASS;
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

static enum ls_unit unit_of(const struct ls_budget *budget) {
    if (budget->statistic == LS_STAT_COUNT)
        return LS_UNIT_COUNT;
    return budget->statistic == LS_STAT_SHARE ? LS_UNIT_SHARE : LS_UNIT_NS;
}

static void conclude(struct ls_check *check, const struct audit *audit, bool any_data) {
    check->count = audit->budgets->count;
    check->status = check->count ? LS_CHECK_PASS : LS_CHECK_UNKNOWN;
    for (size_t i = 0; i < check->count; i++) {
        const struct ls_budget *budget = &audit->budgets->all[i];
        const struct reading *reading = &audit->readings[i];
        enum ls_check_status status = judge(budget, reading);
        check->status = LS_MAX(check->status, status);
        check->results[i] = (struct ls_budget_result){
            .budget = budget,
            .status = status,
            .unit = unit_of(budget),
            .value = reading->value,
            .loop = reading->loop,
            .reason = status == LS_CHECK_UNKNOWN ? reason_for(budget, reading, any_data) : NULL,
        };
    }
}

int ls_check_read(struct ls_store *store, const struct ls_selector *selector,
                  const struct ls_budgets *budgets, struct ls_check *check, struct ls_error *err) {
    struct ls_scope *scope = &check->scope;
    int rc = ls_scope_open(store, selector, scope, err);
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

    bool any_data = ls_overview(scope, 0, &overview) && ls_usage_wall_ns(&overview.usage) > 0;
    if (any_data && of_stalls)
        read_findings(scope, &overview, &audit);
    conclude(check, &audit, any_data);
    return ls_scope_finish(scope, 0, err);
}
