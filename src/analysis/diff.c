/* What changed between two reports. */
#include <math.h>

#include "core/stack.h"
#include "query/fields.h"
#include "render/json/values.h"

enum { MOST_FINDINGS = 500 };

/* A change counts if it is more than this part of the smaller figure, and more than a floor. */
#define NOISE 0.2
#define FLOOR_MS 1.0
#define FLOOR_SHARE 0.02

/* 1 if `b` is worse, -1 if it is better. Less is always better. */
static int direction(double a, double b, double floor) {
    return fabs(b - a) > LS_MAX(floor, NOISE * LS_MIN(a, b)) ? LS_COMPARE(b, a) : 0;
}

/* The two sides' `total` objects. */
struct sides {
    const json_t *a, *b;
};

/* The sides may differ in length, or do the same work at different speeds, so an amount has changed
 * only if it has both in itself and as a rate. */
static int amount_direction(struct sides totals, double a, double b, double floor) {
    int rate = direction(a / ls_get_number(totals.a, "wall_ms"),
                         b / ls_get_number(totals.b, "wall_ms"), 0);
    return direction(a, b, floor) == rate ? rate : 0;
}

static json_t *change_json(int change) {
    return json_string(change > 0 ? "worse" : change < 0 ? "better" : "same");
}

enum figure_type { DURATION, SHARE, TIME_SPENT, COUNT };

static void add_figure(json_t *figures, struct sides totals, const char *group, const char *name,
                       struct sides objects, const char *key, enum figure_type type) {
    double a = ls_get_number(objects.a, key), b = ls_get_number(objects.b, key);
    if (isnan(a) && isnan(b))
        return;
    int change = type == DURATION ? direction(a, b, FLOOR_MS)
                 : type == SHARE  ? direction(a, b, FLOOR_SHARE)
                 : type == COUNT  ? amount_direction(totals, a, b, 0)
                                  : amount_direction(totals, a, b, 5 * FLOOR_MS);
    ls_append(figures,
              json_pack("{so ss sO? sO? so}", "name",
                        ls_json_format("%s%s%s", group, *name ? "." : "", name), "unit",
                        type == SHARE   ? "share"
                        : type == COUNT ? "count"
                                        : "ms",
                        "a", json_object_get(objects.a, key), "b", json_object_get(objects.b, key),
                        "change", isnan(a) || isnan(b) ? json_null() : change_json(change)));
}

static struct sides within(struct sides sides, const char *key) {
    return (struct sides){json_object_get(sides.a, key), json_object_get(sides.b, key)};
}

static json_t *figures_json(struct sides totals) {
    json_t *figures = json_array();
    struct sides lag = within(totals, "lag");
    add_figure(figures, totals, "lag", "p50", lag, "p50_ms", DURATION);
    add_figure(figures, totals, "lag", "p90", lag, "p90_ms", DURATION);
    add_figure(figures, totals, "lag", "p99", lag, "p99_ms", DURATION);
    add_figure(figures, totals, "lag", "max", lag, "max_ms", DURATION);
    add_figure(figures, totals, "busy", "", totals, "busy_share", SHARE);
    add_figure(figures, totals, "stalls", "", totals, "stalls", COUNT);
    for (unsigned i = 0; i <= LS_PHASE_MERGED; i++) {
        const char *name = ls_usage_phase_name(i);
        struct sides phase = within(within(totals, "phases"), name);
        if (!(ls_get_number(phase.a, "total_ms") >= FLOOR_MS ||
              ls_get_number(phase.b, "total_ms") >= FLOOR_MS))
            continue;
        add_figure(figures, totals, name, "total", phase, "total_ms", TIME_SPENT);
        if (i >= LS_PHASE_OUTSIDE)
            continue;
        add_figure(figures, totals, name, "p99", phase, "p99_ms", DURATION);
        add_figure(figures, totals, name, "max", phase, "max_ms", DURATION);
    }
    return figures;
}

/* Loops, directories and line numbers differ from one deployment to the next. */
static json_t *entry_for(json_t *entries, const json_t *finding) {
    static const char *const copied[] = {"kind", "title", "note", "phase", "service", "culprit"};
    const json_t *culprit = json_object_get(finding, "culprit");
    char key[LS_FRAME_MOST_NAME + LS_FRAME_MOST_PATH + 64];
    snprintf(key, sizeof(key), "%s\n%s\n%s", ls_get_text(finding, "title"),
             ls_get_text(culprit, "function"), basename(ls_get_text(culprit, "file")));
    json_t *entry = json_object_get(entries, key);
    if (entry)
        return entry;
    entry = json_pack("{sn sn sn}", "change", "a", "b");
    for (size_t i = 0; i < LS_COUNTOF(copied); i++)
        json_object_set(entry, copied[i], json_object_get(finding, copied[i]));
    ls_put(entries, key, entry);
    return json_object_get(entries, key);
}

static void add_findings(json_t *entries, const char *side, const json_t *report) {
    size_t index;
    json_t *finding;
    json_array_foreach (json_object_get(report, "findings"), index, finding) {
        if (ls_get_flag(finding, "repeat"))
            continue;
        const json_t *all = json_object_get(finding, "all_loops");
        json_t *entry = entry_for(entries, finding), *sum = json_object_get(entry, side);
        if (json_is_null(sum)) {
            ls_put(entry, side,
                   json_pack("{si si si sn}", "count", 0, "total_ms", 0, "max_ms", 0, "stall"));
            sum = json_object_get(entry, side);
        }
        double total_ms = ls_get_number(sum, "total_ms") + ls_get_number(all, "total_ms");
        ls_put(
            sum, "count",
            ls_json_count((uint64_t)(ls_get_number(sum, "count") + ls_get_number(all, "count"))));
        ls_put(sum, "total_ms", ls_json_ms(total_ms * (double)LS_MS));
        if (ls_get_number(all, "max_ms") >= ls_get_number(sum, "max_ms")) {
            json_object_set(sum, "max_ms", json_object_get(all, "max_ms"));
            json_object_set(sum, "stall", json_object_get(all, "stall"));
        }
    }
}

static json_t *finding_change(struct sides totals, const json_t *entry) {
    const json_t *a = json_object_get(entry, "a"), *b = json_object_get(entry, "b");
    if (json_is_null(a) || json_is_null(b))
        return json_string(json_is_null(a) ? "new" : "vanished");
    double a_ms = ls_get_number(a, "total_ms"), b_ms = ls_get_number(b, "total_ms");
    int total = amount_direction(totals, a_ms, b_ms, FLOOR_MS);
    int longest = direction(ls_get_number(a, "max_ms"), ls_get_number(b, "max_ms"), FLOOR_MS);
    /* Shorter stalls that add up to more are no improvement, nor are fewer that last longer. */
    if ((longest < 0 && b_ms > a_ms) || (longest > 0 && total < 0))
        return json_string("mixed");
    return change_json(total ? total : longest);
}

static json_t *findings_json(struct sides reports) {
    static const char *const order[] = {"new", "worse", "mixed", "better", "vanished", "same"};
    json_t *entries = json_object(), *findings = json_array(), *entry;
    const char *key;
    add_findings(entries, "b", reports.b);
    add_findings(entries, "a", reports.a);
    json_object_foreach (entries, key, entry) {
        ls_put(entry, "change", finding_change(within(reports, "total"), entry));
    }
    for (size_t i = 0; i < LS_COUNTOF(order); i++) {
        json_object_foreach (entries, key, entry) {
            if (ls_says(entry, "change", order[i]))
                json_array_append(findings, entry);
        }
    }
    json_decref(entries);
    return findings;
}

static json_t *side_json(const json_t *report) {
    return json_pack("{sO sO sO sO}", "run", json_object_get(report, "run"), "window",
                     json_object_get(report, "window"), "verdict",
                     json_object_get(report, "verdict"), "total", json_object_get(report, "total"));
}

static int read_side(struct ls_store *store, struct ls_selector selector, json_t **report,
                     struct ls_error *err) {
    selector.limit = MOST_FINDINGS;
    return ls_query_report(store, &selector, report, err);
}

static bool has_data(const json_t *report) {
    return ls_get_number(json_object_get(report, "total"), "wall_ms") > 0;
}

int ls_query_diff(struct ls_store *store_a, const struct ls_selector *a, struct ls_store *store_b,
                  const struct ls_selector *b, json_t **out, struct ls_error *err) {
    json_t *report_a = NULL, *report_b = NULL, *document = NULL;
    int rc = read_side(store_a, *a, &report_a, err);
    if (rc == 0)
        rc = read_side(store_b, *b, &report_b, err);
    if (rc == 0) {
        /* Against a side that saw nothing, every finding would look new or fixed. */
        bool comparable = has_data(report_a) && has_data(report_b);
        struct sides reports = {report_a, report_b};
        document = json_pack("{so so sb so so}", "a", side_json(report_a), "b", side_json(report_b),
                             "comparable", comparable, "figures",
                             comparable ? figures_json(within(reports, "total")) : json_array(),
                             "findings", comparable ? findings_json(reports) : json_array());
    }
    json_decref(report_a);
    json_decref(report_b);
    return ls_document_finish(document, rc, out, err);
}
