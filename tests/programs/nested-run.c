/* A Node addon that turns Node's own loop from inside a callback, as `deasync` does. */
#include <node_api.h>
#include <uv.h>

#include "core/base.h"

static napi_value turn(napi_env env, napi_callback_info info LS_UNUSED) {
    uv_loop_t *loop;
    if (napi_get_uv_event_loop(env, &loop) == napi_ok)
        uv_run(loop, UV_RUN_ONCE);
    return NULL;
}

NAPI_MODULE_INIT() {
    napi_value function = exports;
    napi_create_function(env, "turn", NAPI_AUTO_LENGTH, turn, NULL, &function);
    return function;
}
