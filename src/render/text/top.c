#include "render/text/top.h"

#include <curses.h>
#include <stdarg.h>

#include "core/clock.h"
#include "render/text/cause.h"
#include "render/text/parts.h"

/* A collector passes every second, so after this long it has stopped. */
#define SILENT_NS (5 * LS_SECOND)

enum { FIGURES_WIDTH = 44, ALARM_PAIR = 1, FIRST_PHASE_PAIR };

/* Each has a letter, so that the bar can be read without colour. */
static const struct {
    char letter;
    short colour;
} phases[LS_PHASE_MERGED + 1] = {
    [LS_PHASE_TIMERS] = {'t', COLOR_YELLOW}, [LS_PHASE_PENDING] = {'n', COLOR_BLUE},
    [LS_PHASE_IDLE] = {'i', COLOR_BLUE},     [LS_PHASE_PREPARE] = {'r', COLOR_BLUE},
    [LS_PHASE_POLL] = {'p', COLOR_CYAN},     [LS_PHASE_CHECK] = {'c', COLOR_MAGENTA},
    [LS_PHASE_CLOSE] = {'x', COLOR_BLUE},    [LS_PHASE_OUTSIDE] = {'o', COLOR_WHITE},
    [LS_PHASE_STARTUP] = {'s', COLOR_GREEN}, [LS_PHASE_MERGED] = {'m', COLOR_WHITE},
};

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

static void draw_bar(const struct ls_usage *usage) {
    int start = getcurx(stdscr), width = COLS - 1 - start;
    uint64_t wall_ns = ls_usage_wall_ns(usage), reached_ns = 0;
    for (unsigned i = 0; wall_ns && i < LS_COUNTOF(phases); i++) {
        reached_ns += ls_usage_phase_ns(usage, i);
        int end = start + (int)lround((double)reached_ns / (double)wall_ns * width);
        for (int x = getcurx(stdscr); x < end; x++)
            put(COLOR_PAIR(FIRST_PHASE_PAIR + i) | A_REVERSE, "%c", phases[i].letter);
    }
    for (int x = getcurx(stdscr); x < COLS - 1; x++)
        put(A_DIM, ".");
}

static void draw_stall(const struct ls_cause *cause, attr_t attributes) {
    put(attributes, "%s  %s  %s  %s", ls_text_length(cause).text, ls_kinds[cause->class.kind].name,
        ls_cause_phase(cause), ls_text_brief_culprit(cause).text);
}

/* Returns the next free line. */
static int draw_loop(int y, int bottom, const struct ls_listed_loop *listed) {
    const struct ls_loop_view *view = listed->view;
    const struct ls_loop_row *loop = view->loop;
    attr_t alarm = COLOR_PAIR(ALARM_PAIR) | A_BOLD;
    attr_t attributes = listed->stall ? alarm : loop->end_ns ? A_DIM : A_NORMAL;
    move(y++, 0);
    put(attributes, "%5s  %s", ls_show_id(loop->id).text,
        ls_clip(loop->service, (unsigned)service_width(), LS_KEEP_START).text);
    pad_to(attributes, 7 + service_width());
    put(attributes, " %7u%c %4s %9s %9s  ", loop->pid, loop->thread == LS_THREAD_MAIN ? ' ' : 'w',
        ls_show_share(ls_usage_busy_share(&view->usage)).text, ls_show_ns(view->lag.p99_ns).text,
        ls_show_ns(view->lag.max_ns).text);
    draw_bar(&view->usage);
    if (listed->stall && y < bottom) {
        move(y++, 0);
        put(alarm, "    !  now: ");
        draw_stall(&listed->stall->lead, alarm);
    }
    return y;
}

static void draw_heading(const struct ls_top *top) {
    const struct ls_scope *scope = &top->listing.scope;
    size_t loops = ls_scope_loop_count(scope);
    uint64_t silent_ns = ls_minus(ls_wall_ns(), ls_run_last_ns(&scope->run));
    move(0, 0);
    put(A_BOLD, "%s", ls_clip(scope->run.command, 30, LS_KEEP_START).text);
    put(A_NORMAL, "   %s loop%s   over %s", ls_format_count(loops).text, ls_plural(loops),
        ls_text_window(scope).text);
    if (top->paused)
        put(A_BOLD, "   paused");
    else if (scope->run.end_ns || silent_ns > SILENT_NS)
        put(COLOR_PAIR(ALARM_PAIR), "   %s %s ago", scope->run.end_ns ? "ended" : "last collected",
            ls_format_ns((double)silent_ns).text);
    move(1, 0);
    put(COLOR_PAIR(ALARM_PAIR), "%s", top->error.message);
    move(2, 0);
    put(A_REVERSE, "%5s  %-*s %7s  %4s %9s %9s  phases", "loop", service_width(), "service", "pid",
        "busy", "lag p99", "lag max");
    pad_to(A_REVERSE, COLS);
}

static void draw_footer(int y, const struct ls_stall_page *latest) {
    if (y < LINES - 1) {
        move(y + 1, 0);
        put(A_BOLD, "Latest stalls");
    }
    for (int i = 0; i < (int)latest->count && y + 2 + i < LINES - 1; i++) {
        const struct ls_cause *cause = &latest->stalls[i].lead;
        move(y + 2 + i, 0);
        put(A_DIM, "%5s  %s  ", ls_show_id(cause->stall).text, ls_show_clock(cause->start_ns).text);
        draw_stall(cause, A_NORMAL);
    }
    move(LINES - 1, 0);
    put(A_DIM, "q quit  space pause  ");
    for (unsigned i = 0; i < LS_COUNTOF(phases); i++) {
        bool usual = phases[i].colour != COLOR_BLUE && phases[i].colour != COLOR_WHITE;
        if (!usual && COLS < 120)
            continue;
        put(COLOR_PAIR(FIRST_PHASE_PAIR + i) | A_REVERSE, "%c", phases[i].letter);
        put(A_DIM, " %s ", ls_usage_phase_name(i));
    }
    put(A_DIM, ". wait");
}

void ls_top_draw(const struct ls_top *top) {
    const struct ls_listing *listing = &top->listing;
    size_t recent = LINES >= 16 ? top->latest.count : 0;
    int y = 3, bottom = LINES - 1 - (recent ? (int)recent + 2 : 0);
    erase();
    draw_heading(top);
    for (size_t i = top->first; i < listing->loop_count && y < bottom; i++)
        y = draw_loop(y, bottom, &listing->loops[i]);
    if (listing->loop_count == 0 && move(y, 0) == OK)
        put(A_NORMAL, "No loop is running. `loopscope report` shows what was recorded.");
    draw_footer(bottom, &top->latest);
    refresh();
}

void ls_top_set_colours(void) {
    if (!ls_terminal_of(stdout).colour || start_color() != OK)
        return;
    use_default_colors();
    init_pair(ALARM_PAIR, COLOR_RED, -1);
    for (size_t i = 0; i < LS_COUNTOF(phases); i++)
        init_pair((short)(FIRST_PHASE_PAIR + i), phases[i].colour, -1);
}
