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

static const struct {
    size_t offset;
    const char *names[2];
} functions[] = {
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

const char *ls_v8_load(const struct ls_object *node) {
    for (size_t i = 0; i < LS_COUNTOF(functions); i++) {
        const char *const *names = functions[i].names;
        void *function = ls_object_symbol(node, names[0]);
        if (!function && names[1])
            function = ls_object_symbol(node, names[1]);
        if (!function)
            return names[0];
        memcpy((char *)&ls_v8 + functions[i].offset, &function, sizeof(function));
    }
#define LOAD(name)                                                                                 \
    if (!(ls_napi.name = ls_object_symbol(node, "napi_" #name)))                                   \
        return "napi_" #name;
    LS_NAPI_FUNCTIONS(LOAD)
    ls_v8.node = *node;
    ls_v8.major = strtol(ls_v8.version(), NULL, 10);
    return NULL;
}
