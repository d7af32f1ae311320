#include "analysis/report.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_FINDINGS = 100, MOST_LOOPS = 1000, EVERY_PHASE = (1 << LS_PHASE_COUNT) - 1 };

/* A script that only loads and exits still turns its loop for some microseconds, all of them busy.
 * "100% busy" would be true and mislead, so a loop counts as having run only from this long. */
#define LEAST_RUN_NS LS_MS

/* The longest of each. The code is not at fault in them, but the program's users waited. */
struct delays {
    uint64_t suspended_ns, pool_wait_ns;
};

static struct delays count_findings(const struct ls_finding *findings, struct ls_total *total) {
    struct delays delays = {0};
    for (const struct ls_finding *finding = findings; finding; finding = finding->next) {
        unsigned standing = finding->key.standing;
        total->findings[standing]++;
        if (standing == LS_STANDING_FAULT && finding->key.kind != LS_KIND_SATURATED)
            total->stalls += finding->stalls.count;
        if (finding->key.kind == LS_KIND_SUSPENDED)
            delays.suspended_ns = LS_MAX(delays.suspended_ns, finding->toll.max_ns);
        if (finding->key.kind == LS_KIND_THREADPOOL)
            delays.pool_wait_ns = LS_MAX(delays.pool_wait_ns, finding->toll.max_ns);
    }
    return delays;
}

/* Faults cannot crowd out notes. */
static void choose_findings(struct ls_report *report, uint64_t limit) {
    uint64_t seen[LS_STANDING_NONE] = {0};
    for (struct ls_finding **link = &report->findings, *finding; (finding = *link);) {
        if (++seen[finding->key.standing] <= limit && ls_finding_diagnose(&report->scope, finding))
            link = &finding->next;
        else
            *link = finding->next;
    }
}

static void choose_loops(struct ls_report *report, const struct ls_overview *overview) {
    struct ls_scope *scope = &report->scope;
    report->loops = overview->loops;
    report->loop_count = overview->count;
    if (overview->count <= MOST_LOOPS)
        return;
    size_t size = overview->count * sizeof(*overview->loops);
    struct ls_loop_view *views = ls_scope_alloc(scope, size);
    bool *chosen = ls_scope_alloc(scope, overview->count * sizeof(*chosen));
    if (!views || !chosen)
        return;
    qsort(memcpy(views, overview->loops, size), overview->count, sizeof(*views),
          ls_compare_worst_loops);
    for (size_t i = 0; i < MOST_LOOPS; i++)
        chosen[views[i].loop - ls_scope_loops(scope)] = true;
    if (report->lead)
        chosen[report->lead->loop - ls_scope_loops(scope)] = true;
    for (const struct ls_finding *finding = report->findings; finding; finding = finding->next)
        chosen[finding->loop - ls_scope_loops(scope)] = true;

    report->loops = views;
    report->loop_count = 0;
    for (size_t i = 0; i < overview->count; i++) {
        if (chosen[i])
            views[report->loop_count++] = overview->loops[i];
    }
}

static bool has_run(const struct ls_usage *usage) {
    return ls_usage_busy_ns(usage) + usage->wait_ns >= LEAST_RUN_NS;
}

/* Averaged with the npm that started it, or with idle workers, a struggling server looks well. If
 * the first finding is a server's, the heading is too. */
static const struct ls_loop_view *find_lead(const struct ls_overview *overview,
                                            const struct ls_finding *first) {
    const struct ls_loop_view *lead = NULL;
    for (size_t i = 0; i < overview->count; i++) {
        const struct ls_loop_view *view = &overview->loops[i];
        if (first && first->routes.first && strcmp(view->loop->service, first->loop->service) != 0)
            continue;
        if (has_run(&view->usage) && (!lead || view->delay > lead->delay))
            lead = view;
    }
    return lead;
}

/* The loops' own time outside stalls; 0 unless their samples stand for all of it. */
static uint64_t unstalled_ns(const struct ls_report *report) {
    const struct ls_usage *usage = &report->total.usage;
    uint64_t ns = report->scope.route ? 0 : ls_minus(ls_usage_busy_ns(usage), usage->suspended_ns);
    for (const struct ls_loop_row *loop = NULL; (loop = LS_ARRAY_NEXT(report->scope.loops, loop));)
        ns = loop->measures & LS_MEASURES_HOT ? ns : 0;
    for (const struct ls_finding *finding = report->findings; finding; finding = finding->next)
        ns = ls_minus(ns, finding->busy_ns);
    return ns;
}

/* A loop that is this busy has an event wait one time in five, and a few callbacks of this part of
 * the threshold in a row are a stall. Either is reason to say what the loop was doing. */
#define NOTABLE_BUSY_SHARE 0.2
enum { NOTABLE_LAG_PART = 5, LEAST_HOT_SAMPLES = 8 };

static bool hot_matters(const struct ls_report *report) {
    const struct ls_loop_view *lead = report->lead;
    if (!lead || report->hot.samples < LEAST_HOT_SAMPLES || !report->hot.spots)
        return false;
    bool lags = !report->total.stalls &&
                lead->lag.p99_ns * NOTABLE_LAG_PART >= (double)lead->loop->threshold_ns;
    return lags || report->scope.route || lead->loop->sample_hz ||
           report->hot.total_ns >= NOTABLE_BUSY_SHARE * ls_usage_own_share(&lead->usage) *
                                       (double)ls_usage_wall_ns(&lead->usage);
}

static void add_up(const struct ls_overview *overview, struct ls_total *total) {
    total->loops = overview->count;
    total->usage = overview->usage;
    total->lag = ls_lag_summarize(&overview->lag);
    if (overview->stalled_ns)
        total->lag.max_ns = fmax(total->lag.max_ns, (double)overview->stalled_ns);
    total->ran = has_run(&total->usage);
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        const struct ls_histogram *passes = &overview->metrics[phase];
        total->passes[phase] = (struct ls_passes){0, NAN, NAN, NAN};
        if (passes->count)
            total->passes[phase] =
                (struct ls_passes){passes->count, ls_histogram_quantile_ns(passes, 0.5),
                                   ls_histogram_quantile_ns(passes, 0.99), (double)passes->max_ns};
        if (overview->stalled_phase_ns[phase])
            total->passes[phase].max_ns =
                fmax(total->passes[phase].max_ns, (double)overview->stalled_phase_ns[phase]);
    }
}

static struct ls_unprobed *find_unprobed(struct ls_scope *scope) {
    struct ls_unprobed *first = NULL, **end = &first;
    struct ls_rows rows = ls_read_notes(scope->store, &scope->filter);
    for (struct ls_note_row note; ls_next_note(&rows, &note); end = &(*end)->next) {
        if (!(*end = ls_scope_alloc(scope, sizeof(**end))))
            break;
        note.program = ls_scope_copy(scope, note.program);
        note.reason = ls_scope_copy(scope, note.reason);
        (*end)->note = note;
    }
    return first;
}

static struct ls_loss *find_losses(struct ls_scope *scope) {
    struct ls_loss *first = NULL;
    struct ls_rows rows = ls_read_drops(scope->store, scope->run.id);
    for (struct ls_drop_row drop; ls_next_drop(&rows, &drop);) {
        if (drop.loop && !ls_scope_loop(scope, drop.loop))
            continue;
        struct ls_loss **loss = &first;
        while (*loss && strcmp((*loss)->what, drop.what) != 0)
            loss = &(*loss)->next;
        if (!*loss && (*loss = ls_scope_alloc(scope, sizeof(**loss))))
            (*loss)->what = ls_scope_copy(scope, drop.what);
        if (*loss)
            (*loss)->count += drop.count;
    }
    return first;
}

static const char *explain_no_data(const struct ls_scope *scope) {
    if (scope->run.daemon)
        return "No event loop was running in this window. Start programs with `loopscope exec -- "
               "CMD`, or widen the window.";
    if (ls_read_loop_count(scope->store, scope->run.id) > 0)
        return "Nothing was recorded in this window.";
    return scope->run.end_ns ? "No event loop was seen." : "No event loop has been seen yet.";
}

static void say_faults(struct ls_phrase *text, const struct ls_total *total) {
    uint64_t faults = total->findings[LS_STANDING_FAULT];
    if (total->stalls)
        ls_phrase_add(text, "%s stall%s, in %s finding%s.", ls_format_count(total->stalls).text,
                      ls_plural(total->stalls), ls_format_count(faults).text, ls_plural(faults));
    else
        ls_phrase_add(text, "No stalls, but a loop was saturated.");
}

static void say_no_faults(struct ls_phrase *text, const struct ls_report *report,
                          struct delays delays) {
    uint64_t threshold_ns = 0, waited_ns = LS_MAX(delays.suspended_ns, delays.pool_wait_ns);
    for (size_t i = 0; i < ls_scope_loop_count(&report->scope); i++)
        threshold_ns = LS_MAX(threshold_ns, ls_scope_loops(&report->scope)[i].threshold_ns);
    if (report->deaths.crashed)
        ls_phrase_add(text, "A process died, though");
    else if (waited_ns)
        ls_phrase_add(text, "%s for up to %s, though",
                      waited_ns == delays.suspended_ns ? "The program was suspended"
                                                       : "Jobs waited for the thread pool",
                      ls_format_ns((double)waited_ns).text);
    else
        ls_phrase_add(text, "Healthy:");
    ls_phrase_add(text, " no code held %s for %s or more.",
                  report->total.loops > 1 ? "a loop" : "the loop",
                  ls_format_ns((double)threshold_ns).text);
}

static struct ls_verdict judge(struct ls_report *report, const struct ls_overview *overview,
                               struct delays delays) {
    enum ls_health_status status = LS_HEALTH_UNKNOWN;
    struct ls_phrase text = {""};
    if (report->total.findings[LS_STANDING_FAULT]) {
        status = LS_UNHEALTHY;
        say_faults(&text, &report->total);
    } else if (!ls_report_has_data(report)) {
        ls_phrase_add(&text, "%s", explain_no_data(&report->scope));
    } else if (report->scope.route) {
        /* Other routes may be holding it up, and a stall whose request is unknown may be its own.
         */
        ls_phrase_add(&text, "No stall is known to have run for %s.", report->scope.route);
    } else if (ls_stalls_were_lost(&report->scope, overview)) {
        ls_phrase_add(&text, "A loop stalled, but the record of it was lost.");
    } else if (!report->total.ran && !report->deaths.crashed) {
        status = LS_HEALTHY;
        ls_phrase_add(&text,
                      "No stalls, but the loop hardly ran: the program only started up and ended.");
    } else {
        status = report->deaths.crashed ? LS_UNHEALTHY : LS_HEALTHY;
        say_no_faults(&text, report, delays);
    }
    return (struct ls_verdict){status, ls_scope_copy(&report->scope, text.text),
                               delays.suspended_ns || delays.pool_wait_ns};
}

int ls_report_read(struct ls_store *store, const struct ls_selector *selector,
                   struct ls_report *report, struct ls_error *err) {
    *report = (struct ls_report){0};
    struct ls_scope *scope = &report->scope;
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc < 0)
        return rc;
    struct ls_overview overview = {0};
    if (ls_overview(scope, EVERY_PHASE, &overview)) {
        report->findings = ls_findings(scope, &overview, LS_ACROSS_LOOPS);
        add_up(&overview, &report->total);
        report->lead = find_lead(&overview, report->findings);
        struct delays delays = count_findings(report->findings, &report->total);
        report->hot = ls_hot_find(scope, unstalled_ns(report));
        report->hot_matters = hot_matters(report);
        choose_findings(report, selector->limit ? selector->limit : DEFAULT_FINDINGS);
        report->lists_all = selector->limit == LS_EVERY_FINDING;
        choose_loops(report, &overview);
        report->deaths = ls_find_casualties(scope);
        report->verdict = judge(report, &overview, delays);
        report->unprobed = find_unprobed(scope);
        report->losses = find_losses(scope);
    }
    return ls_scope_finish(scope, 0, err);
}
