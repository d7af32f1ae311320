#include "store/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/user-file.h"

enum { USUAL_QUERY_MS = 100, WITHDRAWING_MS = 2000 };
enum { DATABASE, LOG, INDEX };

static const char *const suffixes[LS_LOG_FILES] = {"", "-wal", "-shm"};

/* SQLite has followed any links. */
static void name_file(const struct ls_log *log, size_t file, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s%s", sqlite3_db_filename(log->db, "main"), suffixes[file]);
}

/* SQLite locks the other two files in a way that closing any descriptor of theirs would undo,
 * unless that holds only a path. */
void ls_log_open(struct ls_log *log, sqlite3 *db, const char *given_path) {
    char path[PATH_MAX];
    *log = (struct ls_log){.db = db, .given_path = given_path};
    for (size_t i = 0; i < LS_LOG_FILES; i++) {
        name_file(log, i, path);
        log->inodes[i] = ls_file_stamp(path).inode;
    }
    name_file(log, LOG, path);
    log->fd = open(path, O_RDONLY | O_CLOEXEC);
    log->database = log->fd < 0 ? -1 : open(given_path, O_PATH | O_CLOEXEC);
}

void ls_log_close(struct ls_log *log) {
    if (log->fd < 0)
        return;
    close(log->fd);
    close(log->database);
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

/* A file that has a log says so in its header. One that was closed and then copied over it does
 * not. */
static bool is_overwritten(const struct ls_log *log) {
    enum { VERSION_OFFSET = 18, WITH_LOG = 2 };
    sqlite3_file *file = NULL;
    unsigned char version = 0;
    sqlite3_file_control(log->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    int rc = file->pMethods->xRead(file, &version, 1, VERSION_OFFSET);
    return rc == SQLITE_IOERR_SHORT_READ || (rc == SQLITE_OK && version != WITH_LOG);
}

bool ls_log_has_moved(const struct ls_log *log) {
    char path[PATH_MAX];
    return log->fd >= 0 &&
           (log->is_withdrawn || ls_file_stamp(log->given_path).inode != log->inodes[DATABASE] ||
            !is_in_place(log, LOG, path) || !is_in_place(log, INDEX, path) || is_overwritten(log));
}

/* SQLite leaves the log of a file that has moved, and would apply it to the next of that name. A
 * log that a reader keeps from being emptied goes with its file. */
void ls_log_withdraw(struct ls_log *log) {
    char path[PATH_MAX], now[PATH_MAX], beside[PATH_MAX + 8];
    if (log->is_withdrawn)
        return;
    log->is_withdrawn = true;
    sqlite3_db_config(log->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    bool is_needed = !is_overwritten(log) &&
                     !ls_log_checkpoint(log, SQLITE_CHECKPOINT_TRUNCATE, WITHDRAWING_MS) &&
                     ls_file_real_path(log->database, now) &&
                     ls_file_stamp(now).inode == log->inodes[DATABASE];
    /* If only a link has changed, others may still be using all three. */
    if (!is_overwritten(log) && is_in_place(log, DATABASE, path) && is_in_place(log, LOG, path) &&
        is_in_place(log, INDEX, path))
        return;
    for (size_t i = LOG; i < LS_LOG_FILES; i++) {
        if (is_in_place(log, i, path) && !is_needed) {
            unlink(path);
        } else if (is_in_place(log, i, path)) {
            snprintf(beside, sizeof(beside), "%s%s", now, suffixes[i]);
            rename(path, beside);
        }
    }
}
