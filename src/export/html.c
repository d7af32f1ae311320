#include "export/html.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "render/json/documents.h"
#include "render/json/lists.h"
#include "render/json/report.h"
#include "render/json/stalls.h"

enum {
    MOST_LISTED = 1000, /* Stalls in the list of the whole selection. */
    MOST_OPENED = 200,  /* Of those, in full. */
    MOST_PARTS = 20,    /* Of services, of loops, and of routes. */
    PART_LISTED = 50,   /* Findings, loops and stalls in the lists of one part. */
    PART_OPENED = 5,    /* Of its findings, with a stall in full. */
    /* For each kind of detail, so that none crowds out the others: the findings' stalls, the
     * longest stalls, services, loops and routes. The one that passes it is the last. */
    SHARE_BYTES = 1536 * 1024,
};

/* All of the page but its data, which follows. */
static const unsigned char page[] = {
#include "export/web/report.html.inc"
};

struct bundle {
    struct ls_store *store;
    json_t *documents; /* Their texts, by the names that dashboards/web/js/source.js gives them. */
    size_t bytes;      /* Of the present share. */
    size_t routes;     /* How many can be shown alone. */
    int rc;            /* The first failure, after which nothing is added. */
    struct ls_error *err;
};

struct name {
    char text[400];
};

static struct name name_of(const char *route, const char *part) {
    struct name name;
    snprintf(name.text, sizeof(name.text), "%s%s%s", route, *part ? " " : "", part);
    return name;
}

/* Takes `document`. */
static void put(struct bundle *bundle, const char *route, const char *part, json_t *document) {
    char *text = json_dumps(document, JSON_COMPACT | LS_JSON_FLAGS);
    json_t *kept = text ? json_string_nocheck(text) : NULL;
    free(text);
    json_decref(document);
    bundle->bytes += json_string_length(kept);
    if (json_object_set_new(bundle->documents, name_of(route, part).text, kept) < 0)
        bundle->rc = ls_fail(bundle->err, -ENOMEM, "out of memory");
}

/* Adds the document "ROUTE PART" unless it is there. */
static void add(struct bundle *bundle, ls_document_fn *read, const struct ls_selector *selector,
                const char *route, const char *part) {
    json_t *document;
    if (bundle->rc < 0 || json_object_get(bundle->documents, name_of(route, part).text))
        return;
    if ((bundle->rc = read(bundle->store, selector, &document, bundle->err)) == 0)
        put(bundle, route, part, document);
}

static bool has_room(const struct bundle *bundle) {
    return bundle->bytes < SHARE_BYTES;
}

/* Adds a stall in full, if there is room. */
static void add_stall(struct bundle *bundle, int64_t id) {
    char route[40];
    snprintf(route, sizeof(route), "stalls/%lld", (long long)id);
    if (id && has_room(bundle))
        add(bundle, ls_document_stall, &(struct ls_selector){.stall = id}, route, "");
}

static void add_worst_stalls(struct bundle *bundle, const struct ls_finding *finding, size_t most) {
    for (; finding && most > 0; finding = finding->next, most--)
        add_stall(bundle, finding->toll.stall);
}

static void add_metric(struct bundle *bundle, struct ls_selector selector, unsigned metric,
                       const char *part) {
    char name[64];
    selector.has_metric = true;
    selector.metric = metric;
    snprintf(name, sizeof(name), "histogram/%s", ls_metrics[metric].name);
    add(bundle, ls_document_histogram, &selector, name, part);
    snprintf(name, sizeof(name), "heatmap/%s", ls_metrics[metric].name);
    add(bundle, ls_document_heatmap, &selector, name, part);
}

/* The results that lead on to further documents.  */
struct views {
    struct ls_report report;
    struct ls_listing listing;
    struct ls_stall_page stalls;
};

static void free_views(struct views *views) {
    ls_scope_free(&views->report.scope);
    ls_scope_free(&views->listing.scope);
    ls_scope_free(&views->stalls.scope);
}

/* What the views show of the whole selection, whose `part` is "", or of one service or loop. False
 * once anything has failed, when `views` is only to be freed. */
static bool add_views(struct bundle *bundle, struct ls_selector selector, const char *part,
                      struct views *views) {
    struct ls_store *store = bundle->store;
    *views = (struct views){0};
    selector.limit = *part ? PART_LISTED : 0;
    if (bundle->rc < 0 ||
        (bundle->rc = ls_report_read(store, &selector, &views->report, bundle->err)) < 0 ||
        (bundle->rc = ls_listing_read(store, &selector, &views->listing, bundle->err)) < 0)
        return false;
    put(bundle, "report", part, ls_json_report(&views->report));
    put(bundle, "loops", part, ls_json_listing(&views->listing));
    add(bundle, ls_document_series, &selector, "series", part);
    add(bundle, ls_document_flame, &selector, "flame", part);
    for (unsigned metric = 0; metric < LS_METRIC_COUNT; metric++) {
        if (!*part || metric == LS_METRIC_LAG || metric == LS_METRIC_BUSY)
            add_metric(bundle, selector, metric, part);
    }
    selector.limit = *part ? PART_LISTED : MOST_LISTED;
    if (bundle->rc < 0 ||
        (bundle->rc = ls_stall_page_read(store, &selector, &views->stalls, bundle->err)) < 0)
        return false;
    put(bundle, "stalls", part, ls_json_stall_page(&views->stalls));
    return bundle->rc == 0;
}

/* Adds the views of one service or loop, which has this `value` for the selector's `field`. */
static void add_part(struct bundle *bundle, struct ls_selector selector, const char *field,
                     const char *value) {
    if (!has_room(bundle) || ls_selector_set(&selector, field, value, NULL) < 0)
        return;
    char part[300];
    snprintf(part, sizeof(part), "%s=%s", field, value);
    struct views views;
    if (add_views(bundle, selector, part, &views))
        add_worst_stalls(bundle, views.report.findings, PART_OPENED);
    free_views(&views);
}

/* Only findings, stalls and samples belong to a route. */
static void add_route(struct bundle *bundle, struct ls_selector selector,
                      const struct ls_route *route) {
    char part[sizeof("route=") + LS_ROUTE_BYTES];
    snprintf(part, sizeof(part), "route=%s", route->name);
    if (bundle->rc < 0 || bundle->routes == MOST_PARTS || !has_room(bundle) ||
        json_object_get(bundle->documents, name_of("report", part).text) ||
        ls_selector_set(&selector, "route", route->name, NULL) < 0)
        return;
    bundle->routes++;
    selector.limit = PART_LISTED;
    struct ls_report report;
    if ((bundle->rc = ls_report_read(bundle->store, &selector, &report, bundle->err)) < 0)
        return;
    put(bundle, "report", part, ls_json_report(&report));
    add(bundle, ls_document_stalls, &selector, "stalls", part);
    add(bundle, ls_document_flame, &selector, "flame", part);
    add_worst_stalls(bundle, report.findings, PART_OPENED);
    ls_scope_free(&report.scope);
}

/* Those of the worst findings first, and then the busiest. */
static void add_routes(struct bundle *bundle, struct ls_selector whole,
                       const struct ls_report *report) {
    for (const struct ls_finding *finding = report->findings; finding; finding = finding->next) {
        for (const struct ls_route_time *time = finding->routes.first; time; time = time->next)
            add_route(bundle, whole, time->route);
    }
    for (const struct ls_route_time *time = report->hot.routes.first; time; time = time->next)
        add_route(bundle, whole, time->route);
}

/* An only service or loop is the whole. */
static size_t parts_of(size_t count) {
    return count > 1 ? LS_MIN(count, MOST_PARTS) : 0;
}

static void add_details(struct bundle *bundle, struct ls_selector whole,
                        const struct views *views) {
    const struct ls_listing *listing = &views->listing;
    bundle->bytes = 0;
    add_worst_stalls(bundle, views->report.findings, SIZE_MAX);
    bundle->bytes = 0;
    for (size_t i = 0; i < LS_MIN(views->stalls.count, MOST_OPENED); i++)
        add_stall(bundle, views->stalls.stalls[i].lead.stall);

    /* With a service or loop given, "the latest run" could be another. */
    whole.run = listing->scope.run.id;
    bundle->bytes = 0;
    for (size_t i = 0; i < parts_of(listing->service_count); i++)
        add_part(bundle, whole, "service", listing->services[i].name);
    bundle->bytes = 0;
    for (size_t i = 0; i < parts_of(listing->loop_count); i++)
        add_part(bundle, whole, "loop", ls_show_id(listing->loops[i].view->loop->id).text);
    bundle->bytes = 0;
    if (!*whole.route)
        add_routes(bundle, whole, &views->report);
}

/* "15 minutes ago" must be the same instant in every document. */
static struct ls_instant pin(struct ls_instant instant, uint64_t now_ns) {
    if (instant.anchor != LS_ANCHOR_NOW)
        return instant;
    return (struct ls_instant){LS_ANCHOR_EPOCH, ls_minus(now_ns, instant.ns)};
}

static void add_all(struct bundle *bundle, const struct ls_selector *selector) {
    uint64_t now_ns = ls_wall_ns();
    struct ls_selector whole = {.run = selector->run,
                                .loop = selector->loop,
                                .since = pin(selector->since, now_ns),
                                .until = pin(selector->until, now_ns)};
    memcpy(whole.service, selector->service, sizeof(whole.service));
    memcpy(whole.route, selector->route, sizeof(whole.route));
    if (*whole.route)
        put(bundle, "selection", "", json_pack("{so}", "route", ls_json_text(whole.route)));
    struct views views;
    if (add_views(bundle, whole, "", &views))
        add_details(bundle, whole, &views);
    free_views(&views);
}

/* In JSON a '<' can only be in a string, and without one nothing can end the script element. */
static void write_escaped(const char *json, FILE *stream) {
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        fwrite(json, 1, (size_t)(bracket - json), stream);
        fputs("\\u003c", stream);
    }
    fputs(json, stream);
}

static void write_documents(json_t *documents, FILE *stream) {
    const char *name, *before = "{";
    json_t *text;
    json_object_foreach (documents, name, text) {
        json_t *key = json_string_nocheck(name);
        char *quoted = json_dumps(key, JSON_ENCODE_ANY);
        fputs(before, stream);
        write_escaped(quoted ? quoted : "\"\"", stream);
        fputc(':', stream);
        write_escaped(json_string_value(text), stream);
        before = ",";
        free(quoted);
        json_decref(key);
    }
    fputc('}', stream);
}

int ls_html_report(struct ls_store *store, const struct ls_selector *selector, FILE *stream,
                   struct ls_error *err) {
    struct bundle bundle = {.store = store, .documents = json_object(), .err = err};
    ls_store_begin(store, LS_STORE_READ);
    add_all(&bundle, selector);
    int rc = ls_store_end(store, bundle.rc < 0 ? NULL : err);
    rc = bundle.rc < 0 ? bundle.rc : rc;
    if (rc == 0) {
        fwrite(page, 1, sizeof(page), stream);
        fputs("<script type=\"application/json\" id=\"documents\">", stream);
        write_documents(bundle.documents, stream);
        fputs("</script>\n", stream);
    }
    json_decref(bundle.documents);
    return rc;
}
