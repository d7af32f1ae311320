#include "render/json/documents.h"

#include <errno.h>

#include "render/json/charts.h"
#include "render/json/lists.h"
#include "render/json/report.h"
#include "render/json/stalls.h"

static int hand_over(json_t *document, json_t **out, struct ls_error *err) {
    if (!document)
        return ls_fail(err, -ENOMEM, "out of memory");
    *out = document;
    return 0;
}

/* Defines `function` from `struct ls_RESULT`, ls_RESULT_read and ls_json_RESULT. */
#define DOCUMENT(function, result)                                                                 \
    int function(struct ls_store *store, const struct ls_selector *selector, json_t **out,         \
                 struct ls_error *err) {                                                           \
        struct ls_##result value;                                                                  \
        int rc = ls_##result##_read(store, selector, &value, err);                                 \
        if (rc < 0)                                                                                \
            return rc;                                                                             \
        json_t *document = ls_json_##result(&value);                                               \
        ls_scope_free(&value.scope);                                                               \
        return hand_over(document, out, err);                                                      \
    }

DOCUMENT(ls_document_report, report)
DOCUMENT(ls_document_runs, run_list)
DOCUMENT(ls_document_loops, listing)
DOCUMENT(ls_document_histogram, percentiles)
DOCUMENT(ls_document_series, usage_series)
DOCUMENT(ls_document_heatmap, heatmap)
DOCUMENT(ls_document_stalls, stall_page)
DOCUMENT(ls_document_stall, stall_detail)
DOCUMENT(ls_document_flame, flame)

int ls_document_diff(struct ls_store *store, const struct ls_selector *a,
                     const struct ls_selector *b, json_t **out, struct ls_error *err) {
    struct ls_diff diff;
    int rc = ls_diff_read(store, a, store, b, &diff, err);
    if (rc < 0)
        return rc;
    json_t *document = ls_json_diff(&diff);
    ls_diff_free(&diff);
    return hand_over(document, out, err);
}
