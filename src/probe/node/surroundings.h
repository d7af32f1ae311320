/* Finds what a stack does not show: who awaits the code on it, and for which request it runs. */
#ifndef LS_SURROUNDINGS_H
#define LS_SURROUNDINGS_H

#include "probe/node/js-stack.h"
#include "probe/node/queues.h"
#include "probe/node/request-table.h"
#include "target/cache.h"
#include "v8/walk.h"

/* Scratch space, too large for the loop's stack. */
struct ls_surroundings {
    struct ls_target_cache cache;
    struct ls_request_list list;
};

/* Adds the application's awaiters to a stack that has none of its frames, and gives the request.
 * Runs in an interrupt; or on the watchdog, and is then right only if the loop stays in one job,
 * with no GC. `walk` may be NULL. */
void ls_surroundings_read(const struct ls_queues *queues, struct ls_walk *walk,
                          struct ls_surroundings *scratch, struct ls_js_stack *stack,
                          struct ls_request_facts *request);

#endif
