/* A writer's hold on SQLite's write-ahead log. For the files of this folder only.
 *
 * SQLite up to 3.51.2 can lose pages if one connection starts a checkpoint just as another's commit
 * starts the log afresh: its "WAL-reset bug". No mode of checkpoint keeps such a commit out, since
 * each goes on without the write lock if it cannot have it. So our writers take turns, for
 * transactions and checkpoints alike. A reader checkpoints only as the last connection. */
#ifndef LS_STORE_LOG_H
#define LS_STORE_LOG_H

#include <sqlite3.h>

#include "core/base.h"

enum { LS_LOCK_WAIT_MS = 10000, LS_LOG_FILES = 3 };

struct ls_log {
    int fd;       /* Set it to -1 at first. */
    int database; /* Tells where that is now. */
    sqlite3 *db;
    const char *given_path;
    bool is_withdrawn;
    uint64_t inodes[LS_LOG_FILES]; /* Of the database, the log and its index, as they were found. */
};

/* Once the database has a log. */
void ls_log_open(struct ls_log *log, sqlite3 *db, const char *given_path);
void ls_log_close(struct ls_log *log);

/* Both do nothing before that. The first returns false if another writer kept its turn. */
bool ls_log_take_turn(struct ls_log *log, uint64_t wait_ms);
void ls_log_end_turn(struct ls_log *log);

/* Moves the log into the file, unless that means a longer wait for others. */
bool ls_log_checkpoint(struct ls_log *log, int mode, int wait_ms);

/* The same, and leaves it empty; with a wait that is no delay to speak of. */
void ls_log_empty(struct ls_log *log);

/* As ls_store_has_moved and ls_store_withdraw. */
bool ls_log_has_moved(const struct ls_log *log);
void ls_log_withdraw(struct ls_log *log);

#endif
