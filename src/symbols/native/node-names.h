/* What the names of Node's and V8's native functions say about them. */
#ifndef LS_SYMBOLS_NODE_NAMES_H
#define LS_SYMBOLS_NODE_NAMES_H

#include "core/stack.h"
#include "symbols/slice.h"

/* V8's generated code, through which every call out of a script passes. */
bool ls_node_is_builtin(struct ls_slice function);

/* Code that only runs a script or passes a call on, and so tells the reader nothing. */
bool ls_node_is_glue(struct ls_slice function);

/* A short name for the pool jobs that have this work function or vtable, in this module. `name` and
 * the result may both lie in `buffer`. */
struct ls_slice ls_node_job_kind(struct ls_slice name, struct ls_slice module,
                                 char buffer[LS_FRAME_MOST_NAME]);

#endif
