/* The Node probe's entry points, which register.cjs calls. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/node.h"
#include "recorder/pool-job.h"
#include "recorder/segment-file.h"

/* The function in register.cjs that calls `start`. */
#define CALLER "install"

LS_THREAD_LOCAL struct ls_node *ls_node;

/* A worker learns its own script only after the probe has started, so it takes the process's. */
static char process_script[sizeof(((struct ls_identity *)0)->script)];

static void count(const struct ls_recorder *recorder, struct ls_counts *counts) {
    ls_queues_count(recorder->data, counts);
}

/* N-API checks that JavaScript may run before it looks at the arguments. */
static bool is_ending(const struct ls_recorder *recorder) {
    const struct ls_node *node = recorder->data;
    return napi_strict_equals(node->env, NULL, NULL, NULL) != napi_invalid_arg;
}

static const struct ls_engine engine = {
    .sample = ls_stacks_sample,
    .settle = ls_stacks_settle,
    .count = count,
    .is_paused = ls_stacks_is_paused,
    .is_ending = is_ending,
};

static void stop(void *data) {
    struct ls_node *node = data;
    /* First, so that the watchdog has let go of the isolate. */
    ls_recorder_finish(node->recorder);
    ls_phases_detach(node->recorder);
    ls_startup_cancel(node);
    ls_queues_unhook(node);
    ls_node = NULL;
    ls_recorder_close(node->recorder);
    free(node);
}

static struct ls_recorder *open_recorder(struct ls_node *node) {
    const napi_node_version *version;
    char runtime[48];
    struct ls_recorder_options options = {
        .source = LS_SOURCE_NODE,
        .runtime = runtime,
        .script = process_script,
        .measures =
            LS_MEASURES_CALLBACKS | LS_MEASURES_TICKS | LS_MEASURES_MICROTASKS | LS_MEASURES_GC,
        .watch_outside = true,
        .engine = &engine,
        .data = node,
    };
    if (napi_get_node_version(node->env, &version) != napi_ok ||
        napi_get_uv_event_loop(node->env, &options.loop) != napi_ok)
        return NULL;
    snprintf(runtime, sizeof(runtime), "node %u.%u.%u", version->major, version->minor,
             version->patch);
    return ls_recorder_open(RTLD_DEFAULT, &options);
}

static bool engine_is_usable(void) {
    const char *missing = ls_v8_load();
    if (missing) {
        char reason[256];
        snprintf(reason, sizeof(reason), "this build of Node does not export %s", missing);
        ls_segment_leave_note(reason);
    }
    return !missing && !ls_queues_are_taken(ls_v8.current_isolate());
}

static void set_up_process(napi_env env, napi_value script, const char *own_file) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool done;
    pthread_mutex_lock(&lock);
    if (!done) {
        napi_get_value_string_utf8(env, script, process_script, sizeof(process_script), NULL);
        ls_js_stack_hide(own_file);
        ls_pool_job_wrapper = ls_v8.node;
    }
    done = true;
    pthread_mutex_unlock(&lock);
}

/* start(script, ownFile, entryIsPending, evaluations) returns the tick counters' memory, or
 * undefined if this thread is not to be recorded. */
static napi_value start(napi_env env, napi_callback_info info) {
    napi_value arguments[4], buffer;
    size_t argument_count = LS_COUNTOF(arguments);
    char own_file[LS_FRAME_MOST_PATH];
    int32_t evaluations;
    void *ticks;
    napi_ref keep;
    if (ls_node || napi_get_cb_info(env, info, &argument_count, arguments, NULL, NULL) != napi_ok ||
        napi_get_value_string_utf8(env, arguments[1], own_file, sizeof(own_file), NULL) !=
            napi_ok ||
        napi_get_value_int32(env, arguments[3], &evaluations) != napi_ok ||
        napi_create_arraybuffer(env, sizeof(struct ls_ticks), &ticks, &buffer) != napi_ok ||
        napi_create_reference(env, buffer, 1, &keep) != napi_ok)
        return NULL;
    set_up_process(env, arguments[0], own_file);

    struct ls_node *node = calloc(1, sizeof(*node));
    if (!node)
        return NULL;
    node->env = env;
    node->isolate = ls_v8.current_isolate();
    node->recorder = open_recorder(node);
    if (!node->recorder) {
        free(node);
        return NULL;
    }
    ls_node = node;
    ls_queues_hook(node, ticks);
    ls_startup_begin(node, arguments[2], evaluations);
    ls_stacks_init(node, CALLER, own_file);
    napi_add_env_cleanup_hook(env, stop, node);
    ls_recorder_watch(node->recorder);
    return buffer;
}

static void ticks_begin(const void *info LS_UNUSED) {
    if (ls_node)
        ls_queues_ticks_begin(ls_node);
}

static void wait_begins(const void *info LS_UNUSED) {
    if (ls_node)
        ls_queues_wait_begins(ls_node);
}

static void wait_ends(const void *info LS_UNUSED) {
    if (ls_node)
        ls_queues_wait_ends(ls_node);
}

static napi_value plain_function(void (*callback)(const void *info)) {
    return ls_v8.new_function(ls_v8.current_context(ls_v8.current_isolate()), callback, NULL, 0, 0,
                              0);
}

/* Exports nothing if this thread is not to be recorded. */
NAPI_MODULE_INIT() {
    if (ls_node || !engine_is_usable())
        return exports;
    napi_value is_main;
    napi_get_boolean(env, gettid() == getpid(), &is_main);
    const napi_property_descriptor properties[] = {
        {.utf8name = "start", .method = start},
        {.utf8name = "ticksBegin", .value = plain_function(ticks_begin)},
        {.utf8name = "waitBegins", .value = plain_function(wait_begins)},
        {.utf8name = "waitEnds", .value = plain_function(wait_ends)},
        {.utf8name = "isMainThread", .value = is_main},
    };
    napi_define_properties(env, exports, LS_COUNTOF(properties), properties);
    return exports;
}
