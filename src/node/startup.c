/* A CommonJS entry script has returned by the first drain. An ES module is evaluated later, from a
 * microtask, often after the loop has turned to read its files. V8 announces each call from C++
 * into JavaScript, and the one that the module loader's `run` makes is an evaluation. A microtask
 * queued just then runs when the evaluation returns or awaits, before any that it queues itself. */
#include "node/startup.h"

#include <string.h>

#include "node/calls.h"
#include "node/node.h"
#include "node/trace.h"

static void end_startup(void *data LS_UNUSED) {
    if (ls_node) {
        ls_calls_stop(ls_node->isolate);
        ls_recorder_end_startup(ls_node->recorder);
    }
}

static void on_call(void *isolate) {
    struct ls_node *node = ls_node;
    if (!node || node->startup.asking || node->startup.evaluations <= 0)
        return;
    /* One evaluation can make several such calls, as that of a CommonJS module does. */
    uint64_t job = ls_sampler_moment(node->recorder).job;
    if (job == node->startup.counted_job)
        return;
    /* V8 is going through its list of these callbacks, so this one is removed from a microtask. */
    if (!node->recorder->starting) {
        node->startup.evaluations = 0;
    } else if (ls_trace_top_is(node, "run", "node:internal/modules/esm/module_job")) {
        node->startup.evaluations--;
        node->startup.counted_job = job;
    }
    if (node->startup.evaluations == 0)
        ls_v8.enqueue_microtask(isolate, end_startup, NULL);
}

void ls_startup_begin(struct ls_node *node, napi_value entry_is_pending, int evaluations) {
    ls_napi.create_reference(node->env, entry_is_pending, 1, &node->startup.entry_is_pending);
    node->startup.evaluations = evaluations;
    node->startup.counted_job =
        node->queues.hooked_late ? ls_sampler_moment(node->recorder).job : 0;
    ls_calls_listen(node->isolate, on_call);
}

static bool entry_is_pending(struct ls_node *node) {
    napi_env env = node->env;
    napi_handle_scope scope;
    napi_value function, result;
    bool pending = false;
    if (ls_napi.open_handle_scope(env, &scope) != napi_ok)
        return false;
    node->startup.asking = true;
    if (ls_napi.get_reference_value(env, node->startup.entry_is_pending, &function) == napi_ok &&
        ls_napi.call_function(env, function, function, 0, NULL, &result) == napi_ok)
        ls_napi.get_value_bool(env, result, &pending);
    else
        ls_napi.get_and_clear_last_exception(env, &result);
    node->startup.asking = false;
    ls_napi.close_handle_scope(env, scope);
    return pending;
}

void ls_startup_drain_begins(struct ls_node *node) {
    if (node->startup.attached)
        return;
    node->startup.attached = true;
    /* Not before now: a loop that the entry script itself runs is part of that script. */
    ls_phases_attach(node->recorder, &ls_v8.node);
    if (node->startup.evaluations <= 0 || !entry_is_pending(node))
        end_startup(NULL);
}
