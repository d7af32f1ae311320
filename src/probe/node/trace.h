/* Asks V8 for the current stack. Runs on the loop's thread, where V8 may allocate: in an interrupt
 * or a call, never in a GC callback. */
#ifndef LS_TRACE_H
#define LS_TRACE_H

#include "probe/node/api.h"
#include "probe/node/js-stack.h"

void ls_trace_take(const struct ls_environment *node, bool in_regexp, struct ls_js_stack *stack);

#endif
