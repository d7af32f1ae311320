/* What a user would call a loop's program, by the rules in docs/managers.md.
 *
 * Both functions take an identity as the segment has it, with the facts that
 * probe/recorder/identity.h lists. They write valid UTF-8, cut to fit, and cannot fail. */
#ifndef LS_COLLECTOR_SERVICE_NAME_H
#define LS_COLLECTOR_SERVICE_NAME_H

#include <sys/types.h>

#include "core/segment.h"

/* The name is never empty. This may read package.json files, with no more rights than `owner` and
 * `group` have: call it once for a loop, and without the write lock. */
void ls_service_name(const struct ls_identity *identity, uid_t owner, gid_t group, char *name,
                     size_t capacity);

/* The entry script: the application's where pm2 runs it inside one of its own. Reads no file. */
void ls_service_script(const struct ls_identity *identity, char *script, size_t capacity);

#endif
