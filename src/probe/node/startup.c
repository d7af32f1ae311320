/* A CommonJS entry script has returned by the first drain. An ES module is evaluated later, from a
 * microtask, often after the loop has turned to read its files. V8 announces each call from C++
 * into JavaScript, and the one that the module loader's `run` makes is an evaluation. A microtask
 * queued just then runs when the evaluation returns or awaits, before any that it queues itself. */
#include "probe/node/startup.h"

#include "probe/node/calls.h"
#include "probe/node/trace.h"

static LS_THREAD_LOCAL struct startup {
    struct ls_environment node;
    struct ls_phases *phases; /* NULL unless begun. */
    napi_ref entry_is_pending;
    int evaluations;
    uint64_t counted_job; /* The microtask in which the last evaluation began. */
    bool attached, asking;
} self;

void ls_startup_cancel(void) {
    if (self.phases)
        ls_calls_stop(self.node.isolate);
    self = (struct startup){0};
}

static void end_startup(void *data LS_UNUSED) {
    if (self.phases) {
        ls_calls_stop(self.node.isolate);
        ls_timeline_end_startup(&self.phases->timeline);
    }
}

static void on_call(void *isolate) {
    if (!self.phases || self.asking || self.evaluations <= 0)
        return;
    /* One evaluation can make several such calls, as that of a CommonJS module does. */
    uint64_t job = ls_timeline_moment(&self.phases->timeline).job;
    if (job == self.counted_job)
        return;
    if (!ls_timeline_is_starting(&self.phases->timeline)) {
        self.evaluations = 0;
    } else if (ls_trace_top_is(&self.node, "run", "node:internal/modules/esm/module_job")) {
        self.evaluations--;
        self.counted_job = job;
    }
    if (self.evaluations == 0)
        ls_v8.enqueue_microtask(isolate, end_startup, NULL);
}

void ls_startup_begin(struct ls_environment node, struct ls_phases *phases,
                      napi_value entry_is_pending, int evaluations) {
    self = (struct startup){.node = node, .phases = phases, .evaluations = evaluations};
    ls_napi.create_reference(node.env, entry_is_pending, 1, &self.entry_is_pending);
    if (ls_v8.running_microtasks(node.isolate))
        self.counted_job = ls_timeline_moment(&phases->timeline).job;
    ls_calls_listen(node.isolate, on_call);
}

static bool entry_is_pending(void) {
    napi_env env = self.node.env;
    napi_handle_scope scope;
    napi_value function, result;
    bool pending = false;
    if (ls_napi.open_handle_scope(env, &scope) != napi_ok)
        return false;
    self.asking = true;
    if (ls_napi.get_reference_value(env, self.entry_is_pending, &function) == napi_ok &&
        ls_napi.call_function(env, function, function, 0, NULL, &result) == napi_ok)
        ls_napi.get_value_bool(env, result, &pending);
    else
        ls_napi.get_and_clear_last_exception(env, &result);
    self.asking = false;
    ls_napi.close_handle_scope(env, scope);
    return pending;
}

void ls_startup_drain_begins(void) {
    if (!self.phases || self.attached)
        return;
    self.attached = true;
    /* Not before now: a loop that the entry script itself runs is part of that script. */
    ls_phases_attach(self.phases, &ls_v8.node);
    if (self.evaluations <= 0 || !entry_is_pending())
        end_startup(NULL);
}
