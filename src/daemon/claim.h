/* A daemon's exclusive hold on its spool and its database. Both end with the process. */
#ifndef LS_DAEMON_CLAIM_H
#define LS_DAEMON_CLAIM_H

#include <limits.h>

#include "core/error.h"

/* Writes the absolute path of `given`, or of the spool that probes use by default. */
int ls_spool_choose(const char *given, char path[PATH_MAX], struct ls_error *err);

/* Creates the spool if it is missing. With `shared`, lets every user add to it, unless it is a
 * directory with another use. Both functions return a descriptor that holds the claim, or fail with
 * -EBUSY if another daemon has it. */
int ls_claim_spool(const char *path, bool shared, struct ls_error *err);

/* Close the descriptor only after every store: closing any drops the process's SQLite locks. */
int ls_claim_database(const char *path, struct ls_error *err);

/* Whether the spool's directory has been deleted or replaced since it was claimed. */
bool ls_claim_is_stale(int claim, const char *path);

#endif
