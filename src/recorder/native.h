/* The engine functions for a loop whose callbacks are native code. */
#ifndef LS_NATIVE_H
#define LS_NATIVE_H

#include "recorder/hosted.h"
#include "recorder/sampler.h"
#include "recorder/signal.h"

/* The instant of a snapshot. */
struct ls_native_moment {
    struct ls_moment moment;
    struct ls_job_label running, queued_by;
};

struct ls_native {
    const struct ls_jobs *jobs; /* NULL if the loop does not name its jobs. */
    struct ls_stack_request request;
    struct ls_native_moment signalled;
    unsigned taken; /* In this stretch. */
};

/* Asks a running thread for its stack. If it cannot be asked, says why and returns false. */
bool ls_native_request(struct ls_recorder *recorder, struct ls_stack_request *request,
                       void (*on_signal)(void *), void *data);

bool ls_native_sample(struct ls_recorder *recorder, const struct ls_thread_status *status);
void ls_native_settle(struct ls_recorder *recorder);

#endif
