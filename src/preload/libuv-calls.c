#include "preload/libuv-calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>

#include "recorder/got.h"

static struct ls_libuv_calls global;

static bool load(void *library, struct ls_libuv_calls *calls) {
    void *run = dlsym(library, "uv_run");
    struct ls_object ours;
    /* Asked through the executable or the probe itself, dlsym finds the probe. */
    if (!run || (ls_object_find(&global, &ours) && ls_object_holds(&ours, (uintptr_t)run))) {
        dlerror();
        return false;
    }
    *calls = (struct ls_libuv_calls){
        .library = library,
        .run = run,
        .loop_close = dlsym(library, "uv_loop_close"),
        .loop_alive = dlsym(library, "uv_loop_alive"),
        .backend_timeout = dlsym(library, "uv_backend_timeout"),
        .version = dlsym(library, "uv_version"),
        .version_string = dlsym(library, "uv_version_string"),
    };
    return true;
}

static void load_global(void) {
    load(RTLD_NEXT, &global);
}

const struct ls_libuv_calls *ls_libuv_calls_global(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_global);
    return global.run ? &global : NULL;
}

/* A library that has libuv stays open for good, since the recorder's hooks live in it. */
static bool load_from(const char *path, struct ls_libuv_calls *calls) {
    void *library = *path ? dlopen(path, RTLD_NOLOAD | RTLD_LAZY) : NULL;
    if (library && load(library, calls))
        return true;
    if (library)
        dlclose(library);
    dlerror();
    return false;
}

struct ls_libuv_calls ls_libuv_calls_for(const void *caller) {
    static LS_THREAD_LOCAL struct {
        struct ls_object object;
        struct ls_libuv_calls calls;
    } last;
    if (ls_libuv_calls_global())
        return global;
    if (ls_object_holds(&last.object, (uintptr_t)caller))
        return last.calls;

    int saved_errno = errno;
    Dl_info info;
    if (!ls_object_find(caller, &last.object))
        last.object = (struct ls_object){0};
    /* After a tail call or from generated code, the caller says nothing. */
    bool found = dladdr(caller, &info) && load_from(info.dli_fname, &last.calls);
    for (const struct link_map *map = _r_debug.r_map; map && !found; map = map->l_next)
        found = load_from(map->l_name, &last.calls);
    errno = saved_errno;
    return last.calls;
}
