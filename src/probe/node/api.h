/* N-API, and the few functions of V8 and Node that it lacks. All are found at run time, so that one
 * C binary serves every Node version and loads into programs that are not Node. A v8::Local is
 * passed as a pointer, and one that holds a JavaScript value is also a napi_value. */
#ifndef LS_NODE_API_H
#define LS_NODE_API_H

#include <node_api.h>

#include "probe/host/object.h"

/* clang-format off */
#define LS_NAPI_FUNCTIONS(X) \
    X(add_env_cleanup_hook) X(call_function) X(close_handle_scope) \
    X(create_arraybuffer) X(create_object) X(create_reference) \
    X(create_string_utf8) X(create_uint32) X(define_properties) \
    X(get_and_clear_last_exception) X(get_boolean) X(get_cb_info) \
    X(get_node_version) X(get_reference_value) X(get_uv_event_loop) \
    X(get_value_bool) X(get_value_uint32) X(get_value_string_utf8) \
    X(get_value_string_utf16) X(get_undefined) X(open_handle_scope) X(run_script) \
    X(strict_equals) X(delete_reference) X(get_named_property) X(remove_env_cleanup_hook)
/* clang-format on */

#define LS_NAPI_MEMBER(name) __typeof__(napi_##name) *(name);
struct ls_napi {
    LS_NAPI_FUNCTIONS(LS_NAPI_MEMBER)
};

/* V8's private parts, and Node's order of starting, are used only up to this version. */
enum { LS_NEWEST_V8 = 14 };

/* One Environment: the main thread's, or a worker's. */
struct ls_environment {
    napi_env env;
    void *isolate;
};

struct ls_v8_location {
    int line, column; /* From 0. */
};

typedef void ls_v8_gc_callback(void *isolate, int type, int flags, void *data);
typedef void ls_v8_call_callback(void *isolate);

struct ls_v8 {
    void *(*current_isolate)(void); /* NULL outside one. */
    void *(*current_context)(void *isolate);
    void *(*microtask_queue)(void *context);
    const char *(*version)(void);
    void (*enqueue_microtask)(void *isolate, void (*task)(void *), void *data);
    bool (*running_microtasks)(void *isolate);
    void (*add_gc_prologue)(void *isolate, ls_v8_gc_callback *, void *data, int types);
    void (*add_gc_epilogue)(void *isolate, ls_v8_gc_callback *, void *data, int types);
    void (*remove_gc_prologue)(void *isolate, ls_v8_gc_callback *, void *data);
    void (*remove_gc_epilogue)(void *isolate, ls_v8_gc_callback *, void *data);
    void (*add_before_call)(void *isolate, ls_v8_call_callback *);
    void (*remove_before_call)(void *isolate, ls_v8_call_callback *);
    void (*request_interrupt)(void *isolate, void (*callback)(void *isolate, void *data),
                              void *data);
    void *(*current_stack)(void *isolate, int most_frames, int options);
    int (*frame_count)(void *trace);
    void *(*frame)(void *trace, void *isolate, uint32_t index);
    napi_value (*function_name)(void *frame);
    napi_value (*script_name)(void *frame);
    const uint64_t *(*script_source)(void *frame);
    struct ls_v8_location (*location)(void *frame);
    double (*execution_async_id)(void *isolate);
    void *(*environment)(void *context);
    struct uv_loop_s *(*current_loop)(void *isolate);
    napi_value (*new_object)(void *isolate);
    /* What process.dlopen ends in. */
    void (*register_addon)(napi_value exports, napi_value module, void *context,
                           napi_addon_register_func init, int32_t napi_version);
    /* A function that costs a third of N-API's to call. `behaviour` 0 forbids `new`. */
    napi_value (*new_function)(void *context, void (*callback)(const void *info), void *data,
                               int length, int behaviour, int side_effects);

    /* These may be NULL. A global handle is a word that always points at its object. */
    uint64_t *(*globalize)(void *isolate, uint64_t *handle);
    uint64_t *(*globalize_word)(void *isolate, uint64_t word); /* The same, from V8 12. */
    void (*dispose_global)(uint64_t *global);
    void (*terminate)(void *isolate);
    bool (*add_message_listener)(void *isolate, void (*listener)(void *message, void *error),
                                 void *data);
    void (*remove_message_listener)(void *isolate, void (*listener)(void *message, void *error));
    void (*run_microtasks)(void *isolate);
    napi_value (*extras)(void *context);
    /* Sets the value that promises carry to their reactions; NULL for none. It was a context's, and
     * from V8 12 is the isolate's. */
    void (*set_context_data)(void *context, const uint64_t *value);
    void (*set_isolate_data)(void *isolate, const uint64_t *value);

    long major;            /* Of V8's version. */
    struct ls_object node; /* The executable, or libnode. */
};

/* Constant once ls_v8_load has succeeded. */
extern struct ls_v8 ls_v8;
extern struct ls_napi ls_napi;

/* Whether JavaScript may no longer run. N-API checks that before it looks at the arguments. */
static inline bool ls_node_is_ending(napi_env env) {
    return ls_napi.strict_equals(env, NULL, NULL, NULL) != napi_invalid_arg;
}

/* Returns NULL, or the name of a function that is missing. Call once. */
const char *ls_v8_load(const struct ls_object *node);

#endif
