/* Cached statements, transactions and the wording of failures. */
#include "store/sql.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "core/clock.h"

enum { STEPS_PER_CLOCK_READ = 5000 }; /* Of SQLite's machine: well under a millisecond. */

struct ls_statement {
    sqlite3_stmt *prepared;
    UT_hash_handle hh; /* Keyed by the text, which follows the struct. */
};

static int explain(struct ls_store *store, int rc) {
    struct ls_error *err = &store->error;
    const char *path = store->path;
    const char *verb = store->mode == LS_STORE_WRITE ? "write" : "read";
    int system = store->db ? sqlite3_system_errno(store->db) : 0;

    switch (rc & 0xff) {
    case SQLITE_NOTADB:
        return ls_fail(err, -EBADMSG, "%s is not a loopscope database", path);
    case SQLITE_CORRUPT:
        return ls_fail(err, -EBADMSG, "%s is damaged", path);
    case SQLITE_INTERRUPT:
        return ls_fail(err, -ETIMEDOUT, "reading %s took too long; ask for less", path);
    case SQLITE_FULL:
        return ls_fail(err, -ENOSPC, "cannot %s %s: the disk is full", verb, path);
    case SQLITE_NOMEM:
        return ls_fail(err, -ENOMEM, "cannot %s %s: out of memory", verb, path);
    case SQLITE_BUSY:
        return ls_fail(err, -EBUSY, "cannot %s %s: another program has locked it", verb, path);
    case SQLITE_READONLY:
        return ls_fail(err, -EACCES, "cannot %s %s: it or its directory is read-only", verb, path);
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR: {
        bool full = system == ENOSPC || system == EFBIG || system == EDQUOT;
        int code = full ? -ENOSPC : (rc & 0xff) == SQLITE_CANTOPEN ? -EACCES : -EIO;
        return ls_fail(err, code, "cannot %s %s: %s", verb, path,
                       system ? strerror(system) : sqlite3_errstr(rc));
    }
    default:
        return ls_fail(err, -EIO, "cannot %s %s: %s", verb, path, sqlite3_errmsg(store->db));
    }
}

void ls_sql_fail(struct ls_store *store, int rc) {
    if (!store->failure)
        store->failure = explain(store, rc);
}

static bool check(struct ls_store *store, int rc) {
    if (rc != SQLITE_OK)
        ls_sql_fail(store, rc);
    return rc == SQLITE_OK;
}

static sqlite3_stmt *prepare(struct ls_store *store, const char *sql) {
    struct ls_statement *entry;
    size_t length = strlen(sql);
    HASH_FIND(hh, store->statements, sql, length, entry);
    if (entry) {
        sqlite3_reset(entry->prepared);
        return entry->prepared;
    }

    sqlite3_stmt *prepared;
    if (!check(store,
               sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL)))
        return NULL;
    entry = malloc(sizeof(*entry) + length);
    if (!entry) {
        sqlite3_finalize(prepared);
        ls_sql_fail(store, SQLITE_NOMEM);
        return NULL;
    }
    entry->prepared = prepared;
    const char *key = memcpy(entry + 1, sql, length);
    HASH_ADD_KEYPTR(hh, store->statements, key, length, entry);
    return prepared;
}

static int bind(sqlite3_stmt *statement, int index, const struct ls_bound *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob(statement, index, value->data ? value->data : "",
                                 (int)value->number, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

sqlite3_stmt *ls_sql(struct ls_store *store, const char *sql, const struct ls_bound *values,
                     size_t count) {
    sqlite3_stmt *statement = store->failure ? NULL : prepare(store, sql);
    for (size_t i = 0; statement && i < count; i++) {
        if (!check(store, bind(statement, (int)i + 1, &values[i])))
            return NULL;
    }
    return statement;
}

bool ls_sql_row(struct ls_store *store, sqlite3_stmt *statement) {
    if (!statement || store->failure)
        return false;
    int rc = sqlite3_step(statement);
    if (rc != SQLITE_ROW && rc != SQLITE_DONE)
        ls_sql_fail(store, rc);
    return rc == SQLITE_ROW;
}

int64_t ls_sql_run(struct ls_store *store, sqlite3_stmt *statement) {
    if (!ls_sql_row(store, statement))
        return 0;
    int64_t first = sqlite3_column_int64(statement, 0);
    while (ls_sql_row(store, statement))
        continue;
    return first;
}

void ls_sql_script(struct ls_store *store, const char *sql) {
    if (!store->failure)
        check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

void ls_sql_forget(struct ls_store *store) {
    struct ls_statement *entry = store->statements;
    HASH_CLEAR(hh, store->statements);
    while (entry) {
        struct ls_statement *next = entry->hh.next;
        sqlite3_finalize(entry->prepared);
        free(entry);
        entry = next;
    }
}

static int is_overdue(void *context) {
    const struct ls_store *store = context;
    return store->deadline_ns && ls_monotonic_ns() > store->deadline_ns;
}

void ls_store_set_timeout(struct ls_store *store, uint64_t ns) {
    store->timeout_ns = ns;
    sqlite3_progress_handler(store->db, ns ? STEPS_PER_CLOCK_READ : 0, is_overdue, store);
}

void ls_store_begin(struct ls_store *store, enum ls_store_mode mode) {
    if (store->depth++)
        return;
    store->failure = store->format = 0;
    store->deadline_ns = store->timeout_ns ? ls_monotonic_ns() + store->timeout_ns : 0;
    if (mode == LS_STORE_WRITE && !ls_log_take_turn(&store->log, LS_LOCK_WAIT_MS))
        ls_sql_fail(store, SQLITE_BUSY);
    ls_sql_run(store, ls_sql(store, mode == LS_STORE_WRITE ? "BEGIN IMMEDIATE" : "BEGIN", NULL, 0));
}

static void finish(struct ls_store *store) {
    store->deadline_ns = 0;
    /* An unfinished statement would keep its snapshot, and with it the log. */
    for (struct ls_statement *entry = store->statements; entry; entry = entry->hh.next) {
        if (sqlite3_stmt_busy(entry->prepared))
            sqlite3_reset(entry->prepared);
    }
    ls_sql_run(store, ls_sql(store, "COMMIT", NULL, 0));
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    ls_log_end_turn(&store->log);
}

int ls_store_end(struct ls_store *store, struct ls_error *err) {
    if (--store->depth == 0)
        finish(store);
    int rc = store->failure;
    if (rc < 0 && err)
        *err = store->error;
    if (store->depth == 0)
        store->failure = 0;
    return rc;
}

void ls_store_abort(struct ls_store *store, int code, const struct ls_error *reason) {
    if (!store->failure)
        store->failure = ls_fail(&store->error, code, "%s", reason->message);
}

bool ls_store_failed(const struct ls_store *store) {
    return store->failure != 0;
}
