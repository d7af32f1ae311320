#include "export/html.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/metric.h"
#include "render/json/documents.h"
#include "store/store.h"

enum {
    MOST_LISTED = 1000, /* Stalls in the list of the whole selection. */
    MOST_OPENED = 200,  /* Of those, in full. */
    MOST_PARTS = 20,    /* Of services, and of loops. */
    PART_LISTED = 50,   /* Findings, loops and stalls in the lists of one part. */
    PART_OPENED = 5,    /* Of its findings, with a stall in full. */
    /* For each kind of detail, so that none crowds out the others: the findings' stalls, the
     * longest stalls, services and loops. The one that passes it is the last. */
    SHARE_BYTES = 1536 * 1024,
};

/* All of the page but its data, which follows. */
static const unsigned char page[] = {
#include "export/web/report.html.inc"
};

struct bundle {
    struct ls_store *store;
    json_t *documents; /* By the names that dashboards/web/js/source.js gives them. */
    size_t bytes;      /* Of the present share. */
    int rc;            /* The first failure, after which nothing is added. */
    struct ls_error *err;
};

/* Adds the document "NAME PART" unless it is there, and returns it, borrowed. */
static json_t *add(struct bundle *bundle, ls_query_fn *query, const struct ls_selector *selector,
                   const char *name, const char *part) {
    char key[400];
    snprintf(key, sizeof(key), "%s%s%s", name, *part ? " " : "", part);
    json_t *document = json_object_get(bundle->documents, key);
    if (document || bundle->rc < 0)
        return document;
    if ((bundle->rc = query(bundle->store, selector, &document, bundle->err)) < 0)
        return NULL;
    bundle->bytes += json_dumpb(document, NULL, 0, JSON_COMPACT | LS_JSON_FLAGS);
    if (json_object_set_new(bundle->documents, key, document) == 0)
        return document;
    bundle->rc = ls_fail(bundle->err, -ENOMEM, "out of memory");
    return NULL;
}

static json_int_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* Adds in full the stalls that the first `most` of `items` name under `key`, while there is room.
 */
static void add_stalls(struct bundle *bundle, const json_t *items, const char *key, size_t most) {
    for (size_t i = 0; i < LS_MIN(json_array_size(items), most) && bundle->bytes < SHARE_BYTES;
         i++) {
        struct ls_selector selector = {.stall = integer_at(json_array_get(items, i), key)};
        char name[40];
        snprintf(name, sizeof(name), "stalls/%lld", (long long)selector.stall);
        if (selector.stall)
            add(bundle, ls_query_stall, &selector, name, "");
    }
}

static void add_metric(struct bundle *bundle, struct ls_selector selector, unsigned metric,
                       const char *part) {
    char name[64];
    selector.has_metric = true;
    selector.metric = metric;
    snprintf(name, sizeof(name), "histogram/%s", ls_metrics[metric].name);
    add(bundle, ls_query_histogram, &selector, name, part);
    snprintf(name, sizeof(name), "heatmap/%s", ls_metrics[metric].name);
    add(bundle, ls_query_heatmap, &selector, name, part);
}

/* What the views show of the whole selection, whose `part` is "", or of one service or loop.
 * Returns its findings, borrowed. */
static const json_t *add_views(struct bundle *bundle, struct ls_selector selector,
                               const char *part) {
    selector.limit = *part ? PART_LISTED : 0;
    const json_t *report = add(bundle, ls_query_report, &selector, "report", part);
    add(bundle, ls_query_loops, &selector, "loops", part);
    add(bundle, ls_query_series, &selector, "series", part);
    add(bundle, ls_query_flame, &selector, "flame", part);
    for (unsigned metric = 0; metric < LS_METRIC_COUNT; metric++) {
        if (!*part || metric == LS_METRIC_LAG || metric == LS_METRIC_BUSY)
            add_metric(bundle, selector, metric, part);
    }
    selector.limit = *part ? PART_LISTED : MOST_LISTED;
    add(bundle, ls_query_stalls, &selector, "stalls", part);
    return json_object_get(report, "findings");
}

/* Adds the views of the worst `items`, whose `key` is a value for the selector's `field`. */
static void add_parts(struct bundle *bundle, const struct ls_selector *whole, const json_t *items,
                      const char *key, const char *field) {
    size_t count = json_array_size(items) > 1 ? LS_MIN(json_array_size(items), MOST_PARTS) : 0;
    bundle->bytes = 0;
    for (size_t i = 0; i < count && bundle->bytes < SHARE_BYTES; i++) {
        const json_t *item = json_array_get(items, i);
        const char *value = json_string_value(json_object_get(item, key));
        char part[300];
        if (value)
            snprintf(part, sizeof(part), "%s=%s", field, value);
        else
            snprintf(part, sizeof(part), "%s=%lld", field, (long long)integer_at(item, key));
        struct ls_selector selector = *whole;
        if (ls_selector_set(&selector, field, part + strlen(field) + 1, NULL) == 0)
            add_stalls(bundle, add_views(bundle, selector, part), "stall", PART_OPENED);
    }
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
    const json_t *findings = add_views(bundle, whole, "");
    bundle->bytes = 0;
    add_stalls(bundle, findings, "stall", SIZE_MAX);
    const json_t *stalls = json_object_get(json_object_get(bundle->documents, "stalls"), "stalls");
    bundle->bytes = 0;
    add_stalls(bundle, stalls, "id", MOST_OPENED);

    /* With a service or loop given, "the latest run" could be another. */
    const json_t *listing = json_object_get(bundle->documents, "loops");
    whole.run = integer_at(json_object_get(listing, "run"), "id");
    add_parts(bundle, &whole, json_object_get(listing, "services"), "service", "service");
    add_parts(bundle, &whole, json_object_get(listing, "loops"), "id", "loop");
}

/* In JSON a '<' can only be in a string, and without one nothing can end the script element. */
static void write_escaped(const char *json, FILE *stream) {
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        fwrite(json, 1, (size_t)(bracket - json), stream);
        fputs("\\u003c", stream);
    }
    fputs(json, stream);
}

int ls_html_report(struct ls_store *store, const struct ls_selector *selector, FILE *stream,
                   struct ls_error *err) {
    struct bundle bundle = {.store = store, .documents = json_object(), .err = err};
    ls_store_begin(store, LS_STORE_READ);
    add_all(&bundle, selector);
    int rc = ls_store_end(store, bundle.rc < 0 ? NULL : err);
    rc = bundle.rc < 0 ? bundle.rc : rc;
    char *json = rc < 0 ? NULL : json_dumps(bundle.documents, JSON_COMPACT | LS_JSON_FLAGS);
    json_decref(bundle.documents);
    if (!json)
        return rc < 0 ? rc : ls_fail(err, -ENOMEM, "out of memory");

    fwrite(page, 1, sizeof(page), stream);
    fputs("<script type=\"application/json\" id=\"documents\">", stream);
    write_escaped(json, stream);
    fputs("</script>\n", stream);
    free(json);
    return 0;
}
