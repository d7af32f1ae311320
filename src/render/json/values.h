/* The values and parts that the documents share. Every function here and in the rest of this
 * folder returns a new reference, or NULL when out of memory. */
#ifndef LS_RENDER_JSON_VALUES_H
#define LS_RENDER_JSON_VALUES_H

#include <jansson.h>

#include "analysis/amount.h"
#include "query/intervals/overview.h"

/* For json_dump*: as many digits as a double holds without showing its rounding. */
#define LS_JSON_FLAGS JSON_REAL_PRECISION(15)

/* Takes over `value`. */
static inline void ls_put(json_t *object, const char *key, json_t *value) {
    json_object_set_new_nocheck(object, key, value);
}

static inline void ls_append(json_t *array, json_t *value) {
    json_array_append_new(array, value);
}

/* Each gives null for what is unknown: NAN, LS_UNKNOWN, an id or instant of 0, and NULL or empty
 * text. */
json_t *ls_json_ms(double ns);
json_t *ls_json_share(double share);
json_t *ls_json_count(uint64_t count);
json_t *ls_json_id(int64_t id);
json_t *ls_json_instant(uint64_t wall_ns);
json_t *ls_json_text(const char *text);
json_t *ls_json_amount(enum ls_unit unit, double amount);

json_t *ls_json_unit(enum ls_unit unit);

extern const char *const ls_queue_keys[LS_QUEUE_COUNT];

/* Adds total_ms, callback_ms, tick_ms, microtask_ms and gc_ms to `object`, and returns it. */
json_t *ls_put_split(json_t *object, const uint64_t time_ns[LS_QUEUE_COUNT], unsigned measures);

/* Adds callbacks, ticks, microtasks and yields. */
void ls_put_counts(json_t *object, struct ls_counts counts);

/* Adds wall_ms, wait_ms, busy_ms, busy_share, the counts, lag and phases. `passes` has one
 * for each phase, or is NULL. */
void ls_put_usage(json_t *object, const struct ls_usage *usage, const struct ls_lag_summary *lag,
                  const struct ls_passes *passes);

json_t *ls_json_run(const struct ls_run_row *run);
json_t *ls_json_loop(const struct ls_loop_row *loop);

/* The loop with its usage. */
json_t *ls_json_loop_view(const struct ls_loop_view *view);

/* The start of a document: the scope's run and window. */
json_t *ls_json_scope(const struct ls_scope *scope);

#endif
