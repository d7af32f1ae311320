/* Decides from V8's heap which request a loop is working for. It runs no JavaScript, so it works in
 * an interrupt, and from the watchdog during a native call if no GC runs meanwhile. */
#ifndef LS_REQUEST_READER_H
#define LS_REQUEST_READER_H

#include "probe/node/request-table.h"
#include "v8/awaiters.h"

/* Gives an id of 0 if there is no request, or in doubt. `running` has the job and the stack's
 * scopes, and `list` is scratch space. */
void ls_request_read_current(struct ls_requests *requests, const struct ls_heap *heap,
                             const struct ls_running_job *running, struct ls_request_list *list,
                             struct ls_request_facts *facts);

#endif
