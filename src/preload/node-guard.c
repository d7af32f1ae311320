#include "preload/node-guard.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/hooks.h"
#include "recorder/recorder.h"

#define REQUIRE "--require "
#define REGISTER "loopscope/register"

/* Options under which the Node probe cannot be loaded. Under most, trying is fatal. */
static const struct obstacle {
    const char *option, *reason;
} obstacles[] = {
    {"--permission", "Node's permission model is on"},
    {"--experimental-permission", "Node's permission model is on"},
    {"--experimental-policy", "Node runs under a policy"},
    {"--build-snapshot", "Node is building a snapshot"},
    {"--no-addons", "Node runs with --no-addons"},
};

static struct {
    const struct ls_engine *engine;
    const char *reason;
} fallback;

/* `text` holds options separated by spaces. */
static const char *obstacle_in(const char *text) {
    for (size_t i = 0; i < LS_COUNTOF(obstacles); i++) {
        const char *option = obstacles[i].option;
        for (const char *at = text; (at = strstr(at, option)); at++) {
            if ((at == text || strchr(" \"", at[-1])) && strchr(" =\"", at[strlen(option)]))
                return obstacles[i].reason;
        }
    }
    return NULL;
}

/* Node's own options end at the script: a word that follows no option which could take a value. */
static const char *obstacle_in_arguments(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        bool may_be_value = i > 1 && argv[i - 1][0] == '-' && !strchr(argv[i - 1], '=');
        if (argv[i][0] != '-' && !may_be_value)
            break;
        const char *reason = argv[i][0] == '-' ? obstacle_in(argv[i]) : NULL;
        if (reason)
            return reason;
    }
    return NULL;
}

/* The launcher's scripts lie beside this library, in a folder whose path needs no quotes. */
static char *find_own_script(char *options) {
    Dl_info self;
    char prefix[PATH_MAX];
    const char *name = dladdr(&fallback, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!name)
        return NULL;
    snprintf(prefix, sizeof(prefix), REQUIRE "%.*s", (int)(name + 1 - self.dli_fname),
             self.dli_fname);
    return strstr(options, prefix);
}

/* In place: Node reads the variable after all constructors have run. */
static void remove_own_scripts(char *options) {
    for (char *start; (start = find_own_script(options));) {
        char *end = start + strlen(REQUIRE);
        end += strcspn(end, " ");
        end += strspn(end, " ");
        memmove(start, end, strlen(end) + 1);
    }
}

static bool loads_probe(int argc, char **argv, char *options) {
    bool found = options && (find_own_script(options) || strstr(options, REGISTER));
    for (int i = 1; i < argc; i++)
        found |= strstr(argv[i], REGISTER) != NULL;
    return found;
}

static void record_main_loop(void) {
    __typeof__(uv_default_loop) *default_loop = dlsym(RTLD_DEFAULT, "uv_default_loop");
    struct ls_recorder_options options = {.source = LS_SOURCE_NODE,
                                          .loop = default_loop(),
                                          .runtime = "node",
                                          .engine = fallback.engine};
    struct ls_recorder *recorder = ls_recorder_open(RTLD_DEFAULT, &options);
    if (!recorder)
        return;
    char note[256];
    snprintf(
        note, sizeof(note),
        "%s, so JavaScript stacks, nextTick, microtasks, GC, start-up and workers are not measured",
        fallback.reason);
    ls_recorder_give_up(recorder, 0, note);
    ls_recorder_watch(recorder);
    ls_recorder_end_startup(recorder);
    ls_phases_attach(recorder, NULL);
}

bool ls_node_guard(int argc, char **argv, const struct ls_engine *engine) {
    if (!dlsym(RTLD_DEFAULT, "node_module_register") || !dlsym(RTLD_DEFAULT, "uv_default_loop")) {
        dlerror();
        return false;
    }
    char *options = getenv("NODE_OPTIONS");
    fallback.engine = engine;
    fallback.reason = obstacle_in_arguments(argc, argv);
#ifdef LS_NO_NODE_PROBE
    fallback.reason = "loopscope was built without its Node probe";
#endif
    if (options && !fallback.reason)
        fallback.reason = obstacle_in(options);
    if (options && fallback.reason)
        remove_own_scripts(options);
    if (!fallback.reason && !loads_probe(argc, argv, options))
        fallback.reason = "the process that started Node replaced NODE_OPTIONS";
    if (fallback.reason && ls_libuv_bind(RTLD_DEFAULT))
        ls_hook_first_poll(record_main_loop);
    return true;
}
