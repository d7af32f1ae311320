#include "probe/preload/libuv-calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "probe/uv/hooks.h"
#include "probe/uv/libuv.h"

#define CALLS_IN(find, library)                                                                    \
    (struct ls_libuv_calls) {                                                                      \
        find(library, "uv_run"), find(library, "uv_loop_close"), find(library, "uv_loop_alive"),   \
            find(library, "uv_backend_timeout"), find(library, "uv_check_start"),                  \
            find(library, "uv_version_string")                                                     \
    }

static struct ls_libuv_calls global;

/* Most processes have no libuv, and a dlsym that fails leaves an error behind. */
static void load_global(void) {
    int saved_errno = errno;
    struct ls_object any;
    if (ls_object_defining("uv_run", &any)) {
        global = CALLS_IN(dlsym, RTLD_NEXT);
        dlerror();
    }
    errno = saved_errno;
}

const struct ls_libuv_calls *ls_libuv_calls_global(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_global);
    return global.run ? &global : NULL;
}

/* Plug-ins can each bring a libuv of their own, and be unloaded with it. The caller's address
 * cannot tell which is meant, since after a tail call it is the host's. But the loop can: it holds
 * a function of the copy that initialised it. */
const struct ls_libuv_calls *ls_libuv_calls_for(const uv_loop_t *loop, bool *is_new) {
    static LS_THREAD_LOCAL struct {
        uint64_t stamp;
        struct ls_object libuv;
        struct ls_libuv_calls calls;
    } last;
    *is_new = false;
    if (ls_libuv_calls_global())
        return &global;
    uint64_t stamp = ls_object_stamp(loop->wq_async.async_cb);
    if (stamp != last.stamp) {
        if ((ls_libuv_of(loop, &last.libuv) && ls_object_symbol(&last.libuv, "uv_run")) ||
            ls_object_defining("uv_run", &last.libuv))
            last.calls = CALLS_IN(ls_object_symbol, &last.libuv);
        last.stamp = stamp;
        *is_new = true;
    }
    *is_new |= ls_libuv_made(loop) && ls_hook_poll_is_undone(&last.libuv);
    return &last.calls;
}
