/* What a loop that runs its own jobs shows to the watchdog. */
#ifndef LS_JOBS_H
#define LS_JOBS_H

#include "core/base.h"

/* A job, by name or else by the address of its function. Both may be NULL. The watchdog copies a
 * name with a read that cannot fault, so it need only live as long as its job. */
struct ls_job_label {
    const char *name;
    const void *function;
};

/* What the host updates for every job, with LS_STORE and LS_ADD and no clock read. The watchdog
 * reads it during a stall. */
struct ls_jobs {
    uint64_t ticks, microtasks; /* Jobs started. */
    uint64_t yields;
    struct ls_job_label running, queued_by;
};

#endif
