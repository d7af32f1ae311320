#include <errno.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

#include "cli/options/command.h"
#include "export/destination.h"
#include "export/export.h"
#include "render/text/terminal.h"
#include "store/store.h"

#define FORMATS "trace, otlp, pprof, folded, hgrm, csv or sqlite"

enum { FORMAT, OUTPUT };

static const struct ls_option options[] = {
    [FORMAT] = {"format", FORMATS, LS_OPTION_TEXT, .value_name = "NAME", .letter = 'f'},
    [OUTPUT] = {"output", "Write to this file, not to stdout", LS_OPTION_TEXT, .value_name = "FILE",
                .letter = 'o'},
    {"stall", "Only this stall", LS_OPTION_SELECTOR, .value_name = "ID"},
    {"phase", "For pprof and folded: only this phase", LS_OPTION_SELECTOR, .value_name = "PHASE"},
    {"route", "For trace, otlp, pprof and folded: only this route", LS_OPTION_SELECTOR,
     .value_name = "ROUTE"},
    {"metric", "For hgrm: the metric, instead of lag", LS_OPTION_SELECTOR, .value_name = "METRIC"},
    {"step", "For csv and trace: time in a row, instead of 1s", LS_OPTION_SELECTOR,
     .value_name = "D"},
};

static int to_stream(const struct ls_format *format, struct ls_store *store,
                     const struct ls_selector *selector, FILE *stream, struct ls_error *err) {
    static char buffer[64 * 1024];
    if (format->save)
        return ls_fail(err, -EINVAL, "%s needs a regular file: add -o FILE%s", format->name,
                       format->suffix);
    if (format->binary && isatty(fileno(stream)))
        return ls_fail(err, -EINVAL, "%s is binary: add -o FILE%s, or redirect it", format->name,
                       format->suffix);
    setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return ls_export_write(format, store, selector, stream, err);
}

static int to_file(const struct ls_format *format, struct ls_store *store,
                   const struct ls_selector *selector, const char *path, struct ls_error *err) {
    struct ls_destination destination;
    int rc = ls_destination_open(&destination, path, format->save, err);
    if (rc < 0)
        return rc;
    if (format->save && destination.draft)
        rc = ls_export_save(format, store, selector, destination.draft, err);
    else
        rc = to_stream(format, store, selector, destination.stream, err);
    if (rc < 0) {
        ls_destination_discard(&destination);
        return rc;
    }
    int failure = ls_destination_commit(&destination, err);
    return failure < 0 ? failure : rc;
}

static int run(const struct ls_args *args) {
    const char *name = args->values[FORMAT].text, *path = args->values[OUTPUT].text;
    const struct ls_format *format = name   ? ls_format_find(name)
                                     : path ? ls_format_of_file(path)
                                            : NULL;
    const char *suffix = path ? strrchr(path, '.') : NULL;
    if (!format &&
        (name ? strcasecmp(name, "html") == 0 : suffix && strcasecmp(suffix, ".html") == 0))
        return ls_usage_error(args, "`loopscope report --html FILE` writes the HTML report");
    if (!format && name)
        return ls_usage_error(args, "unknown format '%s'; it is " FORMATS, name);
    if (!format)
        return ls_usage_error(args, "--format is missing; it is " FORMATS);

    struct ls_store *store = NULL;
    struct ls_error err;
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, &err);
    if (rc == 0 && path && strcmp(path, "-") != 0)
        rc = to_file(format, store, &args->selector, path, &err);
    else if (rc == 0)
        rc = to_stream(format, store, &args->selector, stdout, &err);
    ls_store_close(store);

    if (rc == LS_EXPORT_EMPTY && *args->selector.route)
        ls_complain("the export is empty: nothing in it is known to have run for %s",
                    args->selector.route);
    else if (rc == LS_EXPORT_EMPTY)
        ls_complain("the export is empty: %s", format->when_empty);
    return rc < 0 ? ls_command_fail(rc, &err) : 0;
}

const struct ls_command ls_cmd_export = {
    .name = "export",
    .summary = "Write a recording in another tool's format",
    .description =
        "trace is a timeline for Perfetto, Chrome's DevTools and speedscope. otlp has the stalls "
        "as OpenTelemetry spans, each in the trace of its request. pprof and folded are stack "
        "samples, for flame graphs. hgrm is one metric's percentiles, for HdrHistogram's "
        "plotters. csv has a row for each loop and second. sqlite is a database with only the "
        "selection.\n"
        "Without --format, the suffix of FILE decides. FILE appears whole or not at all.",
    .example = "loopscope export --format trace -o trace.json\n"
               "loopscope export --format folded --phase poll > poll.folded\n"
               "loopscope export --route 'GET /orders/:id' -o stalls.otlp.json\n"
               "loopscope export --format sqlite --service api --since 1h -o incident.db",
    .takes = LS_TAKES_SELECTOR,
    LS_OPTIONS(options),
    .main_option = "format",
    .run = run,
};
