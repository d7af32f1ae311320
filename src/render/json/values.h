/* The values and parts that the documents share. */
#ifndef LS_DOCUMENT_H
#define LS_DOCUMENT_H

#include "query/intervals/sweep.h"
#include "render/json/documents.h"

/* Takes over `value`. */
static inline void ls_put(json_t *object, const char *key, json_t *value) {
    json_object_set_new_nocheck(object, key, value);
}

static inline void ls_append(json_t *array, json_t *value) {
    json_array_append_new(array, value);
}

/* Each gives null for what is unknown: NAN, LS_UNKNOWN, an instant of 0, and NULL or empty text. */
json_t *ls_json_ms(double ns);
json_t *ls_json_share(double share);
json_t *ls_json_count(uint64_t count);
json_t *ls_json_instant(uint64_t wall_ns);
json_t *ls_json_text(const char *text);
json_t *ls_json_format(const char *format, ...) LS_PRINTF(1, 2);

/* The name of a phase in `struct ls_usage`. */
const char *ls_usage_phase_name(unsigned phase);

/* Whether loops with these measures know this share of a phase. */
bool ls_queue_is_measured(unsigned queue, unsigned measures);

extern const char *const ls_queue_keys[LS_QUEUE_COUNT];

/* {total_ms, callback_ms, tick_ms, microtask_ms, gc_ms} */
json_t *ls_json_split(const uint64_t time_ns[LS_QUEUE_COUNT], unsigned measures);

/* The quantiles of lag, which are NAN if no loop ran. */
struct ls_lag_summary {
    double p50_ns, p90_ns, p99_ns, max_ns;
};

struct ls_lag_summary ls_lag_summarize(const struct ls_lag *lag);

/* Adds wall_ms, wait_ms, busy_ms, busy_share, the counts, lag and phases to `object`. */
void ls_put_usage(json_t *object, const struct ls_usage *usage, const struct ls_lag_summary *lag);
void ls_put_counts(json_t *object, const struct ls_counts *counts, unsigned measures);

json_t *ls_json_run(const struct ls_run_row *run);
json_t *ls_json_loop(const struct ls_loop_row *loop);

/* The start of a document: the scope's run and window. */
json_t *ls_document_begin(const struct ls_scope *scope);

/* Opens a scope, has `build` add to its document, and closes it. */
typedef int ls_build_fn(struct ls_scope *scope, const struct ls_selector *selector,
                        json_t *document, struct ls_error *err);
int ls_document(struct ls_store *store, const struct ls_selector *selector, ls_build_fn *build,
                json_t **out, struct ls_error *err);

/* Hands over `document` if `rc` is 0, and frees it otherwise. */
int ls_document_finish(json_t *document, int rc, json_t **out, struct ls_error *err);

#endif
