#include "probe/preload/addons.h"

#include <dlfcn.h>

#include "probe/host/got.h"
#include "probe/sampler/watchdog.h"

static __typeof__(dlopen) *next_dlopen;

/* It ends in a jump, so the loader still takes Node for the caller. */
static void *hook_dlopen(const char *path, int flags) {
    ls_watchdog_stop_signals(LS_GAP_SIGNAL_ADDON);
    return next_dlopen(path, flags);
}

void ls_addons_watch(const struct ls_object *node) {
    LS_GOT_PATCH(node, dlopen, hook_dlopen, next_dlopen);
}

void ls_addons_examine(const struct ls_object *node) {
    if (ls_object_is_imported("sigaltstack", (const void *)node->start))
        ls_watchdog_stop_signals(LS_GAP_SIGNAL_ADDON);
}
