#include <curses.h>
#include <unistd.h>

#include "cli/options/command.h"
#include "core/clock.h"
#include "render/text/terminal.h"
#include "render/text/top.h"

enum { INTERVAL };

static const struct ls_option options[] = {
    [INTERVAL] = {"interval", "The time between updates", LS_OPTION_DURATION, .value_name = "D",
                  .fallback = "1s", .least = 100 * LS_MS, .most = 3600 * LS_SECOND, .letter = 'n'},
};

/* Longer than the 10 s for which a daemon lets a sleeping loop go without a row. */
#define WINDOW_NS (15 * LS_SECOND)

enum { RECENT_STALLS = 5 };

static void free_top(struct ls_top *top) {
    ls_scope_free(&top->listing.scope);
    ls_scope_free(&top->latest.scope);
}

/* The loops are those of the last seconds, and the stalls those of the whole default window. A
 * failure leaves `top` as it was, but for its error. */
static int read_top(struct ls_store *store, struct ls_selector recent, struct ls_top *top) {
    struct ls_selector newest = recent;
    newest.order = LS_ORDER_NEWEST;
    newest.limit = RECENT_STALLS;
    if (recent.since.anchor == LS_ANCHOR_NONE && recent.until.anchor == LS_ANCHOR_NONE)
        recent.since = (struct ls_instant){LS_ANCHOR_NOW, WINDOW_NS};
    recent.limit = top->first + (size_t)LS_MAX(LINES, 24);

    struct ls_top fresh = {.first = top->first, .paused = top->paused};
    int rc = ls_stall_page_read(store, &newest, &fresh.latest, &top->error);
    if (rc == 0)
        rc = ls_listing_read(store, &recent, &fresh.listing, &top->error);
    free_top(rc < 0 ? &fresh : top);
    if (rc == 0)
        *top = fresh;
    return rc;
}

/* Opens the database each time, so that a recording can end as one file while this watches. */
static int update(const struct ls_args *args, struct ls_top *top) {
    struct ls_store *store = NULL;
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, &top->error);
    if (rc == 0)
        rc = read_top(store, args->selector, top);
    ls_store_close(store);
    return rc;
}

static void start_screen(void) {
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    ls_top_set_colours();
}

static void handle_key(struct ls_top *top, int key) {
    size_t last = ls_minus(ls_scope_loop_count(&top->listing.scope), 1), page = (size_t)LINES / 2;
    if (key == ' ')
        top->paused = !top->paused;
    if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        top->first += key == KEY_NPAGE ? page : 1;
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        top->first = ls_minus(top->first, key == KEY_PPAGE ? page : 1);
    top->first = LS_MIN(top->first, last);
}

static void watch(const struct ls_args *args, struct ls_top *top) {
    uint64_t interval_ns = args->values[INTERVAL].number;
    uint64_t due_ns = ls_monotonic_ns() + interval_ns;
    /* Once the terminal is gone, getch fails at once for ever. */
    for (int key = ERR; key != 'q' && key != 'Q' && isatty(STDIN_FILENO); key = getch()) {
        if (ls_monotonic_ns() >= due_ns) {
            if (!top->paused)
                update(args, top);
            due_ns = ls_monotonic_ns() + interval_ns;
        }
        handle_key(top, key);
        ls_top_draw(top);
        timeout((int)(ls_minus(due_ns, ls_monotonic_ns()) / LS_MS) + 1);
    }
}

static int run_top(const struct ls_args *args) {
    struct ls_top top = {0};
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return ls_usage_error(
            args, "top needs a terminal; `loopscope list --since 15s` prints the same once");
    int rc = update(args, &top);
    if (rc < 0)
        return ls_command_fail(rc, &top.error);
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (terminal) {
        start_screen();
        watch(args, &top);
        endwin();
        delscreen(terminal);
    } else {
        ls_complain("this terminal is not known; try TERM=xterm");
    }
    free_top(&top);
    return terminal ? 0 : LS_EXIT_FAILURE;
}

const struct ls_command ls_cmd_top = {
    .name = "top",
    .summary = "Watch loops live",
    .description =
        "Shows the last 15 seconds of a daemon, or of a run in progress: each loop's busy "
        "share, lag and phases, the worst first, and the culprit of any stall that is "
        "still going. A w after the pid marks a worker.\n"
        "Keys: q quits, space pauses, and the arrows scroll.",
    .example = "loopscope top --db /var/lib/loopscope/loopscope.db\n"
               "loopscope top --service api --since 5m",
    .takes = LS_TAKES_SELECTOR,
    LS_OPTIONS(options),
    .run = run_top,
};
