#include "probe/node/api.h"

#include <stdlib.h>
#include <string.h>

#define ROW(member, ...)                                                                           \
    {                                                                                              \
        offsetof(struct ls_v8, member), {                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define NEW_FUNCTION(data)                                                                         \
    "_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS1_" \
    "I" data "EEiNS_19ConstructorBehaviorENS_14SideEffectTypeE"
#define REGISTER_ADDON                                                                             \
    "_Z30napi_module_register_by_symbolN2v85LocalINS_6ObjectEEENS0_INS_5ValueEEENS0_INS_7Context"  \
    "EEEPFP12napi_value__P10napi_env__S8_E"
#define GC_CALLBACK "CallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_"

#define GLOBALIZE "_ZN2v812api_internal18GlobalizeReferenceEPNS_8internal7IsolateE"
#define SET_DATA "36SetContinuationPreservedEmbedderDataENS_5LocalINS_5ValueEEE"

struct row {
    size_t offset;
    const char *names[2];
};

static const struct row optional[] = {
    ROW(globalize, GLOBALIZE "Pm"),
    ROW(globalize_word, GLOBALIZE "m"),
    ROW(dispose_global, "_ZN2v812api_internal13DisposeGlobalEPm"),
    ROW(terminate, "_ZN2v87Isolate18TerminateExecutionEv"),
    ROW(add_message_listener,
        "_ZN2v87Isolate18AddMessageListenerEPFvNS_5LocalINS_7MessageEEENS1_INS_5ValueEEEES5_"),
    ROW(remove_message_listener,
        "_ZN2v87Isolate22RemoveMessageListenersEPFvNS_5LocalINS_7MessageEEENS1_INS_5ValueEEEE"),
    ROW(run_microtasks, "_ZN2v87Isolate26PerformMicrotaskCheckpointEv"),
    ROW(extras, "_ZN2v87Context22GetExtrasBindingObjectEv"),
    ROW(set_context_data, "_ZN2v87Context" SET_DATA),
    ROW(set_isolate_data, "_ZN2v87Isolate" SET_DATA),
};

static const struct row functions[] = {
    ROW(current_isolate, "_ZN2v87Isolate13TryGetCurrentEv"),
    ROW(current_context, "_ZN2v87Isolate17GetCurrentContextEv"),
    ROW(microtask_queue, "_ZN2v87Context17GetMicrotaskQueueEv"),
    ROW(version, "_ZN2v82V810GetVersionEv"),
    ROW(enqueue_microtask, "_ZN2v87Isolate16EnqueueMicrotaskEPFvPvES1_"),
    ROW(running_microtasks, "_ZN2v815MicrotasksScope19IsRunningMicrotasksEPNS_7IsolateE"),
    ROW(add_gc_prologue, "_ZN2v87Isolate21AddGCPrologue" GC_CALLBACK "S2_"),
    ROW(add_gc_epilogue, "_ZN2v87Isolate21AddGCEpilogue" GC_CALLBACK "S2_"),
    ROW(remove_gc_prologue, "_ZN2v87Isolate24RemoveGCPrologue" GC_CALLBACK),
    ROW(remove_gc_epilogue, "_ZN2v87Isolate24RemoveGCEpilogue" GC_CALLBACK),
    ROW(add_before_call, "_ZN2v87Isolate28AddBeforeCallEnteredCallbackEPFvPS0_E"),
    ROW(remove_before_call, "_ZN2v87Isolate31RemoveBeforeCallEnteredCallbackEPFvPS0_E"),
    ROW(request_interrupt, "_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_"),
    ROW(current_stack,
        "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE"),
    ROW(frame_count, "_ZNK2v810StackTrace13GetFrameCountEv"),
    ROW(frame, "_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj"),
    ROW(function_name, "_ZNK2v810StackFrame15GetFunctionNameEv"),
    ROW(script_name, "_ZNK2v810StackFrame24GetScriptNameOrSourceURLEv"),
    ROW(script_source, "_ZNK2v810StackFrame15GetScriptSourceEv"),
    ROW(location, "_ZNK2v810StackFrame11GetLocationEv"),
    ROW(new_function, NEW_FUNCTION("S5_"), NEW_FUNCTION("NS_4DataE")),
    ROW(environment, "_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE"),
    ROW(current_loop, "_ZN4node19GetCurrentEventLoopEPN2v87IsolateE"),
    ROW(new_object, "_ZN2v86Object3NewEPNS_7IsolateE"),
    ROW(register_addon, REGISTER_ADDON "i", REGISTER_ADDON),
    ROW(execution_async_id, "_ZN4node29AsyncHooksGetExecutionAsyncIdEPN2v87IsolateE"),
};

struct ls_v8 ls_v8;
struct ls_napi ls_napi;

static bool load(const struct ls_object *node, const struct row *row) {
    void *function = ls_object_symbol(node, row->names[0]);
    if (!function && row->names[1])
        function = ls_object_symbol(node, row->names[1]);
    memcpy((char *)&ls_v8 + row->offset, &function, sizeof(function));
    return function;
}

const char *ls_v8_load(const struct ls_object *node) {
    for (size_t i = 0; i < LS_COUNTOF(functions); i++) {
        if (!load(node, &functions[i]))
            return functions[i].names[0];
    }
    for (size_t i = 0; i < LS_COUNTOF(optional); i++)
        load(node, &optional[i]);
#define LOAD(name)                                                                                 \
    if (!(ls_napi.name = ls_object_symbol(node, "napi_" #name)))                                   \
        return "napi_" #name;
    LS_NAPI_FUNCTIONS(LOAD)
    ls_v8.node = *node;
    ls_v8.major = strtol(ls_v8.version(), NULL, 10);
    return NULL;
}
