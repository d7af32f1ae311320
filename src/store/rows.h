/* Reading the wide rows. For the files of this folder only. A malformed value fails the
 * transaction. */
#ifndef LS_STORE_ROWS_H
#define LS_STORE_ROWS_H

#include "store/interval.h"
#include "store/sql.h"

/* The columns of `SELECT * FROM intervals`. */
enum ls_interval_column {
    LS_INTERVAL_ID,
    LS_INTERVAL_RUN,
    LS_INTERVAL_LOOP,
    LS_INTERVAL_TIER,
    LS_INTERVAL_TIME,
    LS_INTERVAL_START,
    LS_INTERVAL_END,
    LS_INTERVAL_WALL,
    LS_INTERVAL_WAIT,
    LS_INTERVAL_COUNTS,                         /* The five of `struct ls_counts`. */
    LS_INTERVAL_SPLIT = LS_INTERVAL_COUNTS + 5, /* Plus phase * LS_QUEUE_COUNT + queue. */
    LS_INTERVAL_METRICS = LS_INTERVAL_SPLIT + LS_SPLIT_COUNT, /* Plus metric * LS_CELL_COLUMNS. */
};

/* The columns of one metric. */
enum {
    LS_CELL_COUNT,
    LS_CELL_SUM,
    LS_CELL_MAX,
    LS_CELL_P50,
    LS_CELL_P99,
    LS_CELL_BUCKETS,
    LS_CELL_COLUMNS
};

enum {
    LS_INTERVAL_SUSPENDED = LS_INTERVAL_METRICS + LS_METRIC_RECORDED * LS_CELL_COLUMNS,
    LS_INTERVAL_COLUMNS,
    LS_EVERY_METRIC = (1 << LS_METRIC_RECORDED) - 1,
};

static inline struct ls_blob ls_sql_blob(sqlite3_stmt *row, int column) {
    const void *data = sqlite3_column_blob(row, column);
    return ls_blob_of(data, (size_t)sqlite3_column_bytes(row, column));
}

/* Adds a row of `SELECT * FROM intervals` to `into`, with the metrics whose bits are set. The
 * columns of metrics after those may be left out. */
void ls_row_add_interval(struct ls_store *store, sqlite3_stmt *row, unsigned metrics,
                         struct ls_interval *into);

/* Some of the columns of `SELECT * FROM stalls`. */
enum ls_stall_column {
    LS_STALL_ROW_ID,
    LS_STALL_ROW_RUN,
    LS_STALL_ROW_LOOP,
    LS_STALL_ROW_NUMBER,
    LS_STALL_ROW_CAUSE,
    LS_STALL_ROW_SPLIT = 10,
    LS_STALL_ROW_IO_EVENTS = 35,
    LS_STALL_ROW_SYSTEM = 37, /* The first that format 1 lacks. */
    LS_STALL_ROW_IN_FLIGHT = 45,
    LS_STALL_ROW_WAITED,
};

/* Reads a row of `SELECT * FROM stalls`. `stall->id` is the database's id, and all phases and
 * queues are in range. */
void ls_row_stall(struct ls_store *store, sqlite3_stmt *row, struct ls_stall *stall);

/* Reads a row of `SELECT * FROM jobs`. */
void ls_row_job(struct ls_store *store, sqlite3_stmt *row, struct ls_long_job *job);

/* Parses a stack's `frames` column, and returns how many ids it has. */
size_t ls_row_frame_ids(const char *json, int64_t ids[LS_STACK_MOST_FRAMES]);

#endif
