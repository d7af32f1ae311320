/* Patterns for findings that a check leaves out, such as a test runner's own. */
#ifndef LS_IGNORES_H
#define LS_IGNORES_H

#include "core/error.h"

enum { LS_MOST_IGNORES = 64, LS_IGNORE_BYTES = 256 };

/* Zero-initialised is empty. */
struct ls_ignores {
    size_t count;
    char globs[LS_MOST_IGNORES][LS_IGNORE_BYTES];
};

/* Fails with -EINVAL. Blanks around the glob are dropped, and so is one pair of quotes. */
int ls_ignores_add(struct ls_ignores *ignores, const char *glob, struct ls_error *err);

/* Whether a glob matches the service, or any run of whole names in the file's path. */
bool ls_ignores_match(const struct ls_ignores *ignores, const char *service, const char *file);

#endif
