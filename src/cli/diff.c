#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/reader.h"
#include "render/json/report.h"
#include "render/text/diff.h"

struct side {
    char db[PATH_MAX];
    struct ls_selector selector;
    struct ls_store *store;
};

static int parse_window(const char *text, const char *dots, struct ls_selector *selector,
                        struct ls_error *err) {
    char since[128];
    snprintf(since, sizeof(since), "%.*s", (int)(dots - text), text);
    int rc = *since ? ls_selector_set(selector, "since", since, err) : 0;
    return rc == 0 && dots[2] ? ls_selector_set(selector, "until", dots + 2, err) : rc;
}

static int parse_part(const char *text, struct ls_selector *selector, struct ls_error *err) {
    const char *dots = strstr(text, "..");
    return dots ? parse_window(text, dots, selector, err)
                : ls_selector_set(selector, "run", text, err);
}

/* RUN, SINCE..UNTIL, FILE, or FILE@ and one of the first two. */
static int parse_side(const char *text, struct side *side, struct ls_error *err) {
    if (ls_selector_set(&side->selector, "run", text, NULL) == 0)
        return 0;
    bool whole_file = access(text, F_OK) == 0;
    const char *at = whole_file ? NULL : strrchr(text, '@');
    if (!whole_file && !at && strstr(text, "..") && !strchr(text, '/'))
        return parse_part(text, &side->selector, err);
    if (!whole_file && !at)
        return ls_fail(err, -EINVAL,
                       "'%s' is not a run's number, a window such as 2h..1h, or a file that exists",
                       text);
    snprintf(side->db, sizeof(side->db), "%.*s", at ? (int)(at - text) : PATH_MAX - 1, text);
    return at ? parse_part(at + 1, &side->selector, err) : 0;
}

static int open_side(const struct ls_args *args, const char *text, struct side *side,
                     struct ls_error *err) {
    side->selector = args->selector;
    snprintf(side->db, sizeof(side->db), "%s", args->db);
    int rc = text ? parse_side(text, side, err) : 0;
    return rc < 0 ? rc : ls_store_open(side->db, LS_STORE_READ, &side->store, err);
}

static int run_diff(const struct ls_args *args) {
    struct side a = {0}, b = {0};
    struct ls_error err;
    struct ls_diff diff;
    int rc = open_side(args, args->operand_count > 0 ? args->operands[0] : "previous", &a, &err);
    if (rc == 0)
        rc = open_side(args, args->operand_count > 1 ? args->operands[1] : NULL, &b, &err);
    if (rc == 0)
        rc = ls_diff_read(a.store, &a.selector, b.store, &b.selector, &diff, &err);
    ls_store_close(a.store);
    ls_store_close(b.store);
    if (rc < 0)
        return ls_command_fail(rc, &err);
    struct ls_terminal out = ls_terminal_of(stdout);
    int status = 0;
    if (args->json)
        status = ls_print_json(ls_json_diff(&diff));
    else
        ls_text_diff(&out, &diff);
    ls_diff_free(&diff);
    return status;
}

const struct ls_command ls_cmd_diff = {
    .name = "diff",
    .summary = "Compare two runs or windows",
    .operands = "[A [B]]",
    .description =
        "Each of A and B is a run's number, a window SINCE..UNTIL, a database FILE for "
        "its latest run, or FILE@RUN or FILE@SINCE..UNTIL. B defaults to the latest run, "
        "and A to the one before. The options apply to both.\n"
        "Findings are matched by kind, function and file name. A figure counts as "
        "changed when it moves by more than 20%.",
    .example = "loopscope diff 3 4\n"
               "loopscope diff main.db branch.db\n"
               "loopscope diff 2h..1h 1h..now --service api",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    .most_operands = 2,
    .run = run_diff,
};
