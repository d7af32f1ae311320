/* The probe's state for one Node environment: the main thread's, or a worker's. It belongs to that
 * thread, except where a member says otherwise. */
#ifndef LS_NODE_H
#define LS_NODE_H

#include "node/queues.h"
#include "node/stacks.h"
#include "node/startup.h"
#include "node/v8.h"
#include "recorder/recorder.h"

struct ls_node {
    struct ls_recorder *recorder;
    napi_env env;
    void *isolate;
    struct ls_queues queues;
    struct ls_startup startup;
    struct ls_stacks stacks;
};

/* This thread's, or NULL. V8 can run a callback after the environment has ended, so callbacks look
 * here rather than carry a pointer. */
extern LS_THREAD_LOCAL struct ls_node *ls_node;

#endif
