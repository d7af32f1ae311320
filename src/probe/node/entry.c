/* Setting NODE_OPTIONS would override what a program has in its --env-file, the permission model
 * included. So the probe finds its own way in:
 *
 * 1. Every Environment, a worker's too, reads the link /proc/self/exe in its constructor, with its
 *    isolate entered. No JavaScript may run there, so the hook only starts to listen for calls.
 * 2. Node bootstraps under async id 0, and calls its main script under id 1. From that call on,
 *    install.cjs is offered each one until it finds Node far enough along, which is still before
 *    the program's own code. */
#include "probe/node/entry.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "probe/host/got.h"
#include "probe/host/process.h"
#include "probe/node/addon.h"
#include "probe/node/calls.h"
#include "probe/spool/segment-file.h"
#include "probe/uv/libuv.h"

/* An Environment is a few kilobytes, with its libuv handles near the start. */
enum { ENVIRONMENT_BYTES = 4096 };

static __typeof__(readlink) *next_readlink;

static LS_THREAD_LOCAL struct entry {
    bool is_known; /* This thread has an Environment. */
    unsigned turn; /* How many async ids it has run under. */
    double async_id;
    struct ls_installer installer;
} self;

static void forget(void *unused LS_UNUSED) {
    ls_calls_stop(ls_v8.current_isolate());
    self = (struct entry){0};
}

static napi_value keep_installer(napi_env env, napi_value exports) {
    self.installer = ls_addon_prepare(env);
    ls_napi.add_env_cleanup_hook(env, forget, NULL);
    return exports;
}

/* Object::Set is announced too, even while the Environment is half read from its snapshot, and to
 * ask for the async id then is a crash. Node starts the Environment's check handle once it is
 * whole.
 */
static bool is_whole(void *isolate) {
    const uv_loop_t *loop = ls_v8.current_loop(isolate);
    if (!loop)
        return false;
    uintptr_t environment = (uintptr_t)ls_v8.environment(ls_v8.current_context(isolate));
    const struct ls_link *checks = LS_LINK(loop->check_handles);
    for (const struct ls_link *link = checks->next; link != checks; link = link->next) {
        if ((uintptr_t)link - environment < ENVIRONMENT_BYTES)
            return true;
    }
    return false;
}

static void offer(void *isolate) {
    double id = self.turn || is_whole(isolate) ? ls_v8.execution_async_id(isolate) : 0;
    if (id < 1)
        return;
    int saved_errno = errno;
    if (self.turn == 0)
        ls_v8.register_addon(ls_v8.new_object(isolate), ls_v8.new_object(isolate),
                             ls_v8.current_context(isolate), keep_installer, NAPI_VERSION);
    self.turn += id != self.async_id;
    self.async_id = id;
    if (ls_addon_install(&self.installer, self.turn) == LS_INSTALL_DECLINED)
        ls_calls_stop_soon(isolate);
    errno = saved_errno;
}

static void meet_environment(void) {
    void *isolate = self.is_known ? NULL : ls_v8.current_isolate();
    if (isolate) {
        self.is_known = true;
        ls_calls_listen(isolate, offer);
    }
}

static ssize_t hook_readlink(const char *path, char *buffer, size_t size) {
    ssize_t length = next_readlink(path, buffer, size);
    if (length >= 0 && strcmp(path, "/proc/self/exe") == 0)
        meet_environment();
    return length;
}

bool ls_entry_load(const struct ls_object *node) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool tried;
    static const char *missing;
    pthread_mutex_lock(&lock);
    if (!tried && (missing = ls_v8_load(node))) {
        char reason[256];
        snprintf(reason, sizeof(reason), "this build of Node does not export %s", missing);
        ls_segment_leave_note(reason);
    }
    tried = true;
    pthread_mutex_unlock(&lock);
    return !missing;
}

enum ls_gap ls_entry_begin(const struct ls_object *node, const struct ls_object *libuv) {
    if (!ls_entry_load(node))
        return LS_GAP_NODE_FAILED;
    if (ls_v8.major > LS_NEWEST_V8)
        return LS_GAP_NODE_UNTESTED;
    LS_GOT_PATCH(libuv, readlink, hook_readlink, next_readlink);
    /* A Node that was loaded with dlopen is noticed only after its first Environment was made. */
    meet_environment();
    return LS_GAP_NODE_FAILED;
}

napi_value loopscope_init_addon(napi_env env, napi_value exports) {
    struct ls_object node;
    ls_process_configure();
    if (ls_object_defining("node_module_register", &node) && ls_entry_load(&node)) {
        struct ls_installer installer = ls_addon_prepare(env);
        ls_addon_install(&installer, LS_TURN_REQUIRED);
    }
    return exports;
}
