/* What the preloaded probe does in a Node process, whose loops are the Node probe's to record. */
#ifndef LS_NODE_GUARD_H
#define LS_NODE_GUARD_H

#include "recorder/engine.h"

/* Returns whether this process is Node. If so, takes the Node probe out of NODE_OPTIONS where
 * loading it would kill the process, and when that probe will not run, records the main loop with
 * `engine` instead. Call before main. */
bool ls_node_guard(int argc, char **argv, const struct ls_engine *engine);

#endif
