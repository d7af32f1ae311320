#include "export/export.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "query/scope.h"

extern const struct ls_format ls_format_otlp, ls_format_trace, ls_format_pprof, ls_format_folded,
    ls_format_hgrm, ls_format_csv, ls_format_sqlite;

/* A suffix comes before any that it ends in. */
static const struct ls_format *const formats[] = {
    &ls_format_otlp, &ls_format_trace, &ls_format_pprof,  &ls_format_folded,
    &ls_format_hgrm, &ls_format_csv,   &ls_format_sqlite,
};

const struct ls_format *ls_format_find(const char *name) {
    for (size_t i = 0; i < LS_COUNTOF(formats); i++) {
        if (strcasecmp(formats[i]->name, name) == 0)
            return formats[i];
    }
    return NULL;
}

const struct ls_format *ls_format_of_file(const char *path) {
    for (size_t i = 0; i < LS_COUNTOF(formats); i++) {
        const char *tail = path + ls_minus(strlen(path), strlen(formats[i]->suffix));
        if (strcasecmp(formats[i]->suffix, tail) == 0)
            return formats[i];
    }
    const char *dot = strrchr(path, '.');
    return dot ? ls_format_find(dot + 1) : NULL;
}

/* Ignoring one would pass off the whole as the part that was asked for. */
static const char *unused_selector(const struct ls_format *format,
                                   const struct ls_selector *selector) {
    if (selector->has_phase && !format->by_phase)
        return "phase";
    if (*selector->route && !format->by_route)
        return "route";
    if (selector->has_metric && !format->by_metric)
        return "metric";
    return selector->step_ns && !format->by_step ? "step" : NULL;
}

/* A selected stall stands for the time that it lasted. */
static int open_scope(const struct ls_format *format, struct ls_store *store,
                      const struct ls_selector *selector, struct ls_scope *scope,
                      struct ls_error *err) {
    const char *unused = unused_selector(format, selector);
    if (unused)
        return ls_fail(err, -EINVAL, "the %s format takes no %s", format->name, unused);
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc == 0 && selector->stall) {
        scope->filter.since_ns = scope->from_ns;
        scope->filter.until_ns = scope->to_ns;
    }
    return rc;
}

int ls_export_write(const struct ls_format *format, struct ls_store *store,
                    const struct ls_selector *selector, FILE *out, struct ls_error *err) {
    struct ls_scope scope;
    int rc = open_scope(format, store, selector, &scope, err);
    if (rc < 0)
        return rc;
    bool has_data = format->write(&scope, selector, out);
    int failure = fflush(out) != 0 || ferror(out) ? (errno ? errno : EIO) : 0;
    rc = ls_scope_close(&scope, err);
    if (rc == 0 && failure)
        return ls_fail(err, -failure, "cannot write the export: %s", strerror(failure));
    return rc == 0 && !has_data ? LS_EXPORT_EMPTY : rc;
}

int ls_export_save(const struct ls_format *format, struct ls_store *store,
                   const struct ls_selector *selector, const char *path, struct ls_error *err) {
    struct ls_scope scope;
    int rc = open_scope(format, store, selector, &scope, err);
    if (rc < 0)
        return rc;
    rc = format->save(&scope, path, err);
    int failure = ls_scope_close(&scope, err);
    return failure < 0 ? failure : rc;
}
