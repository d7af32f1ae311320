/* Intervals, and the cumulative totals and counters. */
#include <stdio.h>
#include <string.h>

#include "store/tiers.h"
#include "store/workspace.h"

const char *const ls_drop_names[LS_DROP_COUNT] = {
    [LS_DROP_STALLS] = "stalls", [LS_DROP_SPANS] = "spans",       [LS_DROP_SAMPLES] = "samples",
    [LS_DROP_STACKS] = "stacks", [LS_DROP_SEGMENTS] = "segments", [LS_DROP_LOG_LINES] = "log lines",
};

struct insert_sql {
    char text[64 + 2 * LS_INTERVAL_COLUMNS];
};

static struct insert_sql insert_sql(void) {
    struct insert_sql sql;
    char *end = stpcpy(sql.text, "INSERT INTO intervals VALUES (?");
    for (int i = 1; i < LS_INTERVAL_COLUMNS; i++)
        end = stpcpy(end, ",?");
    stpcpy(end, ")");
    return sql;
}

/* Returns the end of the bytes that it used. */
static uint8_t *fill_cell(struct ls_bound *cell, const struct ls_histogram *metric,
                          uint8_t *bytes) {
    if (!metric->count) {
        for (int i = 0; i < LS_CELL_COLUMNS; i++)
            cell[i] = LS_NULL;
        return bytes;
    }
    uint8_t *end = ls_buckets_put(bytes, metric->buckets);
    cell[LS_CELL_COUNT] = LS_INT(metric->count);
    cell[LS_CELL_SUM] = LS_INT(metric->sum_ns);
    cell[LS_CELL_MAX] = LS_INT(metric->max_ns);
    cell[LS_CELL_P50] = LS_INT(ls_histogram_quantile_ns(metric, 0.5));
    cell[LS_CELL_P99] = LS_INT(ls_histogram_quantile_ns(metric, 0.99));
    cell[LS_CELL_BUCKETS] = LS_BLOB(bytes, end - bytes);
    return end;
}

void ls_insert_interval(struct ls_store *store, struct ls_origin origin, unsigned tier,
                        uint64_t time_ns, const struct ls_interval *interval) {
    const struct ls_counts *counts = &interval->counts;
    struct ls_bound row[LS_INTERVAL_COLUMNS] = {
        LS_NULL,
        LS_INT(origin.run),
        LS_INT(origin.loop),
        LS_INT(tier),
        LS_INT(time_ns),
        LS_INT(interval->start_ns),
        LS_INT(interval->end_ns),
        LS_INT(ls_interval_wall_ns(interval)),
        LS_INT(interval->wait_ns),
        LS_INT(counts->iterations),
        LS_INT(counts->callbacks),
        LS_INT(counts->ticks),
        LS_INT(counts->microtasks),
        LS_INT(counts->yields),
    };
    for (int i = 0; i < LS_SPLIT_COUNT; i++)
        row[LS_INTERVAL_SPLIT + i] =
            LS_INT(interval->time_ns[i / LS_QUEUE_COUNT][i % LS_QUEUE_COUNT]);
    uint8_t *bytes = store->workspace->bytes;
    for (int i = 0; i < LS_METRIC_RECORDED; i++)
        bytes = fill_cell(&row[LS_INTERVAL_METRICS + i * LS_CELL_COLUMNS], &interval->metrics[i],
                          bytes);

    row[LS_INTERVAL_SUSPENDED] = LS_INT(interval->suspended_ns);

    ls_sql_run(store, ls_sql(store, insert_sql().text, row, LS_INTERVAL_COLUMNS));
    if (tier + 1 < LS_TIER_COUNT)
        LS_RUN(store, "INSERT INTO unrolled VALUES (?, ?, ?, ?, last_insert_rowid())",
               LS_INT(origin.run), LS_INT(tier), LS_INT(time_ns), LS_INT(origin.loop));
}

void ls_store_add_interval(struct ls_store *store, struct ls_origin origin,
                           const struct ls_interval *interval) {
    /* A collector reads just after a second has ended, so an interval ends a little into the next
     * one. The middle of its last second lies in the one that it is about. */
    uint64_t time_ns = LS_MAX(interval->start_ns, ls_minus(interval->end_ns, LS_SECOND / 2));
    ls_insert_interval(store, origin, 0, ls_round_down(time_ns, LS_SECOND), interval);
}

/* The name under which a service is counted. */
static const char *counted_service(struct ls_store *store, const char *service) {
    if (LS_RUN(store, "SELECT 1 FROM services WHERE name = ?", LS_TEXT(service)))
        return service;
    if (LS_RUN(store, "SELECT count(*) >= ? FROM services", LS_INT(LS_SERVICES_MOST)))
        service = LS_OTHER_SERVICES;
    LS_RUN(store, "INSERT OR IGNORE INTO services VALUES (?, 0, x'')", LS_TEXT(service));
    return service;
}

void ls_store_add_totals(struct ls_store *store, const char *service, uint32_t measures,
                         const struct ls_interval *interval) {
    struct ls_workspace *work = store->workspace;
    service = counted_service(store, service);
    sqlite3_stmt *row =
        LS_SQL(store, "SELECT totals FROM services WHERE name = ?", LS_TEXT(service));
    if (!ls_sql_row(store, row))
        return;
    ls_interval_clear(&work->sum);
    if (!ls_interval_unpack(ls_sql_blob(row, 0), &work->sum))
        ls_sql_fail(store, SQLITE_CORRUPT);
    sqlite3_reset(row);
    ls_interval_merge(&work->sum, interval);
    size_t size = (size_t)(ls_interval_pack(work->bytes, &work->sum) - work->bytes);
    LS_RUN(store, "UPDATE services SET measures = measures | ?, totals = ? WHERE name = ?",
           LS_INT(measures), LS_BLOB(work->bytes, size), LS_TEXT(service));
}

static void count(struct ls_store *store, const char *family, int64_t loop, const char *label,
                  uint64_t amount) {
    sqlite3_stmt *row = LS_SQL(store, "SELECT service FROM loops WHERE id = ?", LS_INT(loop));
    const char *service = ls_sql_row(store, row) ? counted_service(store, ls_sql_text(row, 0)) : "";
    LS_RUN(
        store,
        "INSERT INTO counters VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET value = value + ?4",
        LS_TEXT(family), LS_TEXT(service), LS_TEXT(label), LS_INT(amount));
}

void ls_store_count_stall(struct ls_store *store, int64_t stall, const char *kind) {
    int64_t loop = LS_RUN(store, "SELECT loop_id FROM stalls WHERE id = ?", LS_INT(stall));
    count(store, "stalls", loop, kind, 1);
}

void ls_store_add_suspension(struct ls_store *store, int64_t loop, uint64_t ns) {
    count(store, "suspended_ns", loop, "", ns);
}

static void count_in_bucket(struct ls_store *store, const char *family, int64_t loop, uint64_t ns) {
    char bucket[16];
    snprintf(bucket, sizeof(bucket), "%u", ls_bucket_of(ns));
    if (ns)
        count(store, family, loop, bucket, 1);
}

void ls_store_correct_lag(struct ls_store *store, int64_t loop, uint64_t busy_ns, uint64_t lag_ns) {
    if (ls_bucket_of(busy_ns) == ls_bucket_of(lag_ns))
        return;
    count_in_bucket(store, "lag_removed", loop, busy_ns);
    count_in_bucket(store, "lag_added", loop, lag_ns);
}

void ls_store_move_to_lag(struct ls_store *store, int64_t loop, uint64_t ns) {
    if (ns)
        count(store, "lag_moved_ns", loop, "", ns);
}

void ls_store_add_drops(struct ls_store *store, struct ls_origin origin, enum ls_drop drop,
                        uint64_t amount) {
    if (!amount)
        return;
    const char *what = ls_drop_names[drop];
    LS_RUN(store,
           "INSERT INTO drops VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET count = count + ?4",
           LS_INT(origin.run), LS_INT(origin.loop), LS_TEXT(what), LS_INT(amount));
    count(store, "drops", origin.loop, what, amount);
}
