#include "analysis/findings/deaths.h"

#include <signal.h>
#include <stdio.h>

#include "analysis/phrase.h"
#include "core/utf8.h"

enum { MOST_SIGNALS_NAMED = 2, NAME_BYTES = 41 };

/* Worst first. SIGKILL is how a process that runs out of memory ends. */
enum gravity { FAULT, KILL, REQUEST };

static enum gravity gravity_of(int signal) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL,  SIGFPE, SIGABRT,
                                 SIGTRAP, SIGSYS, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < LS_COUNTOF(faults); i++) {
        if (signal == faults[i])
            return FAULT;
    }
    return signal == SIGKILL ? KILL : REQUEST;
}

struct ls_text ls_signal_name(int signal) {
    struct ls_text name;
    const char *known = sigabbrev_np(signal);
    if (known)
        snprintf(name.text, sizeof(name.text), "SIG%s", known);
    else
        snprintf(name.text, sizeof(name.text), "signal %d", signal);
    return name;
}

/* What --duration sends, and what a program passes on to its children then, is as the user asked.
 * A crash on the way out is not. */
static bool is_news(int signal, bool timed_out) {
    return signal > 0 && (!timed_out || gravity_of(signal) == FAULT);
}

static int by_gravity(const struct ls_casualty *a, const struct ls_casualty *b) {
    int order = LS_COMPARE(gravity_of(a->signal), gravity_of(b->signal));
    return order ? order : LS_COMPARE(a->signal, b->signal);
}

static int by_process(const void *left, const void *right) {
    const struct ls_casualty *a = left, *b = right;
    int order = by_gravity(a, b);
    order = order ? order : LS_COMPARE(a->loop->pid, b->loop->pid);
    return order ? order : LS_COMPARE(a->loop->id, b->loop->id);
}

/* The command has a signal to itself, so only loops tie. */
static int by_gravity_and_time(const void *left, const void *right) {
    const struct ls_casualty *a = left, *b = right;
    int order = by_gravity(a, b);
    if (order || !a->loop || !b->loop)
        return order;
    order = LS_COMPARE(a->loop->end_ns, b->loop->end_ns);
    return order ? order : LS_COMPARE(a->loop->id, b->loop->id);
}

/* A container that restarts has the same pids again. Node has one loop on its main thread, whereas
 * a C program may have several at once. */
static bool is_same_process(const struct ls_casualty *first, const struct ls_casualty *later) {
    const struct ls_loop_row *a = first->loop, *b = later->loop;
    bool another_main = b->thread == LS_THREAD_MAIN && a->thread == LS_THREAD_MAIN &&
                        (b->source == LS_SOURCE_NODE || b->start_ns > a->end_ns);
    return first->signal == later->signal && a->pid == b->pid && !another_main;
}

/* Gives one death for each process, and returns how many. */
static size_t list_loops(const struct ls_scope *scope, struct ls_casualty *deaths) {
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < ls_scope_loop_count(scope); i++) {
        const struct ls_loop_row *loop = &ls_scope_loops(scope)[i];
        if (is_news(loop->exit_signal, loop->timed_out) && loop->end_ns < scope->filter.until_ns)
            deaths[count++] = (struct ls_casualty){loop, loop->service, loop->exit_signal};
    }
    qsort(deaths, count, sizeof(*deaths), by_process);
    for (size_t i = 0; i < count; i++) {
        if (!kept || !is_same_process(&deaths[kept - 1], &deaths[i]))
            deaths[kept++] = deaths[i];
    }
    return kept;
}

/* When a loop died of the command's signal, it is the command, or a child whose signal a wrapper
 * such as npm raised again, or they were sent it together. The loop's name says the most. */
static bool command_needs_naming(const struct ls_scope *scope, const struct ls_casualty *deaths,
                                 size_t count) {
    const struct ls_run_row *run = &scope->run;
    const struct ls_filter *filter = &scope->filter;
    uint64_t end_ns = ls_run_last_ns(run);
    for (size_t i = 0; i < count; i++) {
        if (deaths[i].signal == run->exit_signal)
            return false;
    }
    return is_news(run->exit_signal, run->timed_out) && !filter->loop && !filter->service &&
           end_ns >= filter->since_ns && end_ns < filter->until_ns;
}

/* One sentence, on `count` deaths of one signal. */
static void describe_signal(struct ls_phrase *text, const struct ls_casualty *first, size_t count) {
    const char *name = first->name;
    char brief[NAME_BYTES];
    bool cut = ls_utf8_repair(brief, sizeof(brief), name, strlen(name)) < strlen(name);
    ls_phrase_add(text, "%s%s%s", *text->text ? " " : "", brief, cut ? "…" : "");
    if (first->loop)
        ls_phrase_add(text, " (pid %u)", first->loop->pid);
    if (count > 1)
        ls_phrase_add(text, " and %s other%s", ls_format_count(count - 1).text,
                      ls_plural(count - 1));
    ls_phrase_add(text, " died of %s.", ls_signal_name(first->signal).text);
}

static struct ls_phrase describe(const struct ls_casualty *deaths, size_t count) {
    struct ls_phrase text = {""};
    size_t told = 0;
    for (unsigned signals = 0; signals < MOST_SIGNALS_NAMED && told < count; signals++) {
        size_t first = told;
        while (told < count && deaths[told].signal == deaths[first].signal)
            told++;
        describe_signal(&text, &deaths[first], told - first);
    }
    if (told < count) {
        int signal = deaths[told].signal;
        ls_phrase_add(&text, " %s more died of %s.", ls_format_count(count - told).text,
                      signal == deaths[count - 1].signal ? ls_signal_name(signal).text
                                                         : "other signals");
    }
    return text;
}

struct ls_casualties ls_find_casualties(struct ls_scope *scope) {
    struct ls_casualty *deaths =
        ls_scope_alloc(scope, (ls_scope_loop_count(scope) + 1) * sizeof(*deaths));
    if (!deaths)
        return (struct ls_casualties){0};
    size_t count = list_loops(scope, deaths);
    if (command_needs_naming(scope, deaths, count))
        deaths[count++] = (struct ls_casualty){NULL, scope->run.command, scope->run.exit_signal};
    if (!count)
        return (struct ls_casualties){0};
    qsort(deaths, count, sizeof(*deaths), by_gravity_and_time);
    return (struct ls_casualties){count, deaths, gravity_of(deaths[0].signal) != REQUEST,
                                  ls_scope_copy(scope, describe(deaths, count).text)};
}
