#include "probe/node/calls.h"

static LS_THREAD_LOCAL ls_v8_call_callback *listener;
static LS_THREAD_LOCAL bool is_listening;

static void on_call(void *isolate) {
    if (!listener || is_listening)
        return;
    is_listening = true;
    listener(isolate);
    is_listening = false;
}

/* V8 does not add a function that it has already. */
void ls_calls_listen(void *isolate, ls_v8_call_callback *new_listener) {
    listener = new_listener;
    ls_v8.add_before_call(isolate, on_call);
}

static void remove_unused(void *isolate) {
    if (!listener && !is_listening)
        ls_v8.remove_before_call(isolate, on_call);
}

void ls_calls_mute(void) {
    listener = NULL;
}

void ls_calls_stop(void *isolate) {
    listener = NULL;
    remove_unused(isolate);
}

void ls_calls_stop_soon(void *isolate) {
    listener = NULL;
    ls_v8.enqueue_microtask(isolate, remove_unused, isolate);
}
