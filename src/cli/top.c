#include <curses.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "render/text/cause.h"
#include "store/store.h"

enum { INTERVAL };

static const struct ls_option options[] = {
    [INTERVAL] = {"interval", "The time between updates", LS_OPTION_DURATION, .value_name = "D",
                  .fallback = "1s", .least = 100 * LS_MS, .most = 3600 * LS_SECOND, .letter = 'n'},
};

/* Longer than the 10 s for which a daemon lets a sleeping loop go without a row. */
#define WINDOW_NS (15 * LS_SECOND)

enum { FIGURES_WIDTH = 44, RECENT_STALLS = 5, ALARM_PAIR = 1, FIRST_PHASE_PAIR };

/* Each has a letter, so that the bar can be read without colour. */
static const struct {
    const char *name;
    char letter;
    short colour;
} phases[] = {
    {"timers", 't', COLOR_YELLOW}, {"pending", 'n', COLOR_BLUE},  {"idle", 'i', COLOR_BLUE},
    {"prepare", 'r', COLOR_BLUE},  {"poll", 'p', COLOR_CYAN},     {"check", 'c', COLOR_MAGENTA},
    {"close", 'x', COLOR_BLUE},    {"outside", 'o', COLOR_WHITE}, {"startup", 's', COLOR_GREEN},
    {"merged", 'm', COLOR_WHITE},
};

struct screen {
    const struct ls_args *args;
    json_t *document;
    struct ls_error error; /* Of the last update, or empty. */
    size_t first;          /* The loop at the top. */
    bool paused;
};

/* The loops' document, with the newest stalls of the whole default window added. */
static int query_top(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                     struct ls_error *err) {
    struct ls_selector recent = *selector, newest = *selector;
    if (recent.since.anchor == LS_ANCHOR_NONE && recent.until.anchor == LS_ANCHOR_NONE)
        recent.since = (struct ls_instant){LS_ANCHOR_NOW, WINDOW_NS};
    newest.order = LS_ORDER_NEWEST;
    newest.limit = RECENT_STALLS;
    json_t *page;
    int rc = ls_query_stalls(store, &newest, &page, err);
    if (rc < 0)
        return rc;
    rc = ls_query_loops(store, &recent, out, err);
    if (rc == 0)
        json_object_set(*out, "stalls", json_object_get(page, "stalls"));
    json_decref(page);
    return rc;
}

/* Opens the database each time, so that a recording can end as one file while this watches. */
static int update(struct screen *screen) {
    struct ls_selector selector = screen->args->selector;
    selector.limit = screen->first + (size_t)LS_MAX(LINES, 24);
    json_t *document;
    int rc = ls_read_document(screen->args, &selector, query_top, &document, &screen->error);
    if (rc < 0)
        return rc;
    json_decref(screen->document);
    screen->document = document;
    screen->error.message[0] = '\0';
    return 0;
}

/* Writes at the cursor, harmlessly, as much as the line has room for. */
LS_PRINTF(2, 3) static void put(attr_t attributes, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    attrset(attributes);
    addstr(ls_clip(text, (unsigned)LS_MAX(COLS - 1 - getcurx(stdscr), 0), LS_KEEP_START).text);
}

static void pad_to(attr_t attributes, int column) {
    put(attributes, "%*s", LS_MAX(LS_MIN(column, COLS - 1) - getcurx(stdscr), 0), "");
}

static int service_width(void) {
    return LS_MAX(10, LS_MIN((COLS - FIGURES_WIDTH) / 2, 40));
}

static void draw_bar(const json_t *loop) {
    int start = getcurx(stdscr), width = COLS - 1 - start;
    double share = 0;
    for (size_t i = 0; i < LS_COUNTOF(phases); i++) {
        double ms = ls_get_number(ls_get(ls_get(loop, "phases"), phases[i].name), "total_ms");
        share += ms > 0 ? ms / ls_get_number(loop, "wall_ms") : 0;
        for (int end = start + (int)lround(LS_MIN(share, 1) * width), x = getcurx(stdscr); x < end;
             x++)
            put(COLOR_PAIR(FIRST_PHASE_PAIR + i) | A_REVERSE, "%c", phases[i].letter);
    }
    for (int x = getcurx(stdscr); x < COLS - 1; x++)
        put(A_DIM, ".");
}

static void draw_stall(const json_t *stall, attr_t attributes) {
    put(attributes, "%s%s  %s  %s  %s", ls_get_flag(stall, "ended") ? "" : ">",
        ls_show_ms(stall, "duration_ms").text, ls_get_text(stall, "kind"),
        ls_get_text(stall, "phase"), ls_view_brief_culprit(ls_get(stall, "culprit")).text);
}

/* Returns the next free line. */
static int draw_loop(int y, int bottom, const json_t *loop) {
    const json_t *lag = ls_get(loop, "lag"), *stall = ls_get(loop, "stall");
    attr_t alarm = COLOR_PAIR(ALARM_PAIR) | A_BOLD;
    attr_t attributes = stall ? alarm : ls_get(loop, "end_ms") ? A_DIM : A_NORMAL;
    move(y++, 0);
    put(attributes, "%5s  %s", ls_show_id(loop, "id").text,
        ls_clip(ls_get_text(loop, "service"), (unsigned)service_width(), LS_KEEP_START).text);
    pad_to(attributes, 7 + service_width());
    put(attributes, " %7s%c %4s %9s %9s  ", ls_show_id(loop, "pid").text,
        ls_says(loop, "thread", "worker") ? 'w' : ' ', ls_show_share(loop, "busy_share").text,
        ls_show_ms(lag, "p99_ms").text, ls_show_ms(lag, "max_ms").text);
    draw_bar(loop);
    if (stall && y < bottom) {
        move(y++, 0);
        put(alarm, "    !  now: ");
        draw_stall(stall, alarm);
    }
    return y;
}

static void draw_heading(const struct screen *screen) {
    const json_t *document = screen->document, *run = ls_get(document, "run");
    const json_t *window = ls_get(document, "window");
    uint64_t loops = ls_get_count(document, "total");
    double silent_ms = (double)ls_wall_ns() / (double)LS_MS - ls_get_number(run, "seen_ms");
    move(0, 0);
    put(A_BOLD, "%s", ls_clip(ls_get_text(run, "command"), 30, LS_KEEP_START).text);
    put(A_NORMAL, "   %s loop%s   over %s", ls_format_count(loops).text, ls_plural(loops),
        ls_format_ms(ls_get_number(window, "until_ms") - ls_get_number(window, "since_ms")).text);
    if (screen->paused)
        put(A_BOLD, "   paused");
    else if (ls_get(run, "end_ms") || silent_ms > 5000)
        put(COLOR_PAIR(ALARM_PAIR), "   %s %s ago",
            ls_get(run, "end_ms") ? "ended" : "last collected", ls_format_ms(silent_ms).text);
    move(1, 0);
    put(COLOR_PAIR(ALARM_PAIR), "%s", screen->error.message);
    move(2, 0);
    put(A_REVERSE, "%5s  %-*s %7s  %4s %9s %9s  phases", "loop", service_width(), "service", "pid",
        "busy", "lag p99", "lag max");
    pad_to(A_REVERSE, COLS);
}

static void draw_footer(int y, const json_t *stalls) {
    if (y < LINES - 1) {
        move(y + 1, 0);
        put(A_BOLD, "Latest stalls");
    }
    LS_EACH(stall, stalls) {
        if (y + 2 + (int)stall_index >= LINES - 1)
            continue;
        move(y + 2 + (int)stall_index, 0);
        put(A_DIM, "%5s  %s  ", ls_show_id(stall, "id").text,
            ls_show_clock(stall, "start_ms").text);
        draw_stall(stall, A_NORMAL);
    }
    move(LINES - 1, 0);
    put(A_DIM, "q quit  space pause  ");
    for (size_t i = 0; i < LS_COUNTOF(phases); i++) {
        bool usual = phases[i].colour != COLOR_BLUE && phases[i].colour != COLOR_WHITE;
        if (!usual && COLS < 120)
            continue;
        put(COLOR_PAIR(FIRST_PHASE_PAIR + i) | A_REVERSE, "%c", phases[i].letter);
        put(A_DIM, " %s ", phases[i].name);
    }
    put(A_DIM, ". wait");
}

static void draw(const struct screen *screen) {
    const json_t *loops = ls_get(screen->document, "loops");
    const json_t *stalls = ls_get(screen->document, "stalls");
    size_t recent = LINES >= 16 ? json_array_size(stalls) : 0;
    int y = 3, bottom = LINES - 1 - (recent ? (int)recent + 2 : 0);
    erase();
    draw_heading(screen);
    for (size_t i = screen->first; i < json_array_size(loops) && y < bottom; i++)
        y = draw_loop(y, bottom, json_array_get(loops, i));
    if (json_array_size(loops) == 0 && move(y, 0) == OK)
        put(A_NORMAL, "No loop is running. `loopscope report` shows what was recorded.");
    draw_footer(bottom, stalls);
    refresh();
}

static void start_screen(void) {
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    if (!ls_terminal_of(stdout).colour || start_color() != OK)
        return;
    use_default_colors();
    init_pair(ALARM_PAIR, COLOR_RED, -1);
    for (size_t i = 0; i < LS_COUNTOF(phases); i++)
        init_pair((short)(FIRST_PHASE_PAIR + i), phases[i].colour, -1);
}

static void handle_key(struct screen *screen, int key) {
    size_t last = ls_minus(ls_get_count(screen->document, "total"), 1), page = (size_t)LINES / 2;
    if (key == ' ')
        screen->paused = !screen->paused;
    if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        screen->first += key == KEY_NPAGE ? page : 1;
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        screen->first = ls_minus(screen->first, key == KEY_PPAGE ? page : 1);
    screen->first = LS_MIN(screen->first, last);
}

static void watch(struct screen *screen) {
    uint64_t interval_ns = screen->args->values[INTERVAL].number;
    uint64_t due_ns = ls_monotonic_ns() + interval_ns;
    /* Once the terminal is gone, getch fails at once for ever. */
    for (int key = ERR; key != 'q' && key != 'Q' && isatty(STDIN_FILENO); key = getch()) {
        if (ls_monotonic_ns() >= due_ns) {
            if (!screen->paused)
                update(screen);
            due_ns = ls_monotonic_ns() + interval_ns;
        }
        handle_key(screen, key);
        draw(screen);
        timeout((int)(ls_minus(due_ns, ls_monotonic_ns()) / LS_MS) + 1);
    }
}

static int run_top(const struct ls_args *args) {
    struct screen screen = {.args = args};
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return ls_usage_error(
            args, "top needs a terminal; `loopscope list --since 15s` prints the same once");
    int rc = update(&screen);
    if (rc < 0)
        return ls_command_fail(rc, &screen.error);
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (terminal) {
        start_screen();
        watch(&screen);
        endwin();
        delscreen(terminal);
    } else {
        ls_complain("this terminal is not known; try TERM=xterm");
    }
    json_decref(screen.document);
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
