/* The spool of one run: a directory with a secret name, inside one that nobody else can list. Any
 * descendant can write to it, whichever user it has become, and nobody else can find it. */
#ifndef LS_LAUNCH_PRIVATE_SPOOL_H
#define LS_LAUNCH_PRIVATE_SPOOL_H

#include <limits.h>
#include <sys/types.h>

#include "core/error.h"

struct ls_private_spool {
    char home[PATH_MAX]; /* The outer directory, which may be made known. */
    char path[PATH_MAX];
    int lock; /* Says that it is in use for as long as any process has this open; or -1. */

    /* Under another root, the paths above lead through these descriptors. */
    char their_path[PATH_MAX];
    int place, inner; /* Or -1. */
};

/* Prefers memory to disk, and a place with room to a full one. Also deletes the spools that this
 * user's killed runs left there. */
int ls_private_spool_create(struct ls_private_spool *spool, struct ls_error *err);

/* The same under the root of ls_files_enter, for a process of that user. */
int ls_private_spool_create_for(struct ls_private_spool *spool, uid_t owner, gid_t group,
                                struct ls_error *err);

/* Deletes it, if `lock` is open. */
void ls_private_spool_remove(struct ls_private_spool *spool);

bool ls_private_spool_in_use(const char *home);

#endif
