/* The probe's way into an unmodified program. LD_PRELOAD puts these functions in front of libuv's.
 */
#include <errno.h>

#include "probe/host/process.h"
#include "probe/preload/libc-calls.h"
#include "probe/preload/libuv-calls.h"
#include "probe/preload/node-guard.h"
#include "probe/preload/series.h"
#include "probe/recorder/recorder.h"
#include "probe/uv/bind.h"

LS_EXPORT int loopscope_uv_run_unrecorded(uv_loop_t *loop, uv_run_mode mode);

/* A library that was unloaded took the hooks with it, and its recorders cannot serve the next. */
static __attribute__((noinline)) void meet_libraries(const uv_loop_t *loop) {
    static LS_THREAD_LOCAL unsigned generation;
    int saved_errno = errno;
    struct ls_object libuv;
    if (ls_libuv_of(loop, &libuv) && !ls_node_guard() && !ls_libuv_bind(&libuv) &&
        generation != ls_libuv.generation) {
        ls_series_end_all();
        generation = ls_libuv.generation;
    }
    errno = saved_errno;
}

static const struct ls_libuv_calls *calls_for(const uv_loop_t *loop) {
    bool is_new;
    const struct ls_libuv_calls *calls = ls_libuv_calls_for(loop, &is_new);
    if (LS_UNLIKELY(is_new) && !ls_process_is_clone())
        meet_libraries(loop);
    return calls;
}

LS_EXPORT int uv_run(uv_loop_t *loop, uv_run_mode mode) {
    const struct ls_libuv_calls *calls = calls_for(loop);
    if (ls_node_is_here())
        return ls_phases_run_adopted(calls->run, loop, mode);
    ls_phases_look_back(loop, LS_CALLER_STACK);
    bool recorded = !ls_phases_are_followed() && !ls_process_is_clone();
    return ls_recorder_run(recorded ? ls_series_of(loop, calls->version_string) : NULL, calls->run,
                           loop, mode);
}

/* libloopscope records its loops itself. */
int loopscope_uv_run_unrecorded(uv_loop_t *loop, uv_run_mode mode) {
    return ls_phases_run(NULL, calls_for(loop)->run, loop, mode);
}

LS_EXPORT int uv_loop_close(uv_loop_t *loop) {
    const struct ls_libuv_calls *calls = calls_for(loop);
    int rc = calls->loop_close(loop);
    if (rc == 0 && !ls_process_is_clone()) {
        ls_phases_look_back(NULL, LS_CALLER_STACK);
        ls_series_end(loop);
    }
    return rc;
}

static int ask(int (*question)(const uv_loop_t *), const uv_loop_t *loop, uintptr_t stack) {
    if (ls_node_is_here())
        return question(loop);
    ls_phases_look_back(loop, stack);
    return ls_phases_ask(question, loop);
}

LS_EXPORT int uv_loop_alive(const uv_loop_t *loop) {
    return ask(calls_for(loop)->loop_alive, loop, LS_CALLER_STACK);
}

LS_EXPORT int uv_backend_timeout(const uv_loop_t *loop) {
    return ask(calls_for(loop)->backend_timeout, loop, LS_CALLER_STACK);
}

/* A host that loads Node with dlopen gives no earlier sign of it: Node makes this call just before
 * it runs its main script. */
LS_EXPORT int uv_check_start(uv_check_t *check, uv_check_cb callback) {
    static LS_THREAD_LOCAL uv_check_cb last_callback;
    const struct ls_libuv_calls *calls = calls_for(check->loop);
    if (callback != last_callback && !ls_libuv_calls_global() && !ls_process_is_clone()) {
        int saved_errno = errno;
        last_callback = callback;
        ls_node_guard();
        errno = saved_errno;
    }
    return calls->check_start(check, callback);
}

/* glibc passes a constructor the arguments of main. */
static __attribute__((constructor)) void start(int argc, char **argv) {
    int saved_errno = errno;
    struct ls_object libuv;
    ls_libc_calls_find();
    if (ls_node_guard_begin(argc, argv))
        ls_process_configure();
    /* Now, because jobs are often queued before the loop first runs. */
    if (ls_libuv_calls_global() && !ls_node_is_here() && ls_object_defining("uv_version", &libuv))
        ls_libuv_bind(&libuv);
    errno = saved_errno;
}
