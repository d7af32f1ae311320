#include "probe/node/addon.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/host/process.h"
#include "probe/node/calls.h"
#include "probe/node/stacks.h"
#include "probe/recorder/recorder.h"
#include "probe/uv/hooks.h"
#include "probe/uv/pool-job.h"

/* The function in install.cjs that calls `start`. */
#define CALLER "install"

static const char install_script[] = {
#include "probe/node/install.inc"
    0};

struct node {
    struct ls_environment environment;
    struct ls_recorder *recorder;
    napi_ref ticks;
    struct ls_queues queues;
    struct ls_requests requests;
    struct ls_stacks stacks;
};

/* This thread's, or NULL. */
static LS_THREAD_LOCAL struct node *current;

/* A worker learns its own script only after the probe has started, so it takes the process's. */
static char process_script[sizeof(((struct ls_identity *)0)->script)];

static void count(const void *node, struct ls_counts *counts) {
    ls_queues_count(&((const struct node *)node)->queues, counts);
}

static bool is_ending(const void *node) {
    return ls_node_is_ending(((const struct node *)node)->environment.env);
}

static void stop(void *data) {
    struct node *node = data;
    /* First, so that the watchdog has let go of the isolate. */
    ls_recorder_finish(node->recorder);
    ls_phases_detach(ls_recorder_phases(node->recorder));
    ls_queues_unhook(&node->queues);
    ls_stacks_stop(&node->stacks);
    ls_requests_stop(&node->requests);
    /* An embedder may end it on another thread, and then the first still points here. */
    if (current != node)
        return;
    loopscope_claim_thread(false);
    current = NULL;
    ls_recorder_close(node->recorder);
    free(node);
}

static struct ls_recorder *open_recorder(struct node *node) {
    const napi_node_version *version;
    char runtime[48];
    struct ls_recorder_options options = {
        .source = LS_SOURCE_NODE,
        .version = runtime,
        .script = process_script,
        .measures = LS_MEASURES_OF_QUEUES | LS_MEASURES_GC,
        .runtime = {count, is_ending, node, .watch_outside = true},
        .engine = &ls_stacks_engine,
        .engine_data = &node->stacks,
    };
    if (ls_napi.get_node_version(node->environment.env, &version) != napi_ok ||
        ls_napi.get_uv_event_loop(node->environment.env, &options.loop) != napi_ok)
        return NULL;
    snprintf(runtime, sizeof(runtime), "node %u.%u.%u", version->major, version->minor,
             version->patch);
    return ls_recorder_open(&options);
}

static void set_up_process(napi_env env, napi_value script) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool done;
    pthread_mutex_lock(&lock);
    if (!done) {
        ls_napi.get_value_string_utf8(env, script, process_script, sizeof(process_script), NULL);
        ls_pool_job_wrapper = ls_v8.node;
    }
    done = true;
    pthread_mutex_unlock(&lock);
}

/* start(script) returns the tick counters' memory, or undefined if
 * this thread is not to be recorded. */
static napi_value start(napi_env env, napi_callback_info info) {
    napi_value arguments[1], buffer;
    size_t argument_count = LS_COUNTOF(arguments);
    void *ticks;
    napi_ref keep;
    if (ls_queues_are_taken(ls_v8.current_isolate()) ||
        ls_napi.get_cb_info(env, info, &argument_count, arguments, NULL, NULL) != napi_ok ||
        ls_napi.create_arraybuffer(env, sizeof(struct ls_ticks), &ticks, &buffer) != napi_ok ||
        ls_napi.create_reference(env, buffer, 1, &keep) != napi_ok || !loopscope_claim_thread(true))
        return NULL;
    set_up_process(env, arguments[0]);

    struct node *node = calloc(1, sizeof(*node));
    if (!node)
        return NULL;
    node->environment = (struct ls_environment){env, ls_v8.current_isolate()};
    node->recorder = open_recorder(node);
    if (!node->recorder) {
        free(node);
        return NULL;
    }
    current = node;
    node->ticks = keep;
    ls_hook_first_poll(NULL);
    struct ls_phases *phases = ls_recorder_phases(node->recorder);
    ls_phases_adopt(phases);
    ls_requests_init(&node->requests, node->environment, ls_recorder_sampler(node->recorder));
    ls_queues_hook(&node->queues, phases, &node->requests, ticks);
    ls_calls_mute();
    ls_stacks_init(&node->stacks, node->environment, ls_recorder_sampler(node->recorder),
                   &node->queues, CALLER);
    ls_napi.add_env_cleanup_hook(env, stop, node);
    ls_recorder_watch(node->recorder);
    return buffer;
}

static napi_value plain_function(void (*callback)(const void *info)) {
    return ls_v8.new_function(ls_v8.current_context(ls_v8.current_isolate()), callback, NULL, 0, 0,
                              0);
}

/* Undefined if they are switched off. */
static napi_value request_functions(napi_env env) {
    napi_value object = NULL;
    ls_napi.get_undefined(env, &object);
    if (!ls_process_wants(LS_PART_REQUESTS) || ls_v8.major > LS_NEWEST_V8 || !ls_v8.extras)
        return object;
    const napi_property_descriptor properties[] = {
        {.utf8name = "follow", .method = ls_requests_follow},
        {.utf8name = "begin", .method = ls_requests_begin},
        {.utf8name = "describe", .method = ls_requests_describe},
        {.utf8name = "enter", .value = plain_function(ls_requests_enter)},
        {.utf8name = "ask", .value = plain_function(ls_requests_ask)},
        {.utf8name = "enterTick", .value = plain_function(ls_requests_enter_tick)},
        {.utf8name = "leaveTick", .value = plain_function(ls_requests_leave_tick)},
        {.utf8name = "enterJob", .value = plain_function(ls_requests_enter_job)},
        {.utf8name = "leaveJob", .value = plain_function(ls_requests_leave_job)},
        {.utf8name = "extras",
         .value = ls_v8.extras(ls_v8.current_context(ls_v8.current_isolate()))},
    };
    if (ls_napi.create_object(env, &object) == napi_ok)
        ls_napi.define_properties(env, object, LS_COUNTOF(properties), properties);
    return object;
}

/* An N-API function that is collected has its finalizer run from an immediate. That revives a loop
 * that was ending, and 'beforeExit' fires twice. So `probe` is held for good. */
struct ls_installer ls_addon_prepare(napi_env env) {
    struct ls_installer installer = {.env = env};
    napi_value probe, source, install, wraps;
    ls_napi.get_boolean(env, ls_process_wants(LS_PART_QUEUES), &wraps);
    const napi_property_descriptor properties[] = {
        {.utf8name = "start", .method = start},
        {.utf8name = "ticksBegin", .value = plain_function(ls_queues_ticks_begin)},
        {.utf8name = "waitBegins", .value = plain_function(ls_queues_wait_begins)},
        {.utf8name = "waitEnds", .value = plain_function(ls_queues_wait_ends)},
        {.utf8name = "wraps", .value = wraps},
        {.utf8name = "requests", .value = request_functions(env)},
    };
    if (ls_napi.create_object(env, &probe) != napi_ok ||
        ls_napi.create_reference(env, probe, 1, &installer.probe) != napi_ok ||
        ls_napi.define_properties(env, probe, LS_COUNTOF(properties), properties) != napi_ok ||
        ls_napi.create_string_utf8(env, install_script, NAPI_AUTO_LENGTH, &source) != napi_ok ||
        ls_napi.run_script(env, source, &install) != napi_ok ||
        ls_napi.create_reference(env, install, 1, &installer.install) != napi_ok)
        ls_napi.get_and_clear_last_exception(env, &source);
    return installer;
}

enum ls_install_result ls_addon_install(const struct ls_installer *installer, unsigned turn) {
    napi_env env = installer->env;
    napi_handle_scope scope;
    if (current || !installer->install || ls_napi.open_handle_scope(env, &scope) != napi_ok)
        return current ? LS_INSTALL_DONE : LS_INSTALL_DECLINED;
    napi_value install, arguments[3], result;
    bool decided = true;
    if (ls_napi.get_reference_value(env, installer->install, &install) != napi_ok ||
        ls_napi.get_reference_value(env, installer->probe, &arguments[0]) != napi_ok ||
        ls_napi.create_uint32(env, turn, &arguments[1]) != napi_ok ||
        ls_napi.get_boolean(env, ls_v8.running_microtasks(ls_v8.current_isolate()),
                            &arguments[2]) != napi_ok ||
        ls_napi.call_function(env, install, install, 3, arguments, &result) != napi_ok ||
        ls_napi.get_value_bool(env, result, &decided) != napi_ok)
        ls_napi.get_and_clear_last_exception(env, &result);
    ls_napi.close_handle_scope(env, scope);
    return current ? LS_INSTALL_DONE : decided ? LS_INSTALL_DECLINED : LS_INSTALL_LATER;
}

struct ls_recorder *ls_addon_recorder(void) {
    return current ? current->recorder : NULL;
}

void ls_addon_uninstall(const struct ls_installer *installer) {
    napi_env env = installer->env;
    napi_handle_scope scope;
    napi_value install, leave, result;
    struct node *node = current;
    if (!node || ls_napi.open_handle_scope(env, &scope) != napi_ok)
        return;
    /* The references hold memory that the recorder reads to its last. */
    const napi_ref references[] = {node->ticks, node->requests.review, node->requests.keep};
    ls_napi.remove_env_cleanup_hook(env, stop, node);
    ls_requests_unlisten(&node->requests);
    stop(node);
    for (size_t i = 0; i < LS_COUNTOF(references); i++) {
        if (references[i])
            ls_napi.delete_reference(env, references[i]);
    }
    if (ls_napi.get_reference_value(env, installer->install, &install) != napi_ok ||
        ls_napi.get_named_property(env, install, "leave", &leave) != napi_ok ||
        ls_napi.call_function(env, leave, leave, 0, NULL, &result) != napi_ok)
        ls_napi.get_and_clear_last_exception(env, &result);
    ls_napi.close_handle_scope(env, scope);
}
