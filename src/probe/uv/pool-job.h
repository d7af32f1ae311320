/* Tells what kind of job a pool thread is running, with reads that cannot fault. */
#ifndef LS_POOL_JOB_H
#define LS_POOL_JOB_H

#include "probe/host/object.h"

/* By name for libuv's own, else by the address of its function or its class; all 0 if unknown. */
struct ls_pool_job {
    const char *name;
    uintptr_t address;
};

/* Node, whose jobs are C++ objects; empty in other programs. Set before a loop is watched. */
extern struct ls_object ls_pool_job_wrapper;

struct ls_pool_job ls_pool_job_on(unsigned thread);

#endif
