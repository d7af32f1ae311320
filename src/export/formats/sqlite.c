/* A loopscope database that holds the selection and nothing else. */
#include "export/export.h"
#include "query/scope.h"
#include "store/copy.h"

static int save_sqlite(struct ls_scope *scope, const char *path, struct ls_error *err) {
    struct ls_copy copy = {
        .filter = scope->filter,
        .loops = ls_scope_loops(scope),
        .loop_count = ls_scope_loop_count(scope),
        .to_ns = scope->to_ns,
    };
    int rc = ls_store_copy(scope->store, &copy, path, err);
    return rc == 0 && copy.loop_count == 0 ? LS_EXPORT_EMPTY : rc;
}

const struct ls_format ls_format_sqlite = {
    .name = "sqlite",
    .suffix = ".db",
    .content_type = "application/vnd.sqlite3",
    .binary = true,
    .when_empty = "no loop ran in this selection",
    .save = save_sqlite,
};
