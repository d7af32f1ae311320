/* Finds where startup ends: when the entry script's evaluation first returns or awaits. */
#ifndef LS_STARTUP_H
#define LS_STARTUP_H

#include "node/v8.h"

struct ls_node;

struct ls_startup {
    napi_ref entry_is_pending; /* A function: is the entry script yet to come, as an ES module? */
    int evaluations;           /* How many ES module graphs remain, the entry's among them. */
    uint64_t counted_job;      /* The microtask in which the last one began. */
    bool attached, asking;
};

void ls_startup_begin(struct ls_node *node, napi_value entry_is_pending, int evaluations);

/* Call during startup whenever ticks or microtasks are about to run. */
void ls_startup_drain_begins(struct ls_node *node);

#endif
