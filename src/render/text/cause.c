#include "render/text/cause.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "render/text/table.h"

static const char *shorten(const char *path) {
    for (const char *inner; (inner = strstr(path, "/node_modules/"));)
        path = inner + 1;
    char here[PATH_MAX];
    size_t length = *path == '/' && getcwd(here, sizeof(here)) ? strlen(here) : 0;
    bool below = length > 1 && strncmp(path, here, length) == 0 && path[length] == '/';
    return below ? path + length + 1 : path;
}

static struct ls_phrase place_in(const char *file, const json_t *frame) {
    struct ls_phrase place = {""};
    ls_phrase_add(&place, "%s", *file ? file : basename(ls_get_text(frame, "module")));
    if (*file && ls_get(frame, "line"))
        ls_phrase_add(&place, ":%s", ls_show_id(frame, "line").text);
    /* A line that long is minified, and its number alone says little. */
    if (*file && ls_get_count(frame, "column") > 200)
        ls_phrase_add(&place, ":%s", ls_show_id(frame, "column").text);
    return place;
}

struct ls_phrase ls_view_place(const json_t *frame) {
    /* Where libc or Node was compiled from helps nobody. */
    bool foreign = ls_says(frame, "role", "runtime") && ls_get(frame, "module");
    return place_in(foreign ? "" : shorten(ls_get_text(frame, "file")), frame);
}

struct ls_phrase ls_view_brief_culprit(const json_t *culprit) {
    struct ls_phrase brief = {""};
    if (ls_says(culprit, "function", "(anonymous)") && ls_get(culprit, "caller"))
        ls_phrase_add(&brief, "%s > ", ls_get_text(culprit, "caller"));
    if (culprit)
        ls_phrase_add(&brief, "%s %s", ls_get_text(culprit, "function"),
                      place_in(basename(ls_get_text(culprit, "file")), culprit).text);
    return brief;
}

struct ls_phrase ls_view_headline(const json_t *stall, const char *length_key) {
    struct ls_phrase line = {""};
    const char *wait = ls_says(stall, "kind", "threadpool") ? "a wait of " : "";
    ls_phrase_add(&line, "%s: %s%s%s", ls_get_text(stall, "title"), wait,
                  ls_show_ms(stall, length_key).text, ls_get_flag(stall, "open") ? " so far" : "");
    if (ls_says(stall, "phase", "outside"))
        ls_phrase_add(&line, " outside the loop");
    else if (ls_says(stall, "phase", "startup") && !ls_get_flag(stall, "note"))
        ls_phrase_add(&line, " during start-up");
    else if (ls_get(stall, "phase") && !ls_says(stall, "phase", "startup"))
        ls_phrase_add(&line, " in the %s phase", ls_get_text(stall, "phase"));
    if (!ls_get_flag(stall, "ended") && !ls_get_flag(stall, "open") && !ls_get_flag(stall, "note"))
        ls_phrase_add(&line, ", never finished");
    return line;
}

struct ls_phrase ls_view_process(const json_t *loop) {
    struct ls_phrase process = {""};
    ls_phrase_add(&process, "%s (pid %s%s)", ls_get_text(loop, "service"),
                  ls_show_id(loop, "pid").text,
                  ls_says(loop, "thread", "worker") ? ", worker" : "");
    return process;
}

struct ls_phrase ls_view_subject(const json_t *document) {
    struct ls_phrase subject = {""};
    const json_t *run = ls_get(document, "run");
    if (ls_says(run, "kind", "daemon"))
        ls_phrase_add(&subject, "%s from %s", ls_get_text(run, "host"),
                      ls_show_time(ls_get(document, "window"), "since_ms").text);
    else
        ls_phrase_add(&subject, "%s", ls_get_text(run, "command"));
    return subject;
}

static struct ls_phrase evidence_of(const json_t *stall) {
    struct ls_phrase evidence = {""};
    const json_t *culprit = ls_get(stall, "culprit");
    if (culprit)
        ls_phrase_add(&evidence, "%s of samples", ls_show_share(culprit, "share").text);
    if (!ls_get(stall, "on_cpu"))
        return evidence;
    ls_phrase_add(&evidence, "%s%s", culprit ? ", " : "",
                  ls_get_flag(stall, "on_cpu") ? "on CPU" : "blocked");
    if (ls_get(stall, "syscall"))
        ls_phrase_add(&evidence, " in %s", ls_get_text(stall, "syscall"));
    return evidence;
}

/* A frame in the culprit's own file is shown without the directory. */
static void print_frame(struct ls_terminal *out, const json_t *frame, const json_t *culprit) {
    const char *file = ls_get_text(frame, "file");
    struct ls_phrase place = ls_view_place(frame);
    if (frame != culprit && *file && ls_says(culprit, "file", file))
        place = place_in(basename(file), frame);

    ls_print(out, frame == culprit ? LS_BOLD : LS_DIM, "%s",
             ls_clip(ls_get_text(frame, "function"), 48, LS_KEEP_START).text);
    unsigned room = (unsigned)ls_minus(LS_COLUMNS, out->column + 2);
    if (*place.text)
        ls_print(out, frame == culprit ? LS_ACCENT : LS_DIM, "  %s",
                 ls_clip(place.text, room, LS_KEEP_END).text);
}

/* Returns whether the evidence had room beside it. */
static bool print_culprit(struct ls_terminal *out, const json_t *stall, const char *evidence,
                          unsigned indent) {
    const json_t *culprit = ls_get(stall, "culprit");
    ls_pad(out, indent);
    if (culprit)
        print_frame(out, culprit, culprit);
    else
        ls_print(out, LS_PLAIN, "%s",
                 json_array_size(ls_get(stall, "stack")) ? "(no one function stands out)"
                                                         : "(no stack could be read)");
    bool fits = out->column + 3 + ls_text_width(evidence) <= LS_COLUMNS;
    ls_print(out, LS_DIM, "%s%s\n", fits && *evidence ? "   " : "", fits ? evidence : "");
    if (ls_get(culprit, "source")) {
        ls_print(out, LS_DIM, "%*s%s | ", (int)indent + 2, "", ls_show_id(culprit, "line").text);
        ls_print(
            out, LS_PLAIN, "%s\n",
            ls_clip(ls_get_text(culprit, "source"), LS_COLUMNS - out->column, LS_KEEP_START).text);
    }
    return fits;
}

static bool same_frame(const json_t *a, const json_t *b) {
    return b && ls_says(a, "function", ls_get_text(b, "function")) &&
           ls_says(a, "file", ls_get_text(b, "file")) &&
           ls_get_count(a, "line") == ls_get_count(b, "line");
}

static void print_related(struct ls_terminal *out, const char *label, const json_t *frame,
                          const json_t *culprit, unsigned indent) {
    if (!frame)
        return;
    ls_print(out, LS_DIM, "%*s%s ", (int)indent, "", label);
    print_frame(out, frame, culprit);
    ls_print(out, LS_PLAIN, "\n");
}

/* What the culprit called, where that led, and the application's frame that called it. */
static void print_neighbours(struct ls_terminal *out, const json_t *stall, unsigned indent) {
    const json_t *culprit = ls_get(stall, "culprit"), *stack = ls_get(stall, "stack");
    const json_t *callee = NULL, *native = NULL, *caller = NULL;
    bool inside = true;
    LS_EACH(frame, stack) {
        bool named = ls_get_text(frame, "function")[0] != '(';
        if (same_frame(frame, culprit))
            inside = false;
        else if (inside && named)
            callee = frame;
        else if (!inside && !caller && ls_says(frame, "role", "application") &&
                 !ls_says(frame, "function", ls_get_text(culprit, "function")))
            caller = frame;
        if (inside && named && !native && ls_says(frame, "kind", "native"))
            native = frame;
    }
    /* Between short jobs, what one sample was calling is chance. */
    if (ls_says(stall, "kind", "blocked-callback")) {
        print_related(out, "calling", culprit ? callee : NULL, culprit, indent);
        print_related(out, "inside",
                      (culprit && ls_says(callee, "kind", "native")) || ls_get(stall, "syscall")
                          ? NULL
                          : native,
                      culprit, indent);
    }
    if (!ls_says(caller, "kind", "task") && !ls_says(caller, "kind", "queued-by"))
        print_related(out, "called by", caller, culprit, indent);
    if (!ls_says(ls_get(stall, "task"), "function", ls_get_text(culprit, "function")))
        print_related(out, "in task", ls_get(stall, "task"), culprit, indent);
    print_related(out, "queued by", ls_get(stall, "queued_by"), culprit, indent);
}

static void print_pool_jobs(struct ls_terminal *out, const json_t *jobs, unsigned indent) {
    struct ls_phrase list = {""};
    LS_EACH(job, jobs) {
        if (job_index < 4)
            ls_phrase_add(&list, "%s%s (%s)", job_index ? ", " : "", ls_get_text(job, "name"),
                          ls_show_share(job, "share").text);
    }
    if (*list.text)
        ls_paragraph(out, LS_BOLD, indent, "Filled by %s", list.text);
}

void ls_view_diagnosis(struct ls_terminal *out, const json_t *stall, unsigned indent) {
    bool blames = !ls_says(stall, "kind", "threadpool") && !ls_says(stall, "kind", "suspended") &&
                  (!ls_says(stall, "kind", "saturated") || ls_get(stall, "culprit"));
    if (blames) {
        struct ls_phrase evidence = evidence_of(stall);
        bool said = print_culprit(out, stall, evidence.text, indent);
        print_neighbours(out, stall, indent + 2);
        if (!said && *evidence.text)
            ls_paragraph(out, LS_DIM, indent + 2, "%s", evidence.text);
    }
    print_pool_jobs(out, ls_get(stall, "pool_jobs"), indent);
    ls_paragraph(out, LS_PLAIN, indent, "%s", ls_get_text(stall, "explanation"));
    ls_paragraph(out, LS_PLAIN, indent, "%s", ls_get_text(stall, "advice"));
}

/* A dash for none, so that the figures that matter stand out. */
static struct ls_text part_of(const json_t *phase, const char *key) {
    return ls_get_number(phase, key) == 0 ? (struct ls_text){"-"} : ls_show_ms(phase, key);
}

void ls_view_phases(struct ls_terminal *out, const json_t *phases, bool distributed) {
    struct libscols_table *table =
        LS_TABLE("phase", ">total", ">callbacks", ">nextTick", ">microtasks", ">gc",
                 distributed ? ">p99" : NULL, ">max");
    const char *name;
    json_t *phase;
    json_object_foreach ((json_t *)phases, name, phase) {
        bool ended = ls_get_count(phase, "count") > 0;
        if (ls_get_number(phase, "total_ms") > 0)
            LS_ROW(table, name, part_of(phase, "total_ms").text, part_of(phase, "callback_ms").text,
                   part_of(phase, "tick_ms").text, part_of(phase, "microtask_ms").text,
                   part_of(phase, "gc_ms").text, ended ? ls_show_ms(phase, "p99_ms").text : "-",
                   ended ? ls_show_ms(phase, "max_ms").text : "-");
    }
    ls_table_print(out, table);
}

void ls_view_loops(struct ls_terminal *out, const json_t *loops, size_t most) {
    struct libscols_table *table =
        LS_TABLE(">loop", "~service", ">pid", "thread", ">time", ">busy", ">lag p99", ">lag max");
    LS_EACH(loop, loops) {
        const json_t *lag = ls_get(loop, "lag");
        if (loop_index < most)
            LS_ROW(table, ls_show_id(loop, "id").text, ls_get_text(loop, "service"),
                   ls_show_id(loop, "pid").text, ls_get_text(loop, "thread"),
                   ls_show_ms(loop, "wall_ms").text, ls_show_share(loop, "busy_share").text,
                   ls_show_ms(lag, "p99_ms").text, ls_show_ms(lag, "max_ms").text);
    }
    ls_table_print(out, table);
}
