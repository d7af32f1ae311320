#include <string.h>

#include "cli/reader.h"
#include "export/destination.h"
#include "export/html.h"
#include "render/json/report.h"
#include "render/text/report.h"

enum { ALL, HTML };

static const struct ls_option options[] = {
    [ALL] = {"all", "List every finding and note", .type = LS_OPTION_FLAG},
    [HTML] = {"html", "Write the dashboard as one file that works offline; - for stdout",
              LS_OPTION_TEXT, .value_name = "FILE"},
    {"route", "Only the findings of this route, such as 'GET /orders/:id'", LS_OPTION_SELECTOR,
     .value_name = "ROUTE"},
};

static int write_html(struct ls_store *store, const struct ls_selector *selector, const char *path,
                      struct ls_error *err) {
    if (strcmp(path, "-") == 0)
        return ls_html_report(store, selector, stdout, err);
    struct ls_destination destination;
    int rc = ls_destination_open(&destination, path, true, err);
    if (rc < 0)
        return rc;
    rc = ls_html_report(store, selector, destination.stream, err);
    if (rc == 0)
        return ls_destination_commit(&destination, err);
    ls_destination_discard(&destination);
    return rc;
}

static int show(const struct ls_args *args, const struct ls_selector *selector) {
    struct ls_report report;
    struct ls_error err;
    int rc = LS_WITH_STORE(args, &err, ls_report_read(store, selector, &report, &err));
    if (rc < 0)
        return ls_command_fail(rc, &err);
    struct ls_terminal out = ls_terminal_of(stdout);
    int status = 0;
    if (args->json)
        status = ls_print_json(ls_json_report(&report));
    else
        ls_text_report(&out, &report, args->db);
    ls_scope_free(&report.scope);
    return status;
}

static int run_report(const struct ls_args *args) {
    const char *html = args->values[HTML].text;
    if (html && args->json)
        return ls_usage_error(args, "--html and --json cannot be combined");
    if (html && args->values[ALL].given)
        return ls_usage_error(args, "--html and --all cannot be combined");
    struct ls_selector selector = args->selector;
    selector.limit = args->values[ALL].given ? LS_EVERY_FINDING : selector.limit;
    if (!html)
        return show(args, &selector);
    struct ls_error err;
    int rc = LS_WITH_STORE(args, &err, write_html(store, &args->selector, html, &err));
    return rc < 0 ? ls_command_fail(rc, &err) : 0;
}

const struct ls_command ls_cmd_report = {
    .name = "report",
    .summary = "Show what held the loop, then where its time went",
    .description = "Reads the latest run, or the last 15 minutes of a daemon's data. Stalls are "
                   "grouped by kind and culprit, the worst total first. In the table, - is none "
                   "and ? is not measured.",
    .example = "loopscope report\n"
               "loopscope report --service api --since 1h --json\n"
               "loopscope report --html report.html",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    LS_OPTIONS(options),
    .run = run_report,
};
