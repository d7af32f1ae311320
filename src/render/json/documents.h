/* A result read and rendered in one step, for those who want only its JSON; docs/json.md describes
 * the documents. On success the caller owns `*out`. Failures are as in query/scope.h. */
#ifndef LS_RENDER_JSON_DOCUMENTS_H
#define LS_RENDER_JSON_DOCUMENTS_H

#include "render/json/values.h"

typedef int ls_document_fn(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                           struct ls_error *err);

ls_document_fn ls_document_report;
ls_document_fn ls_document_runs;
ls_document_fn ls_document_loops;
ls_document_fn ls_document_histogram;
ls_document_fn ls_document_series;
ls_document_fn ls_document_heatmap;
ls_document_fn ls_document_stalls;
ls_document_fn ls_document_stall;
ls_document_fn ls_document_flame;

int ls_document_diff(struct ls_store *store, const struct ls_selector *a,
                     const struct ls_selector *b, json_t **out, struct ls_error *err);

#endif
