/* Finds what a stack does not show: who awaits the code on it, and for which request it runs. */
#ifndef LS_SURROUNDINGS_H
#define LS_SURROUNDINGS_H

#include "probe/node/js-stack.h"
#include "probe/node/queues.h"
#include "target/cache.h"
#include "v8/walk.h"

/* Adds the application's awaiters to a stack that has none of its frames, and gives the request.
 * Runs in an interrupt; or on the watchdog, and is then right only if the loop stays in one job,
 * with no GC. `walk` may be NULL, and `cache` is scratch space. */
void ls_surroundings_read(const struct ls_queues *queues, struct ls_walk *walk,
                          struct ls_target_cache *cache, struct ls_js_stack *stack,
                          struct ls_request_facts *request);

#endif
