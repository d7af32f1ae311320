#include "analysis/stacks/role.h"

#include <fnmatch.h>
#include <string.h>

#include "core/script-role.h"

#define MATCHES(text, patterns) matches(text, patterns, LS_COUNTOF(patterns))

static const char *const runtime_modules[] = {
    "",         "\\[*",        "linux-vdso*", "ld-*",       "libc.so*",   "libc-*",
    "libm.so*", "libpthread*", "libstdc++*",  "libgcc_s*",  "libuv.so*",  "libloopscope*",
    "node",     "nodejs",      "libnode.*",   "probe.node", "preload.so",
};
/* For programs that link libuv or libloopscope statically. */
static const char *const runtime_functions[] = {"uv_*", "_start", "__libc_*"};
static const char *const dependency_modules[] = {
    "/lib/*",           "/lib64/*", "/usr/lib/*.so*", "/usr/lib64/*", "/usr/local/lib/*.so*",
    "*/site-packages/*"};
/* Inlined from a library's header. */
static const char *const dependency_sources[] = {"/usr/include/*", "/usr/lib/gcc/*", "/rustc/*",
                                                 "*/.cargo/registry/*"};

static bool matches(const char *text, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    }
    return false;
}

static enum ls_role native_role(const struct ls_frame *frame, bool scripted) {
    const char *module = basename(frame->module);
    if (MATCHES(module, runtime_modules) || MATCHES(frame->function, runtime_functions))
        return LS_ROLE_RUNTIME;
    if (scripted)
        return fnmatch("*.node", module, 0) == 0 ? LS_ROLE_DEPENDENCY : LS_ROLE_RUNTIME;
    if (MATCHES(frame->module, dependency_modules) || MATCHES(frame->file, dependency_sources))
        return LS_ROLE_DEPENDENCY;
    return LS_ROLE_APPLICATION;
}

/* The numbered chunks that webpack makes for Next.js have no source maps by default, are minified,
 * and are mostly its own code and that of other packages. A page's own code is in the page's file.
 */
static bool is_nexts_chunk(const struct ls_frame *frame) {
    static const char *const chunks[] = {"*/.next/server/chunks/[0-9]*.js",
                                         "*/.next/server/vendor-chunks/*",
                                         "*/.next/server/webpack-runtime.js"};
    return strstr(frame->file, "/.next/") && MATCHES(frame->file, chunks);
}

enum ls_role ls_frame_role(const struct ls_frame *frame, bool scripted) {
    switch (frame->kind) {
    case LS_FRAME_JS:
    case LS_FRAME_AWAITER:
    case LS_FRAME_LIKELY_AWAITER:
        /* A WebAssembly module has a hash for a name. The script that called it says whose it is.
         */
        if (ls_script_is_runtime(frame->file) || ls_script_is_wasm(frame->file))
            return LS_ROLE_RUNTIME;
        return frame->ignored || ls_script_is_dependency(frame->file) || is_nexts_chunk(frame)
                   ? LS_ROLE_DEPENDENCY
                   : LS_ROLE_APPLICATION;
    case LS_FRAME_NATIVE:
        return native_role(frame, scripted);
    case LS_FRAME_TASK:
    case LS_FRAME_QUEUED_BY:
        return LS_ROLE_APPLICATION;
    default:
        return LS_ROLE_RUNTIME;
    }
}

struct ls_package ls_frame_package(const struct ls_frame *frame) {
    static const char folder[] = "node_modules/";
    const char *path = ls_frame_is_script(frame->kind) ? frame->file : frame->module, *name = NULL;
    for (const char *at = path; (at = strstr(at, folder)); at += strlen(folder))
        name = at == path || at[-1] == '/' ? at + strlen(folder) : name;
    const char *end = name ? strchr(name, '/') : NULL;
    if (end && *name == '@')
        end = strchr(end + 1, '/');
    struct ls_package package = {""};
    /* Tools keep their caches and generated code in folders such as .cache and .prisma. */
    if (end && *name != '.' && (size_t)(end - name) < sizeof(package.name))
        memcpy(package.name, name, (size_t)(end - name));
    return package;
}

struct ls_package ls_frame_family(const struct ls_frame *frame) {
    return is_nexts_chunk(frame) ? (struct ls_package){"next"} : ls_frame_package(frame);
}

const char *ls_role_name(enum ls_role role) {
    return (const char *[]){"runtime", "dependency", "application"}[role];
}

bool ls_frame_runs_loop(const struct ls_frame *frame) {
    return frame->kind == LS_FRAME_NATIVE && strcmp(frame->function, "uv_run") == 0;
}
