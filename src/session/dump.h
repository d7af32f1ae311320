/* Looks at a running process for a moment, through a spool and a database that last only as long.
 */
#ifndef LS_SESSION_DUMP_H
#define LS_SESSION_DUMP_H

#include "analysis/dump.h"
#include "attach/subject.h"

/* On success, free the dump with ls_scope_free. Changes this process's probe settings. */
int ls_dump_take(struct ls_subject *subject, struct ls_dump *dump, struct ls_error *err);

#endif
