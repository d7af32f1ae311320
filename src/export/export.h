/* Writes a selection in the formats of other tools; docs/exports.md describes them. An export reads
 * one snapshot of the store, on the store's thread, and keeps no state. */
#ifndef LS_EXPORT_H
#define LS_EXPORT_H

#include <stdio.h>

#include "query/selector.h"

struct ls_scope;
struct ls_store;

/* A format is one file that defines one of these, and one row of the table in export.c. */
struct ls_format {
    const char *name;
    const char *suffix; /* With its dot. */
    const char *content_type;
    bool binary;
    bool by_phase, by_route, by_metric, by_step; /* The selectors it uses; it refuses the rest. */
    const char *when_empty; /* Why a selection may give this format nothing to say. */

    /* It has one of these. The first returns whether there was anything to write. */
    bool (*write)(struct ls_scope *scope, const struct ls_selector *selector, FILE *out);
    int (*save)(struct ls_scope *scope, const char *path, struct ls_error *err);
};

/* By name, in any letter case; or by the suffix of a file's name. NULL if there is none. */
const struct ls_format *ls_format_find(const char *name);
const struct ls_format *ls_format_of_file(const char *path);

/* Success, but the output is a valid file with no data in it. */
enum { LS_EXPORT_EMPTY = 1 };

/* Streams a format that has `write` to `out`, and flushes it. Returns 0, LS_EXPORT_EMPTY, a failure
 * as in query/scope.h, or that of the stream. A bad selector fails before anything is written.
 *
 * The store's transaction lasts until `out` has taken everything, so a server should not let a slow
 * client hold it: it can write to a temporary file and send that. */
int ls_export_write(const struct ls_format *format, struct ls_store *store,
                    const struct ls_selector *selector, FILE *out, struct ls_error *err);

/* The same for a format that has `save`, into the empty file at `path`. */
int ls_export_save(const struct ls_format *format, struct ls_store *store,
                   const struct ls_selector *selector, const char *path, struct ls_error *err);

#endif
