#include "analysis/diff.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MOST_FINDINGS = 500 };

/* Two runs of the same code never give the same figures. A change counts only if it is more than
 * this part of the smaller one; `diff --help` and docs/json.md quote it. */
#define NOISE 0.2

/* Small figures double by chance, as from 0.1 to 0.2 ms, and nobody would act on that. So a change
 * must also pass a floor: libuv's resolution for one duration, and more for a sum of many. */
#define FLOOR_NS ((double)LS_MS)
#define FLOOR_SUM_NS (5 * FLOOR_NS)
#define FLOOR_SHARE 0.02

const char *ls_change_name(enum ls_change change) {
    static const char *const names[] = {"new", "worse", "mixed", "better", "vanished", "same", ""};
    return names[change];
}

/* Less is always better. */
static enum ls_change compare(double a, double b, double floor) {
    if (isnan(a) || isnan(b))
        return LS_CHANGE_UNKNOWN;
    if (fabs(b - a) <= LS_MAX(floor, NOISE * LS_MIN(a, b)))
        return LS_CHANGE_SAME;
    return b > a ? LS_CHANGE_WORSE : LS_CHANGE_BETTER;
}

/* A side that is twice as long has twice the stalls, and one that does the same work in half the
 * time has twice the rate, though in neither is the code worse. So an amount has changed only if it
 * has both in itself and as a rate. */
static enum ls_change compare_amounts(const struct ls_diff *diff, double a, double b,
                                      double floor) {
    enum ls_change rate = compare(a / (double)ls_usage_wall_ns(&diff->a.total.usage),
                                  b / (double)ls_usage_wall_ns(&diff->b.total.usage), 0);
    return compare(a, b, floor) == rate ? rate : LS_CHANGE_SAME;
}

static void add_figure(struct ls_diff *diff, const char *subject, const char *statistic,
                       struct ls_diff_figure figure) {
    if (isnan(figure.a) && isnan(figure.b))
        return;
    snprintf(figure.name, sizeof(figure.name), "%s%s", subject, statistic);
    diff->figures[diff->figure_count++] = figure;
}

/* One side may have run on a crowded machine. The time that it lost is spread over its totals,
 * but may all have fallen in the few iterations that make its percentiles. The unlucky
 * ones are taken to have lost up to this many times their share. */
#define UNLUCKY 4

static const struct ls_usage *higher_of(const struct ls_diff *diff, double a, double b) {
    return a > b ? &diff->a.total.usage : &diff->b.total.usage;
}

static struct ls_diff_figure level(const struct ls_diff *diff, double a, double b, double held_ns) {
    const struct ls_usage *higher = higher_of(diff, a, b);
    double lost_ns = LS_MAX(a, b) * LS_MIN(1, UNLUCKY * (1 - ls_usage_own_share(higher)));
    lost_ns = LS_MIN(lost_ns, (double)higher->suspended_ns) + held_ns;
    return (struct ls_diff_figure){"", LS_UNIT_NS, a, b, compare(a, b, FLOOR_NS + lost_ns)};
}

/* Holds of a waiting loop can move a percentile only if they are much of the time above it. */
static struct ls_diff_figure lag_level(const struct ls_diff *diff, double q, double a, double b) {
    const struct ls_usage *higher = higher_of(diff, a, b);
    bool matters = (double)higher->held_ns * UNLUCKY >= (1 - q) * (double)ls_usage_wall_ns(higher);
    return level(diff, a, b, matters ? (double)higher->longest_hold_ns : 0);
}

/* A change stands only if it is still there once the time lost is allowed for, which leaves these.
 */
static struct ls_diff_figure allowing(struct ls_diff_figure figure, double lower, double higher,
                                      double floor) {
    if (figure.change != LS_CHANGE_UNKNOWN && compare(lower, higher, floor) != LS_CHANGE_WORSE)
        figure.change = LS_CHANGE_SAME;
    return figure;
}

/* The same work is a smaller share of a run that waits for a CPU have made longer. */
static struct ls_diff_figure busy_share(const struct ls_usage *a, const struct ls_usage *b) {
    double a_share = ls_usage_busy_share(a), b_share = ls_usage_busy_share(b);
    const struct ls_usage *lower = a_share < b_share ? a : b;
    double own_ns = (double)ls_usage_busy_ns(lower) * ls_usage_own_share(lower);
    struct ls_diff_figure figure = {"", LS_UNIT_SHARE, a_share, b_share,
                                    compare(a_share, b_share, FLOOR_SHARE)};
    return allowing(figure, own_ns / (own_ns + (double)lower->wait_ns + 1),
                    LS_MAX(a_share, b_share), FLOOR_SHARE);
}

static struct ls_diff_figure sum(const struct ls_diff *diff, enum ls_unit unit, double a,
                                 double b) {
    double floor = unit == LS_UNIT_COUNT ? 0 : FLOOR_SUM_NS;
    return (struct ls_diff_figure){"", unit, a, b, compare_amounts(diff, a, b, floor)};
}

static double phase_ns(const struct ls_total *total, unsigned phase) {
    return ls_usage_has_phase(&total->usage, phase)
               ? (double)ls_usage_phase_ns(&total->usage, phase)
               : NAN;
}

static void add_phase(struct ls_diff *diff, unsigned phase) {
    const struct ls_total *a = &diff->a.total, *b = &diff->b.total;
    const char *name = ls_usage_phase_name(phase);
    double a_ns = phase_ns(a, phase), b_ns = phase_ns(b, phase);
    if (!(a_ns >= FLOOR_NS || b_ns >= FLOOR_NS))
        return;
    double own_share = ls_usage_own_share(higher_of(diff, a_ns, b_ns));
    add_figure(diff, name, ".total",
               allowing(sum(diff, LS_UNIT_NS, a_ns, b_ns), LS_MIN(a_ns, b_ns),
                        LS_MAX(a_ns, b_ns) * own_share, FLOOR_SUM_NS));
    if (phase >= LS_PHASE_OUTSIDE)
        return;
    add_figure(diff, name, ".p99",
               level(diff, a->passes[phase].p99_ns, b->passes[phase].p99_ns, 0));
    add_figure(diff, name, ".max",
               level(diff, a->passes[phase].max_ns, b->passes[phase].max_ns, 0));
}

static void compare_figures(struct ls_diff *diff) {
    const struct ls_total *a = &diff->a.total, *b = &diff->b.total;
    add_figure(diff, "lag", ".p50", lag_level(diff, 0.5, a->lag.p50_ns, b->lag.p50_ns));
    add_figure(diff, "lag", ".p90", lag_level(diff, 0.9, a->lag.p90_ns, b->lag.p90_ns));
    add_figure(diff, "lag", ".p99", lag_level(diff, 0.99, a->lag.p99_ns, b->lag.p99_ns));
    add_figure(diff, "lag", ".max", lag_level(diff, 1, a->lag.max_ns, b->lag.max_ns));
    add_figure(diff, "busy", "", busy_share(&a->usage, &b->usage));
    add_figure(diff, "stalls", "", sum(diff, LS_UNIT_COUNT, (double)a->stalls, (double)b->stalls));
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++)
        add_phase(diff, phase);
}

/* Loops, directories and line numbers differ from one deployment to the next, so they are left out.
 * So is the kind of a slow start, which turns on how much of it happened to be GC. */
static bool is_same_fault(const struct ls_cause *a, const struct ls_cause *b) {
    bool slow_start = ls_is_slow_start(&a->class);
    /* An async function is sampled running in one stall and awaiting in the next, and only the
     * second is grouped under another kind. */
    bool same_kind =
        a->class.kind == b->class.kind || ls_kind_to_group_by(a->class.kind, a->culprit.site) ==
                                              ls_kind_to_group_by(b->class.kind, b->culprit.site);
    if (slow_start != ls_is_slow_start(&b->class) || (!slow_start && !same_kind))
        return false;
    struct ls_named_site one = ls_cause_culprit(a), other = ls_cause_culprit(b);
    bool is_own = one.site && one.site->role == LS_ROLE_APPLICATION;
    if (!is_own && strcmp(a->route ? a->route->name : "", b->route ? b->route->name : "") != 0)
        return false;
    if (!one.site || !other.site)
        return !one.site && !other.site;
    if (!is_own && *one.site->family)
        return strcmp(one.site->family, other.site->family) == 0;
    return strcmp(one.name, other.name) == 0 &&
           strcmp(basename(one.site->frame.file), basename(other.site->frame.file)) == 0;
}

/* Returns the new count of `pairs`. */
static size_t pair_up(const struct ls_diff *diff, const struct ls_report *side,
                      struct ls_diff_finding *pairs, size_t count) {
    for (const struct ls_finding *finding = side->findings; finding; finding = finding->next) {
        size_t i = 0;
        while (i < count && !is_same_fault(&pairs[i].example->cause, &finding->worst->cause))
            i++;
        if (i == count)
            pairs[count++] = (struct ls_diff_finding){.example = finding->worst};
        ls_toll_add(side == &diff->a ? &pairs[i].a : &pairs[i].b, &finding->toll);
    }
    return count;
}

static enum ls_change compare_tolls(const struct ls_diff *diff, struct ls_toll a,
                                    struct ls_toll b) {
    if (!a.count || !b.count)
        return a.count ? LS_CHANGE_VANISHED : LS_CHANGE_NEW;
    enum ls_change total =
        compare_amounts(diff, (double)a.own_total_ns, (double)b.own_total_ns, FLOOR_NS);
    enum ls_change longest = compare((double)a.own_max_ns, (double)b.own_max_ns, FLOOR_NS);
    /* Shorter stalls that add up to more are no improvement, nor are fewer that last longer. */
    if ((longest == LS_CHANGE_BETTER && b.own_total_ns > a.own_total_ns) ||
        (longest == LS_CHANGE_WORSE && total == LS_CHANGE_BETTER))
        return LS_CHANGE_MIXED;
    return total == LS_CHANGE_SAME ? longest : total;
}

static size_t count_listed(const struct ls_report *report) {
    size_t count = 0;
    for (const struct ls_finding *finding = report->findings; finding; finding = finding->next)
        count++;
    return count;
}

static bool compare_findings(struct ls_diff *diff) {
    size_t size = (count_listed(&diff->a) + count_listed(&diff->b)) * sizeof(*diff->findings);
    struct ls_diff_finding *pairs = ls_scope_alloc(&diff->b.scope, size);
    if (!pairs || !(diff->findings = ls_scope_alloc(&diff->b.scope, size)))
        return false;
    size_t count = pair_up(diff, &diff->b, pairs, 0);
    count = pair_up(diff, &diff->a, pairs, count);
    for (size_t i = 0; i < count; i++) {
        /* A suspension is the machine's doing, so it is listed, but says nothing about the code. */
        bool suspended = pairs[i].example->cause.class.kind == LS_KIND_SUSPENDED;
        pairs[i].change = suspended ? LS_CHANGE_SAME : compare_tolls(diff, pairs[i].a, pairs[i].b);
    }
    for (enum ls_change change = LS_CHANGE_NEW; change <= LS_CHANGE_SAME; change++) {
        for (size_t i = 0; i < count; i++) {
            if (pairs[i].change == change)
                diff->findings[diff->finding_count++] = pairs[i];
        }
    }
    return true;
}

static int read_side(struct ls_store *store, struct ls_selector selector, struct ls_report *report,
                     struct ls_error *err) {
    selector.limit = MOST_FINDINGS;
    return ls_report_read(store, &selector, report, err);
}

int ls_diff_read(struct ls_store *store_a, const struct ls_selector *a, struct ls_store *store_b,
                 const struct ls_selector *b, struct ls_diff *diff, struct ls_error *err) {
    *diff = (struct ls_diff){0};
    int rc = read_side(store_a, *a, &diff->a, err);
    if (rc == 0)
        rc = read_side(store_b, *b, &diff->b, err);
    /* Against a side that saw nothing, every finding would look new or fixed. */
    diff->comparable = rc == 0 && ls_report_has_data(&diff->a) && ls_report_has_data(&diff->b);
    if (diff->comparable) {
        compare_figures(diff);
        if (!compare_findings(diff))
            rc = ls_fail(err, -ENOMEM, "out of memory");
    }
    if (rc < 0)
        ls_diff_free(diff);
    return rc;
}

void ls_diff_free(struct ls_diff *diff) {
    ls_scope_free(&diff->a.scope);
    ls_scope_free(&diff->b.scope);
}
