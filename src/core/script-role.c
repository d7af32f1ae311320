#include "core/script-role.h"

#include <string.h>

/* Not fnmatch, which can allocate, and so cannot be called from the watchdog. */
static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, const char *end) {
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static bool is_bundlers(const char *file) {
    return (starts_with(file, "webpack://") && strstr(file + strlen("webpack://"), "/webpack/")) ||
           (starts_with(file, "turbopack://") && strstr(file, "/[turbopack]/")) ||
           ends_with(file, "/[turbopack]_runtime.js");
}

bool ls_script_is_nodes(const char *file) {
    return starts_with(file, "node:");
}

bool ls_script_is_runtime(const char *file) {
    return !*file || ls_script_is_nodes(file) || ends_with(file, "]-wrapper") ||
           ends_with(file, "/loopscope/register.cjs") || is_bundlers(file);
}

bool ls_script_is_wasm(const char *file) {
    return starts_with(file, "wasm:");
}

bool ls_script_is_dependency(const char *file) {
    return strstr(file, "/node_modules/") || starts_with(file, "node_modules/") ||
           strstr(file, "/.yarn/") || ls_script_is_wasm(file) ||
           starts_with(file, "turbopack:///[next]/");
}

bool ls_script_is_loader(const char *file) {
    return starts_with(file, "node:internal/modules/");
}
