#include "probe/node/surroundings.h"

#include "probe/node/outside.h"
#include "probe/node/request-reader.h"

enum { MOST_SCOPES = 8 };

void ls_surroundings_read(const struct ls_queues *queues, struct ls_walk *walk,
                          struct ls_surroundings *scratch, struct ls_js_stack *stack,
                          struct ls_request_facts *request) {
    request->id = 0;
    if (!ls_outside.exit_field || ls_v8.major > LS_NEWEST_V8)
        return;
    struct ls_heap heap = ls_outside_cached_heap(&scratch->cache);
    ls_tagged scopes[MOST_SCOPES];
    bool in_job = LS_LOAD(queues->phases->timeline.ledger.queue) == LS_QUEUE_MICROTASK;
    bool needs_job =
        !stack->has_application || LS_LOAD(LS_LOAD(queues->requests->memory)->counts.started);
    const struct ls_running_job running = {
        .job = in_job && needs_job ? ls_outside_job(&heap, queues->isolate) : 0,
        .queue = (uintptr_t)LS_LOAD(queues->microtasks),
        .scopes = scopes,
        .scope_count = walk ? ls_walk_scopes(walk, scopes, MOST_SCOPES) : 0,
    };
    ls_request_read_current(queues->requests, &heap, &running, &scratch->list, request);
    ls_js_stack_add_awaiters(stack, &heap, &running);
}
