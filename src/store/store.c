/* Opening, checking, creating and closing the database. */
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/clock.h"
#include "store/sql.h"

#define STRING_OF(macro) QUOTED(macro)
#define QUOTED(text) #text

/* Entering or leaving WAL mode changes two bytes of one sector, which needs no journal on disk and
 * none of its syncs. */
#define WITHOUT_LOG "PRAGMA journal_mode = MEMORY"

/* A database younger than this holds one short run, which is quicker to repeat than to sync. */
#define UNSYNCED_AGE_NS LS_SECOND

/* Traces can write tens of megabytes a second, so they stop while this much is left for all else.
 * A small disk may never have that much, and keeps a part of itself instead. */
enum { RESERVE_BYTES = 256 << 20, RESERVE_PARTS = 4 };

static const char schema[] = {
#include "store/schema.inc"
    0};

static const char format_2[] = {
#include "store/format-2.inc"
    0};

/* Entry i takes the format from version i to i + 1, and never changes once released. Only writers
 * migrate. tests/e2e/formats has a recording in each released format, which readers must still
 * show whole: they ask ls_sql_has_format before they use what a migration added. */
static const char *const migrations[LS_STORE_VERSION] = {
    schema,
    format_2,
};

/* Never opens a file that exists: closing it would drop this process's other locks on it. */
static int check_file(const char *path, enum ls_store_mode mode, struct ls_error *err) {
    struct stat status;
    if (mode == LS_STORE_WRITE && stat(path, &status) < 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return ls_fail(err, errno == ENOENT ? -ENOENT : -EACCES, "cannot create %s: %s", path,
                           strerror(errno));
        close(fd);
    }
    if (stat(path, &status) < 0 && errno == ENOENT)
        return ls_fail(err, -ENOENT, "%s does not exist; record one with: loopscope run -- COMMAND",
                       path);
    if (faccessat(AT_FDCWD, path, mode == LS_STORE_WRITE ? R_OK | W_OK : R_OK, AT_EACCESS) < 0)
        return ls_fail(err, -EACCES, "cannot %s %s: %s", mode == LS_STORE_WRITE ? "write" : "read",
                       path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return ls_fail(err, -EBADMSG, "%s is not a loopscope database: it is not a file", path);
    /* SQLite takes a file of one byte for an empty database, and would overwrite it. */
    if (status.st_size == 1)
        return ls_fail(err, -EBADMSG, "%s is not a loopscope database", path);
    if (mode == LS_STORE_WRITE && status.st_size == 0)
        chmod(path, 0600);
    return 0;
}

/* As a URI, so that no path is taken for one of SQLite's special names. */
static char *uri_of(const char *path, const char *parameters) {
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, *path == '/' ? "file:" : "file:./");
    for (const char *c = path; *c; c++)
        sqlite3_str_appendf(uri, "%%%02X", (unsigned char)*c);
    sqlite3_str_appendall(uri, parameters);
    return sqlite3_str_finish(uri);
}

static void disconnect(struct ls_store *store) {
    ls_sql_forget(store);
    sqlite3_close(store->db);
    store->db = NULL;
}

/* Readers ask for write access too, which SQLite gives only if it can, so that the last one to
 * close folds the log into the file. */
static void connect(struct ls_store *store, const char *parameters) {
    char *uri = uri_of(store->path, parameters);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int rc = uri ? sqlite3_open_v2(uri, &store->db, flags, NULL) : SQLITE_NOMEM;
    sqlite3_free(uri);
    if (rc != SQLITE_OK) {
        ls_sql_fail(store, rc);
        return;
    }
    sqlite3_busy_timeout(store->db, LS_LOCK_WAIT_MS);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    if (store->mode == LS_STORE_READ)
        ls_sql_script(store, "PRAGMA query_only = ON");
}

/* Returns the format's version, which is 0 for an empty database. Call in a transaction. */
static int identify(struct ls_store *store) {
    int64_t application = ls_sql_number(store, "PRAGMA application_id");
    int64_t version = ls_sql_number(store, "PRAGMA user_version");
    bool empty =
        !ls_sql_number(store, "SELECT count(*) FROM sqlite_schema") && !application && !version;
    if (store->failure || empty)
        return 0;
    if (application != LS_STORE_APPLICATION_ID || version < 1)
        store->failure =
            ls_fail(&store->error, -EBADMSG,
                    "%s is not a loopscope database: it belongs to another program", store->path);
    else if (version > LS_STORE_VERSION)
        store->failure = ls_fail(&store->error, -EPROTO,
                                 "%s was written by a newer loopscope (format %d; this one has %d)",
                                 store->path, (int)version, LS_STORE_VERSION);
    return (int)version;
}

/* Returns the version or a negative errno. */
static int connect_and_identify(struct ls_store *store, const char *parameters,
                                struct ls_error *err) {
    connect(store, parameters);
    if (store->failure)
        return ls_fail(err, store->failure, "%s", store->error.message);
    ls_store_begin(store, LS_STORE_READ);
    int version = identify(store);
    int rc = ls_store_end(store, err);
    return rc < 0 ? rc : version;
}

static bool has_log(const struct ls_store *store) {
    const char *log = sqlite3_filename_wal(sqlite3_db_filename(store->db, "main"));
    return access(log, F_OK) == 0;
}

static int open_to_read(struct ls_store *store, struct ls_error *err) {
    int version = connect_and_identify(store, "", err);
    /* A file still marked as having a log cannot be read where none can be made. With no log
     * there, nobody is writing to it. */
    if (version == -EACCES && !store->failure && !has_log(store)) {
        disconnect(store);
        version = connect_and_identify(store, "?immutable=1", err);
    }
    if (version == 0)
        return ls_fail(err, -EBADMSG, "%s is empty: nothing has been recorded in it", store->path);
    return LS_MIN(version, 0);
}

/* A write-ahead log lets a report read while a collector writes. Changing the mode fails at once,
 * without the busy handler, when another process is doing the same. */
static int start_log(struct ls_store *store, struct ls_error *err) {
    if (!has_log(store))
        sqlite3_exec(store->db, WITHOUT_LOG, NULL, NULL, NULL);
    uint64_t deadline_ns = ls_monotonic_ns() + LS_LOCK_WAIT_MS * LS_MS;
    for (;;) {
        ls_sql_script(store, "PRAGMA journal_mode = WAL; SELECT 1 FROM sqlite_schema LIMIT 1");
        int rc = store->failure;
        if (rc != -EBUSY || ls_monotonic_ns() > deadline_ns)
            return rc < 0 ? ls_fail(err, rc, "%s", store->error.message) : 0;
        store->failure = 0;
        sqlite3_sleep(2);
    }
}

static int migrate(struct ls_store *store, struct ls_error *err) {
    ls_store_begin(store, LS_STORE_WRITE);
    /* Another process may have done it since we looked. */
    for (int version = identify(store); !store->failure && version < LS_STORE_VERSION; version++)
        ls_sql_script(store, migrations[version]);
    ls_sql_script(store, "PRAGMA application_id = " STRING_OF(LS_STORE_APPLICATION_ID));
    ls_sql_script(store, "PRAGMA user_version = " STRING_OF(LS_STORE_VERSION));
    return ls_store_end(store, err);
}

static int open_to_write(struct ls_store *store, struct ls_error *err) {
    if (!(store->workspace = calloc(1, sizeof(*store->workspace))))
        return ls_fail(err, -ENOMEM, "cannot open %s: out of memory", store->path);
    int version = connect_and_identify(store, "", err);
    if (version < 0)
        return version;
    /* An empty database has nothing to lose, and a log is found whatever the header says. */
    ls_sql_script(store, "PRAGMA synchronous = OFF");
    if (version == 0)
        ls_sql_script(store, "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL");
    store->created_ns = version == 0 ? ls_monotonic_ns() : 0;
    int rc = start_log(store, err);
    if (rc == 0)
        ls_log_open(&store->log, store->db, store->path);
    if (version > 0)
        ls_sql_script(store, "PRAGMA synchronous = NORMAL");
    if (rc == 0 && version < LS_STORE_VERSION)
        rc = migrate(store, err);
    if (rc == 0)
        ls_sql_script(store,
                      "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
                      "PRAGMA journal_size_limit = 8388608; PRAGMA wal_autocheckpoint = 500");
    return rc;
}

static void destroy(struct ls_store *store) {
    disconnect(store);
    ls_log_close(&store->log);
    free(store->workspace);
    free(store->path);
    free(store);
}

int ls_store_open(const char *path, enum ls_store_mode mode, struct ls_store **out,
                  struct ls_error *err) {
    int rc = check_file(path, mode, err);
    if (rc < 0)
        return rc;
    struct ls_store *store = calloc(1, sizeof(*store));
    if (!store || !(store->path = strdup(path))) {
        free(store);
        return ls_fail(err, -ENOMEM, "cannot open %s: out of memory", path);
    }
    store->mode = mode;
    store->log.fd = -1;
    rc = mode == LS_STORE_WRITE ? open_to_write(store, err) : open_to_read(store, err);
    if (rc < 0) {
        destroy(store);
        return rc;
    }
    *out = store;
    return 0;
}

static void end_log(struct ls_store *store) {
    if (store->created_ns && ls_monotonic_ns() - store->created_ns < UNSYNCED_AGE_NS)
        sqlite3_exec(store->db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    /* Leaving WAL mode fails while anyone else has the database open. The file is complete anyway.
     */
    if (ls_log_checkpoint(&store->log, SQLITE_CHECKPOINT_FULL, 0))
        sqlite3_exec(store->db, "PRAGMA busy_timeout = 0; PRAGMA synchronous = OFF;" WITHOUT_LOG,
                     NULL, NULL, NULL);
    else
        ls_log_empty(&store->log);
}

bool ls_store_has_moved(const struct ls_store *store) {
    return ls_log_has_moved(&store->log);
}

void ls_store_withdraw(struct ls_store *store) {
    ls_log_withdraw(&store->log);
}

void ls_store_close(struct ls_store *store) {
    if (!store)
        return;
    if (ls_store_has_moved(store))
        ls_store_withdraw(store);
    else if (store->mode == LS_STORE_WRITE)
        end_log(store);
    destroy(store);
}

const char *ls_store_path(const struct ls_store *store) {
    return store->path;
}

bool ls_store_is_short_of_space(const struct ls_store *store) {
    struct statvfs disk;
    return statvfs(store->path, &disk) == 0 && disk.f_bavail < disk.f_blocks / RESERVE_PARTS &&
           disk.f_bavail * disk.f_frsize < RESERVE_BYTES;
}
