/* The engine for a loop whose callbacks are native code. */
#ifndef LS_NATIVE_H
#define LS_NATIVE_H

#include "core/jobs.h"
#include "probe/sampler/sampler.h"

/* The instant of a snapshot. */
struct ls_native_moment {
    struct ls_moment moment;
    struct ls_job_label running, queued_by;
};

/* The engine's data. Set the first two and zero the rest. */
struct ls_native {
    struct ls_sampler *sampler;
    const struct ls_jobs *jobs; /* NULL if the loop does not name its jobs. */
    struct ls_native_moment signalled;
    unsigned taken; /* In this stretch. */
};

extern const struct ls_engine ls_native_engine;

#endif
