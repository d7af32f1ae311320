#include "probe/preload/node-guard.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "probe/host/process.h"
#include "probe/recorder/recorder.h"
#include "probe/spool/segment-file.h"
#include "probe/uv/bind.h"
#include "probe/uv/hooks.h"
#ifndef LS_NO_NODE_PROBE
#include "probe/node/entry.h"
#endif

enum { OLDEST_V8 = 10 }; /* That of Node 18. */

static bool is_here, is_late, builds_snapshot;
static struct ls_object libuv;
static enum ls_gap why_not_entered;
static void *(*current_isolate)(void);
static uv_loop_t *(*current_loop)(void *isolate);

/* Nothing tells us when the loop ends, so it must be libuv's default one, which is static. */
static bool record_main_loop(int poll_fd) {
    void *isolate = current_isolate();
    uv_loop_t *loop = isolate ? current_loop(isolate) : NULL;
    if (!loop || loop->backend_fd != poll_fd)
        return false;
    if (!ls_object_holds(&libuv, (uintptr_t)loop) || !loopscope_claim_thread(true))
        return true;
    struct ls_recorder *recorder = ls_recorder_open(
        &(struct ls_recorder_options){.source = LS_SOURCE_NODE, .loop = loop, .version = "node"});
    if (recorder) {
        ls_timeline_give_up(ls_recorder_timeline(recorder), 0, why_not_entered);
        ls_recorder_watch(recorder);
        ls_timeline_end_startup(ls_recorder_timeline(recorder));
        ls_phases_adopt(ls_recorder_phases(recorder));
        ls_phases_attach(ls_recorder_phases(recorder), NULL);
    }
    return true;
}

/* Electron and Bun export some of Node's functions too, and Bun's abort when they are called. */
static const char *find_obstacle(const struct ls_object *node) {
    const char *(*version)(void) = ls_object_symbol(node, "_ZN2v82V810GetVersionEv");
    current_isolate = ls_object_symbol(node, "_ZN2v87Isolate13TryGetCurrentEv");
    current_loop = ls_object_symbol(node, "_ZN4node19GetCurrentEventLoopEPN2v87IsolateE");
    if (!version || !current_loop || !strstr(version(), "-node."))
        return "it is not Node, but a runtime like it";
    if (!current_isolate || strtol(version(), NULL, 10) < OLDEST_V8)
        return "this Node is older than 18";
    return ls_object_defining("uv_version", &libuv) ? NULL : "its libuv could not be found";
}

/* Returns the reason to give if Node has not been entered by its first poll. */
static enum ls_gap try_to_enter(const struct ls_object *node LS_UNUSED) {
#ifdef LS_NO_NODE_PROBE
    return LS_GAP_NODE_NOT_BUILT;
#else
    if (!ls_process_wants(LS_PART_NODE))
        return (enum ls_gap)LS_PART_NODE;
    return builds_snapshot ? LS_GAP_NODE_SNAPSHOT : ls_entry_begin(node, &libuv);
#endif
}

static bool guard(bool in_constructor) {
    struct ls_object node;
    if (!ls_object_defining("node_module_register", &node))
        return false;
    if (__atomic_exchange_n(&is_here, true, __ATOMIC_RELAXED))
        return true;
    const char *obstacle = find_obstacle(&node);
    /* A library is loaded while an isolate is running only as an addon, or by `attach`. */
    if ((is_late = !obstacle && in_constructor && current_isolate()))
        return true;
    if (obstacle || (obstacle = ls_libuv_bind(&libuv))) {
        ls_segment_leave_note(obstacle);
        return true;
    }
    why_not_entered = try_to_enter(&node);
    ls_hook_first_poll(record_main_loop);
    return true;
}

bool ls_node_guard(void) {
    return ls_node_is_here() || guard(false);
}

static bool asks_for_snapshot(const char *option) {
    return fnmatch("--@(build[-_]s@(napshot?([-_]config)|ea)|experimental[-_]sea[-_]config)?(=*)",
                   option, FNM_EXTMATCH) == 0;
}

/* What the probe creates in V8 cannot be serialized. NODE_OPTIONS does not accept these options.
 * Node's own end at the script, which is the first word that cannot be an option's value. */
bool ls_node_guard_begin(int argc, char **argv) {
    for (int i = 1; i < argc && !builds_snapshot && strcmp(argv[i], "--") != 0; i++) {
        if (*argv[i] == '-')
            builds_snapshot = asks_for_snapshot(argv[i]);
        else if (i == 1 || *argv[i - 1] != '-' || strchr(argv[i - 1], '='))
            break;
    }
    guard(true);
    return !is_late;
}

bool ls_node_find(struct ls_object *node, struct ls_object *its_libuv) {
    bool found = ls_object_defining("node_module_register", node) && !find_obstacle(node);
    *its_libuv = libuv;
    return found;
}

bool ls_node_is_here(void) {
    return LS_LOAD(is_here);
}
