/* The documents that `--json` prints and the HTTP API serves; docs/json.md describes them.
 *
 * Each reads one consistent snapshot of the store, on the store's thread, and keeps no state. On
 * success the caller owns `*out`. Failures are -EINVAL for a bad request, -ENOENT for a run, loop,
 * service or stall that does not exist, -ETIMEDOUT past the store's deadline, and other codes for
 * the database. A window without data is not a failure: its document has no loops. */
#ifndef LS_QUERY_H
#define LS_QUERY_H

#include <jansson.h>

#include "query/selector.h"

struct ls_budgets;
struct ls_store;

/* For json_dump*: as many digits as a double holds without showing its rounding. */
#define LS_JSON_FLAGS JSON_REAL_PRECISION(15)

typedef int ls_query_fn(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                        struct ls_error *err);

/* The verdict, findings, loops and phases. */
ls_query_fn ls_query_report;

/* Runs, newest first. Uses `limit` and `offset`. */
ls_query_fn ls_query_runs;

/* Services and loops, worst first, with any stall in progress. Uses `limit` and `offset`. */
ls_query_fn ls_query_loops;

/* Percentiles and buckets of `metric`, lag by default, merged over the selected loops. */
ls_query_fn ls_query_histogram;

/* Busy time by phase and queue, and lag, for each `step`. */
ls_query_fn ls_query_series;

/* The distribution of `metric`, busy by default, for each `step`. */
ls_query_fn ls_query_heatmap;

/* A page of stalls. Uses `kind`, `phase`, `order`, `limit` and `offset`. */
ls_query_fn ls_query_stalls;

/* The stall `stall` in full, with its flame tree and the iterations around it. */
ls_query_fn ls_query_stall;

/* One stall as a flat object, to be logged as a line. `kind` is the name of its kind, and `counts`
 * is false for time on the way out of a program, which is no finding. */
int ls_query_stall_summary(struct ls_store *store, int64_t id, json_t **out, struct ls_error *err);

/* The flame tree of the window, or of `stall`. Uses `phase`. */
ls_query_fn ls_query_flame;

/* What changed from `a` to `b`. The two stores may be the same one. */
int ls_query_diff(struct ls_store *store_a, const struct ls_selector *a, struct ls_store *store_b,
                  const struct ls_selector *b, json_t **out, struct ls_error *err);

/* Whether the selection keeps within each budget. */
int ls_query_check(struct ls_store *store, const struct ls_selector *selector,
                   const struct ls_budgets *budgets, json_t **out, struct ls_error *err);

#endif
