/* Reads from V8's heap which request a loop is working for. It runs no JavaScript, so it works in
 * an interrupt, and from the watchdog during a native call if no GC runs meanwhile. */
#ifndef LS_REQUEST_READER_H
#define LS_REQUEST_READER_H

#include "probe/node/requests.h"
#include "v8/heap.h"

/* Gives an id of 0 if there is no request, or in doubt. `scopes` are the stack's, innermost first.
 */
void ls_request_read_current(struct ls_requests *requests, const struct ls_heap *heap,
                             const ls_tagged *scopes, size_t scope_count,
                             struct ls_request_facts *facts);

#endif
