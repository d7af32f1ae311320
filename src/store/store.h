/* The trace database; all SQL lives behind the headers of this folder. A store is one connection
 * and is used by one thread at a time.
 *
 * Work happens between ls_store_begin and ls_store_end. The first failure in between sticks: later
 * statements do nothing and give no rows, and ls_store_end reports it. */
#ifndef LS_STORE_H
#define LS_STORE_H

#include "core/error.h"

#define LS_STORE_APPLICATION_ID 0x4c6f6f70 /* "Loop" */
#define LS_STORE_VERSION 2

struct ls_store;

enum ls_store_mode {
    LS_STORE_READ,  /* Never creates or changes the data; works in a read-only directory. */
    LS_STORE_WRITE, /* Creates the file, with mode 0600, if it is missing or empty. */
};

/* On failure `*out` and the file are untouched, and `err` holds a line for the user. The codes are
 * -ENOENT (missing), -EACCES (not readable or writable), -EBADMSG (damaged or foreign),
 * -EPROTO (newer), -ENOSPC, -EBUSY, -ENOMEM and -EIO. */
int ls_store_open(const char *path, enum ls_store_mode mode, struct ls_store **out,
                  struct ls_error *err);

/* Accepts NULL. The last writer to close leaves the database as one file. */
void ls_store_close(struct ls_store *store);

const char *ls_store_path(const struct ls_store *store);

/* Whether a writer's files have been deleted, moved, replaced or overwritten, so that nobody would
 * find what it writes. */
bool ls_store_has_moved(const struct ls_store *store);

/* For such a writer, which must then be closed. Completes the file wherever it now is, and leaves
 * nothing beside the one that takes its place. Closing does this too. */
void ls_store_withdraw(struct ls_store *store);

/* Whether its disk has less than 256 MB free, and less than a quarter. */
bool ls_store_is_short_of_space(const struct ls_store *store);

/* Starts a transaction, in which all reads see one instant. With LS_STORE_WRITE it waits for other
 * writers. Calls nest, and only the outermost pair counts. */
void ls_store_begin(struct ls_store *store, enum ls_store_mode mode);

/* Commits and returns 0; or rolls back and returns the first failure, with one of the codes of
 * ls_store_open or -ETIMEDOUT. An inner call only reports. */
int ls_store_end(struct ls_store *store, struct ls_error *err);

/* Fails the transaction for a reason of the caller's, unless it has failed already. */
void ls_store_abort(struct ls_store *store, int code, const struct ls_error *reason);

/* Whether the transaction has failed so far. */
bool ls_store_failed(const struct ls_store *store);

/* From now on each transaction fails with -ETIMEDOUT once it has lasted `ns`; 0 for no limit. A
 * reader that stays in a transaction makes the writer's log grow, so servers must set one. */
void ls_store_set_timeout(struct ls_store *store, uint64_t ns);

#endif
