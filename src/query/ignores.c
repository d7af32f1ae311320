#include "query/ignores.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

int ls_ignores_add(struct ls_ignores *ignores, const char *glob, struct ls_error *err) {
    glob += strspn(glob, " \t");
    size_t length = strlen(glob);
    while (length && strchr(" \t", glob[length - 1]))
        length--;
    if (length > 1 && strchr("'\"", *glob) && glob[length - 1] == *glob) {
        glob++;
        length -= 2;
    }
    if (length > 2 && strncmp(glob, "./", 2) == 0) {
        glob += 2;
        length -= 2;
    }
    length -= length > 1 && glob[length - 1] == '/';
    if (!length)
        return ls_fail(err, -EINVAL,
                       "ignore needs a file or a service, such as 'node_modules/jest*'");
    if (length >= LS_IGNORE_BYTES || ignores->count == LS_MOST_IGNORES)
        return ls_fail(err, -EINVAL, "at most %d patterns of %d bytes can be ignored",
                       LS_MOST_IGNORES, LS_IGNORE_BYTES - 1);
    *(char *)mempcpy(ignores->globs[ignores->count++], glob, length) = '\0';
    return 0;
}

static bool matches_path(const char *glob, const char *path) {
    for (const char *at = path; *at; at++) {
        if ((at == path || at[-1] == '/') && fnmatch(glob, at, FNM_LEADING_DIR) == 0)
            return true;
    }
    return false;
}

bool ls_ignores_match(const struct ls_ignores *ignores, const char *service, const char *file) {
    for (size_t i = 0; i < ignores->count; i++) {
        if (fnmatch(ignores->globs[i], service, 0) == 0 || matches_path(ignores->globs[i], file))
            return true;
    }
    return false;
}
