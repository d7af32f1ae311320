/* The few public functions of V8 and Node that N-API lacks, found by their mangled names so that
 * one C binary serves every Node version. A v8::Local is passed as a pointer, and one that holds a
 * JavaScript value is also a napi_value. */
#ifndef LS_V8_H
#define LS_V8_H

#include <node_api.h>

#include "recorder/got.h"

struct ls_v8_location {
    int line, column; /* From 0. */
};

typedef void ls_v8_gc_callback(void *isolate, int type, int flags, void *data);
typedef void ls_v8_call_callback(void *isolate);

struct ls_v8 {
    void *(*current_isolate)(void);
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
    /* A function that costs a third of N-API's to call. `behaviour` 0 forbids `new`. */
    napi_value (*new_function)(void *context, void (*callback)(const void *info), void *data,
                               int length, int behaviour, int side_effects);

    long major;            /* Of V8's version. */
    struct ls_object node; /* The executable, or libnode. */
};

/* Constant once ls_v8_load has succeeded. */
extern struct ls_v8 ls_v8;

/* Returns NULL, or the name of a function that is missing. Any thread. */
const char *ls_v8_load(void);

#endif
