/* Intervals and iterations. */
#include <string.h>

#include "store/read-filter.h"

#define IN_PIECE " AND time_ns >= ?3 AND time_ns < ?4"
#define KEYS_WHERE(condition)                                                                      \
    "SELECT id, loop_id, time_ns FROM intervals WHERE " condition " AND tier = ?5" IN_PIECE        \
    " UNION ALL SELECT interval_id, loop_id, time_ns FROM unrolled"                                \
    " WHERE run_id = ?1 AND tier IN (0, 1, 2, 3) AND tier < ?5" IN_PIECE                           \
    " AND (?2 = 0 OR loop_id = ?2)"

static struct ls_rows read_piece(struct ls_store *store, const char *sql,
                                 const struct ls_filter *filter,
                                 const struct ls_tier_range *piece) {
    struct ls_filter within = {filter->run, filter->loop, NULL, piece->from_ns, piece->to_ns};
    return ls_read_filtered(store, sql, &within, LS_INT(piece->tier));
}

struct ls_rows ls_read_interval_keys(struct ls_store *store, const struct ls_filter *filter,
                                     const struct ls_tier_range *piece) {
    const char *sql = filter->loop && piece->tier > 0
                          ? KEYS_WHERE("loop_id = ?2 AND tier > 0")
                          : KEYS_WHERE("run_id = ?1 AND (?2 = 0 OR loop_id = ?2)");
    return read_piece(store, sql, filter, piece);
}

bool ls_next_interval_key(struct ls_rows *rows, struct ls_interval_key *key) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *key = (struct ls_interval_key){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                        ls_sql_u64(row, 2)};
    return row;
}

static void add_metric_columns(sqlite3_str *sql, unsigned metric) {
    char name[32];
    sqlite3_snprintf(sizeof(name), name, "%s", ls_metrics[metric].name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    sqlite3_str_appendf(sql, ", %s_count, %s_sum_ns, %s_max_ns, 0, 0, %s_buckets", name, name, name,
                        name);
}

/* The columns of `SELECT *`, as far as they are needed and with 0 for the rest: fetching them is
 * most of what a row costs. */
struct ls_rows ls_read_intervals(struct ls_store *store, unsigned metrics) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "SELECT 0, 0, 0, 0, 0, start_ns, end_ns, 0, wait_ns,"
                               " iterations, callbacks, ticks, microtasks, yields");
    for (unsigned i = 0; i < LS_SPLIT_COUNT; i++)
        sqlite3_str_appendf(sql, ", %s_%s_ns", ls_phase_name(i / LS_QUEUE_COUNT),
                            ls_queue_name(i % LS_QUEUE_COUNT));
    for (unsigned i = 0; i < LS_METRIC_RECORDED && metrics >> i; i++) {
        if (metrics >> i & 1)
            add_metric_columns(sql, i);
        else
            sqlite3_str_appendall(sql, ", 0, 0, 0, 0, 0, 0");
    }
    sqlite3_str_appendf(sql, ", %s FROM intervals WHERE id = ?",
                        ls_sql_has_format(store, 2) ? "suspended_ns" : "0");
    char *text = sqlite3_str_finish(sql);
    if (!text)
        ls_sql_fail(store, SQLITE_NOMEM);
    struct ls_rows rows = {store, text ? ls_sql(store, text, NULL, 0) : NULL};
    sqlite3_free(text);
    return rows;
}

void ls_add_interval(struct ls_rows *rows, int64_t id, unsigned metrics, struct ls_interval *into) {
    sqlite3_reset(rows->statement);
    if (rows->statement && sqlite3_bind_int64(rows->statement, 1, id) == SQLITE_OK &&
        ls_read_next(rows))
        ls_row_add_interval(rows->store, rows->statement, metrics, into);
}

struct ls_rows ls_read_busy_loads(struct ls_store *store, const struct ls_filter *filter,
                                  const struct ls_tier_range *piece) {
    return read_piece(
        store,
        "SELECT loop_id, start_ns, end_ns, wall_ns, busy_sum_ns, busy_max_ns"
        " FROM intervals INDEXED BY intervals_busy WHERE busy_sum_ns * 5 > wall_ns * 4"
        " AND run_id = ?1 AND tier = ?5" IN_PIECE " AND (?2 = 0 OR loop_id = ?2)"
        " ORDER BY time_ns",
        filter, piece);
}

bool ls_next_load(struct ls_rows *rows, struct ls_load_row *load) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *load = (struct ls_load_row){sqlite3_column_int64(row, 0), ls_sql_u64(row, 1),
                                     ls_sql_u64(row, 2),           ls_sql_u64(row, 3),
                                     ls_sql_u64(row, 4),           ls_sql_u64(row, 5)};
    return row;
}

struct ls_rows ls_read_iterations(struct ls_store *store, const struct ls_filter *filter,
                                  unsigned before) {
    return ls_read_filtered(
        store,
        "SELECT number, start_ns, end_ns, spans FROM iterations WHERE loop_id = ?2"
        " AND start_ns >= (SELECT coalesce(min(start_ns), ?3) FROM (SELECT start_ns FROM iterations"
        "  WHERE loop_id = ?2 AND start_ns < ?3 ORDER BY start_ns DESC LIMIT ?5))"
        " AND start_ns < ?4 ORDER BY start_ns",
        filter, LS_INT(before));
}

bool ls_next_iteration(struct ls_rows *rows, struct ls_iteration_row *iteration) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *iteration = (struct ls_iteration_row){ls_sql_u64(row, 0), ls_sql_u64(row, 1),
                                               ls_sql_u64(row, 2), ls_sql_blob(row, 3)};
    return row;
}
