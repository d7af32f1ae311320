#include "probe/node/late.h"

#include "probe/host/signal.h"
#include "probe/node/addon.h"
#include "probe/node/outside.h"

/* The script is compiled once, and serves every later recording. */
static LS_THREAD_LOCAL struct late {
    struct ls_installer installer;
    void (*on_end)(void);
} self;

/* Node starts a check handle once its Environment is whole, and closes it first of all. */
bool ls_late_is_running(const uv_loop_t *loop) {
    const struct ls_link *checks = LS_LINK(loop->check_handles);
    for (const struct ls_link *link = checks->next; link != checks; link = link->next) {
        if (ls_object_holds(&ls_v8.node,
                            (uintptr_t)LS_CONTAINER_OF(link, uv_check_t, queue)->check_cb))
            return true;
    }
    return false;
}

/* execSync polls a loop of its own, and an addon may run Node's from inside a callback. */
uv_loop_t *ls_late_loop(int poll_fd) {
    void *isolate = ls_v8.current_isolate();
    uv_loop_t *loop = isolate ? ls_v8.current_loop(isolate) : NULL;
    bool is_ready =
        loop && loop->backend_fd == poll_fd && ls_late_is_running(loop) &&
        ls_v8.execution_async_id(isolate) == 0 && !ls_v8.running_microtasks(isolate) &&
        !(self.installer.env && (ls_node_is_ending(self.installer.env) ||
                                 (ls_outside.exit_field && ls_outside_exit_frame(isolate))));
    return is_ready ? loop : NULL;
}

static void forget(void *unused LS_UNUSED) {
    if (self.on_end)
        self.on_end();
    self = (struct late){0};
}

static napi_value keep_installer(napi_env env, napi_value exports) {
    self.installer = ls_addon_prepare(env);
    return exports;
}

/* There is no handle scope at a poll, and V8 14 exports no way to open one. A microtask is given
 * one. The program has none waiting, unless an exception that it handled made Node skip a drain.
 * Node then queues an immediate to make up for that, and so has an idle handle. */
void ls_late_call(void (*callback)(void *), uv_loop_t *loop) {
    void *isolate = ls_v8.current_isolate();
    const struct ls_link *idles = LS_LINK(loop->idle_handles);
    ls_v8.enqueue_microtask(isolate, callback, loop);
    if (idles->next == idles)
        ls_v8.run_microtasks(isolate);
}

/* Node runs its clean-up hooks last to first, and `on_end` must come before the recorder's. */
bool ls_late_enter(void (*on_end)(void), struct ls_recorder **recorder) {
    void *isolate = ls_v8.current_isolate();
    if (self.installer.env)
        ls_napi.remove_env_cleanup_hook(self.installer.env, forget, NULL);
    else
        ls_v8.register_addon(ls_v8.new_object(isolate), ls_v8.new_object(isolate),
                             ls_v8.current_context(isolate), keep_installer, NAPI_VERSION);
    if (!self.installer.env)
        return false;
    ls_addon_install(&self.installer, LS_TURN_REQUIRED);
    ls_napi.add_env_cleanup_hook(self.installer.env, forget, NULL);
    self.on_end = on_end;
    *recorder = ls_addon_recorder();
    return true;
}

void ls_late_leave(void) {
    self.on_end = NULL;
    ls_addon_uninstall(&self.installer);
    ls_signal_release_thread();
}
