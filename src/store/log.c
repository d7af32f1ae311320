#include "store/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/user-file.h"

enum { USUAL_QUERY_MS = 100 };

static const char *const suffixes[LS_STORE_FILES] = {"", "-wal", "-shm"};

/* SQLite has followed any links. */
static void name_file(const struct ls_store *store, size_t file, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s%s", sqlite3_db_filename(store->db, "main"), suffixes[file]);
}

/* SQLite locks the other two files in a way that closing any descriptor of theirs would undo. */
void ls_log_open(struct ls_store *store) {
    char path[PATH_MAX];
    for (size_t i = 0; i < LS_STORE_FILES; i++) {
        name_file(store, i, path);
        store->inodes[i] = ls_file_stamp(path).inode;
    }
    store->log =
        open(sqlite3_filename_wal(sqlite3_db_filename(store->db, "main")), O_RDONLY | O_CLOEXEC);
}

bool ls_log_take_turn(struct ls_store *store, uint64_t wait_ms) {
    uint64_t deadline_ns = ls_monotonic_ns() + wait_ms * LS_MS;
    while (store->log >= 0 && flock(store->log, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (ls_monotonic_ns() >= deadline_ns)
            return false;
        sqlite3_sleep(1);
    }
    return true;
}

void ls_log_end_turn(struct ls_store *store) {
    if (store->log >= 0)
        flock(store->log, LOCK_UN);
}

bool ls_log_checkpoint(struct ls_store *store, int mode, int wait_ms) {
    if (!ls_log_take_turn(store, (uint64_t)wait_ms))
        return false;
    sqlite3_busy_timeout(store->db, wait_ms);
    int rc = sqlite3_wal_checkpoint_v2(store->db, NULL, mode, NULL, NULL);
    sqlite3_busy_timeout(store->db, LS_LOCK_WAIT_MS);
    ls_log_end_turn(store);
    return rc == SQLITE_OK;
}

void ls_log_empty(struct ls_store *store) {
    ls_log_checkpoint(store, SQLITE_CHECKPOINT_TRUNCATE, USUAL_QUERY_MS);
}

static bool is_in_place(const struct ls_store *store, size_t file, char path[PATH_MAX]) {
    name_file(store, file, path);
    return ls_file_stamp(path).inode == store->inodes[file];
}

bool ls_store_has_moved(const struct ls_store *store) {
    char path[PATH_MAX];
    for (size_t i = 0; store->log >= 0 && i < LS_STORE_FILES; i++) {
        if (!is_in_place(store, i, path))
            return true;
    }
    return false;
}

/* SQLite leaves the log of a file that has moved, and would apply it to the next of that name. */
void ls_store_withdraw(struct ls_store *store) {
    char path[PATH_MAX];
    ls_log_checkpoint(store, SQLITE_CHECKPOINT_TRUNCATE, LS_LOCK_WAIT_MS);
    for (size_t i = 1; i < LS_STORE_FILES; i++) {
        if (is_in_place(store, i, path))
            unlink(path);
    }
}
