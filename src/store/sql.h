/* Running SQL on a store. For the files of this folder only.
 *
 *     sqlite3_stmt *rows = LS_SQL(store, "SELECT pid FROM loops WHERE run_id = ?", LS_INT(run));
 *     while (ls_sql_row(store, rows))
 *         use(ls_sql_u64(rows, 0));
 *
 * Failures stick to the transaction (see store.h), so no step needs a check of its own. */
#ifndef LS_STORE_SQL_H
#define LS_STORE_SQL_H

#include <sqlite3.h>

#include "store/interval.h"
#include "store/log.h"
#include "store/store.h"

/* In `cursors`, comes before the name of a segment that has gone from the spool, and may yet be put
 * back. */
#define LS_LOST_MARK "'/'"

struct ls_statement;

/* Each function that writes may use these for as long as it runs. */
struct ls_workspace {
    struct ls_interval sum;
    uint8_t bytes[LS_INTERVAL_MOST_BYTES];
};

struct ls_store {
    sqlite3 *db;
    char *path;
    enum ls_store_mode mode;
    struct ls_statement *statements;
    struct ls_workspace *workspace; /* A writer's buffers. */
    unsigned depth;                 /* Of ls_store_begin. */
    int format;                     /* In this transaction; 0 until it is asked for. */
    uint64_t created_ns;            /* When this connection made the database, or 0. */
    struct ls_log log;              /* A writer's. */
    uint64_t timeout_ns, deadline_ns;
    int failure;
    struct ls_error error;
};

struct ls_bound {
    int type;       /* SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL. */
    int64_t number; /* Or a blob's size. */
    const void *data;
};

/* Text and blobs are not copied, and must last until the statement's last row. NULL text binds
 * NULL. */
#define LS_INT(value) ((struct ls_bound){SQLITE_INTEGER, (int64_t)(value), NULL})
#define LS_TEXT(text) ((struct ls_bound){SQLITE_TEXT, 0, (text)})
#define LS_BLOB(data, size) ((struct ls_bound){SQLITE_BLOB, (int64_t)(size), (data)})
#define LS_NULL ((struct ls_bound){SQLITE_NULL, 0, NULL})
#define LS_INT_IF(known, value) ((known) ? LS_INT(value) : LS_NULL)

#define LS_VALUES(...)                                                                             \
    (const struct ls_bound[]){__VA_ARGS__},                                                        \
        sizeof((const struct ls_bound[]){__VA_ARGS__}) / sizeof(struct ls_bound)

/* The statement for `sql`, reset and with `values` bound in order; NULL after a failure. The store
 * owns it and caches it by its text, so one text cannot be in use twice at once, and texts must
 * come from a bounded set. A statement may be left unfinished. */
sqlite3_stmt *ls_sql(struct ls_store *store, const char *sql, const struct ls_bound *values,
                     size_t count);
#define LS_SQL(store, sql, ...) ls_sql(store, sql, LS_VALUES(__VA_ARGS__))

/* Steps to the next row. False at the end, on failure, and for a NULL statement. */
bool ls_sql_row(struct ls_store *store, sqlite3_stmt *statement);

/* Runs a statement to its end. Returns the first column of its first row, or 0. */
int64_t ls_sql_run(struct ls_store *store, sqlite3_stmt *statement);
#define LS_RUN(store, sql, ...) ls_sql_run(store, LS_SQL(store, sql, __VA_ARGS__))

/* The same for a statement that takes no values. */
static inline int64_t ls_sql_number(struct ls_store *store, const char *sql) {
    return ls_sql_run(store, ls_sql(store, sql, NULL, 0));
}

/* Whether the file has what format `version` added. A writer may migrate the file while a reader
 * has it open, so the answer holds for one transaction. */
static inline bool ls_sql_has_format(struct ls_store *store, int version) {
    if (!store->format)
        store->format = (int)ls_sql_number(store, "PRAGMA user_version");
    return store->format >= version;
}

/* Runs statements that take no values, without caching them. */
void ls_sql_script(struct ls_store *store, const char *sql);

/* Fails the transaction, unless it has failed already: with SQLite's result code `rc`, such as
 * SQLITE_NOMEM, or SQLITE_CORRUPT for a value that cannot be right. */
void ls_sql_fail(struct ls_store *store, int rc);

/* Finalizes the cached statements. */
void ls_sql_forget(struct ls_store *store);

static inline uint64_t ls_sql_u64(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

/* Never NULL. Valid until the next step. */
static inline const char *ls_sql_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

#endif
