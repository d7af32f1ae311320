#include "store/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/user-file.h"

enum { USUAL_QUERY_MS = 100 };

static const char *const suffixes[LS_LOG_FILES] = {"", "-wal", "-shm"};

/* SQLite has followed any links. */
static void name_file(const struct ls_log *log, size_t file, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s%s", sqlite3_db_filename(log->db, "main"), suffixes[file]);
}

/* SQLite locks the other two files in a way that closing any descriptor of theirs would undo. */
void ls_log_open(struct ls_log *log, sqlite3 *db) {
    char path[PATH_MAX];
    log->db = db;
    for (size_t i = 0; i < LS_LOG_FILES; i++) {
        name_file(log, i, path);
        log->inodes[i] = ls_file_stamp(path).inode;
    }
    log->fd =
        open(sqlite3_filename_wal(sqlite3_db_filename(log->db, "main")), O_RDONLY | O_CLOEXEC);
}

void ls_log_close(struct ls_log *log) {
    if (log->fd >= 0)
        close(log->fd);
}

bool ls_log_take_turn(struct ls_log *log, uint64_t wait_ms) {
    uint64_t deadline_ns = ls_monotonic_ns() + wait_ms * LS_MS;
    while (log->fd >= 0 && flock(log->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (ls_monotonic_ns() >= deadline_ns)
            return false;
        sqlite3_sleep(1);
    }
    return true;
}

void ls_log_end_turn(struct ls_log *log) {
    if (log->fd >= 0)
        flock(log->fd, LOCK_UN);
}

bool ls_log_checkpoint(struct ls_log *log, int mode, int wait_ms) {
    if (!ls_log_take_turn(log, (uint64_t)wait_ms))
        return false;
    sqlite3_busy_timeout(log->db, wait_ms);
    int rc = sqlite3_wal_checkpoint_v2(log->db, NULL, mode, NULL, NULL);
    sqlite3_busy_timeout(log->db, LS_LOCK_WAIT_MS);
    ls_log_end_turn(log);
    return rc == SQLITE_OK;
}

void ls_log_empty(struct ls_log *log) {
    ls_log_checkpoint(log, SQLITE_CHECKPOINT_TRUNCATE, USUAL_QUERY_MS);
}

static bool is_in_place(const struct ls_log *log, size_t file, char path[PATH_MAX]) {
    name_file(log, file, path);
    return ls_file_stamp(path).inode == log->inodes[file];
}

bool ls_log_has_moved(const struct ls_log *log) {
    char path[PATH_MAX];
    for (size_t i = 0; log->fd >= 0 && i < LS_LOG_FILES; i++) {
        if (!is_in_place(log, i, path))
            return true;
    }
    return false;
}

/* SQLite leaves the log of a file that has moved, and would apply it to the next of that name. */
void ls_log_withdraw(struct ls_log *log) {
    char path[PATH_MAX];
    ls_log_checkpoint(log, SQLITE_CHECKPOINT_TRUNCATE, LS_LOCK_WAIT_MS);
    for (size_t i = 1; i < LS_LOG_FILES; i++) {
        if (is_in_place(log, i, path))
            unlink(path);
    }
}
