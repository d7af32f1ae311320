/* Recording a process that is already running: by the probe where that can be loaded into it, and
 * otherwise from outside. */
#ifndef LS_SESSION_ATTACH_H
#define LS_SESSION_ATTACH_H

#include "attach/subject.h"
#include "session/record.h"

/* Both go on until SIGINT, SIGTERM, SIGHUP, the recording's duration or the process's end, and use
 * neither its `argv` nor its `environment`. Call with no other thread running. */

/* Records a run in the database, and prints its report. */
int ls_attach_run(struct ls_subject *subject, const struct ls_recording *recording,
                  struct ls_error *err);

/* Records to a daemon's spool. With no duration, this returns as soon as the probe has started. */
int ls_attach_to_spool(struct ls_subject *subject, const struct ls_recording *recording,
                       const char *spool, struct ls_error *err);

/* Ends what that has begun. */
int ls_attach_end(struct ls_subject *subject, struct ls_error *err);

#endif
