#include "probe/node/surroundings.h"

#include "core/script-role.h"
#include "probe/node/outside.h"
#include "probe/node/request-reader.h"
#include "v8/awaiters.h"

enum { MOST_SCOPES = 8 };

struct gathering {
    const struct ls_heap *heap;
    struct ls_js_stack *stack;
};

static bool add_awaiter(void *context, const struct ls_awaiter *awaiter) {
    const struct gathering *gathering = context;
    const struct ls_heap_function *function = awaiter->function;
    if (ls_script_is_runtime(function->file) || ls_script_is_dependency(function->file))
        return false;
    struct ls_js_place place = {
        .kind = awaiter->is_guess ? LS_FRAME_LIKELY_AWAITER : LS_FRAME_AWAITER,
        .source = function->source,
        .script = {.length = ls_heap_string_length(gathering->heap, function->source),
                   .start = function->start,
                   .end = awaiter->position,
                   .line_offset = function->line_offset,
                   .column_offset = function->column_offset},
    };
    ls_js_stack_add(gathering->stack, function->name, function->file, &place);
    return true;
}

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
    if (!stack->has_application)
        ls_awaiters_find(&heap, &running, add_awaiter, &(struct gathering){&heap, stack});
}
