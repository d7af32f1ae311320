#include "render/text/cause.h"
#include "render/text/table.h"

static const struct ls_option options[] = {
    {"kind", "List only this kind, such as gc", LS_OPTION_SELECTOR, .value_name = "KIND"},
    {"phase", "List only this phase", LS_OPTION_SELECTOR, .value_name = "PHASE"},
    {"order", "worst, newest or oldest", LS_OPTION_SELECTOR, .value_name = "ORDER",
     .fallback = "worst"},
    {"limit", "List at most this many", LS_OPTION_SELECTOR, .value_name = "N", .fallback = "20"},
    {"offset", "Skip this many first", LS_OPTION_SELECTOR, .value_name = "N"},
};

enum { SHOWN_FRAMES = 40, SHOWN_OWN = 5, SHOWN_AROUND = 3 };

static void render_page(struct ls_terminal *out, const json_t *page) {
    const json_t *stalls = ls_get(page, "stalls");
    struct libscols_table *table =
        LS_TABLE(">id", "started", ">length", "kind", "phase", "~culprit");
    LS_EACH(stall, stalls) {
        struct ls_phrase length = {""};
        ls_phrase_add(&length, "%s%s", ls_get_flag(stall, "ended") ? "" : ">",
                      ls_show_ms(stall, "duration_ms").text);
        LS_ROW(table, ls_show_id(stall, "id").text, ls_show_clock(stall, "start_ms").text,
               length.text, ls_get_text(stall, "kind"), ls_get_text(stall, "phase"),
               ls_view_brief_culprit(ls_get(stall, "culprit")).text);
    }
    ls_table_print(out, table);
    if (json_array_size(stalls) == 0)
        ls_print(out, LS_PLAIN, "No stall was recorded in this selection.\n");
    if (ls_get(page, "next_offset"))
        ls_print(out, LS_DIM, "For more: --offset %s\n", ls_show_id(page, "next_offset").text);
}

static void print_stack(struct ls_terminal *out, const json_t *stack) {
    size_t count = json_array_size(stack);
    if (count)
        ls_print(out, LS_DIM, "\nheaviest stack, innermost first\n");
    size_t skipped = 0, owned = 0;
    LS_EACH(frame, stack) {
        bool own = ls_says(frame, "role", "application");
        bool middle = frame_index >= SHOWN_FRAMES / 2 && frame_index + SHOWN_FRAMES / 2 < count;
        owned += own;
        /* The application's first frames are what the reader came for, however deep they lie. */
        if (middle && !(own && owned <= SHOWN_OWN)) {
            skipped++;
            continue;
        }
        if (skipped)
            ls_print(out, LS_DIM, "  (%zu more frame%s: see --json)\n", skipped,
                     ls_plural(skipped));
        skipped = 0;
        bool queuer = ls_says(frame, "kind", "queued-by");
        ls_print(out, own ? LS_BOLD : LS_PLAIN, "%s %s%s", own ? "*" : " ",
                 queuer ? "queued by " : "",
                 ls_clip(ls_get_text(frame, "function"), queuer ? 34 : 44, LS_KEEP_START).text);
        ls_pad(out, LS_MAX(out->column + 2, 30));
        ls_print(out, own ? LS_ACCENT : LS_DIM, "%s\n",
                 ls_clip(ls_view_place(frame).text, LS_COLUMNS - out->column, LS_KEEP_END).text);
    }
}

static void print_facts(struct ls_terminal *out, const char *label, const json_t *object,
                        const char *const (*facts)[2], bool durations) {
    struct ls_phrase line = {""};
    for (; (*facts)[0]; facts++) {
        const char *key = (*facts)[0];
        if (ls_get_number(object, key) > 0)
            ls_phrase_add(&line, "%s%s %s", *line.text ? ", " : "", (*facts)[1],
                          durations ? ls_show_ms(object, key).text
                                    : ls_show_count(object, key).text);
    }
    if (!*line.text)
        return;
    ls_print(out, LS_DIM, "%s", label);
    ls_paragraph(out, LS_PLAIN, 9, "%s", line.text);
}

static void print_iterations(struct ls_terminal *out, const json_t *iterations) {
    size_t before = 0;
    LS_EACH(iteration, iterations) {
        before += ls_get_number(iteration, "offset_ms") < 0 && !ls_get_flag(iteration, "stalled");
    }
    struct libscols_table *table = LS_TABLE("", ">iteration", ">at", ">length", "~phases");
    LS_EACH(iteration, iterations) {
        if (iteration_index + SHOWN_AROUND < before || iteration_index > before + SHOWN_AROUND)
            continue;
        double at_ms = ls_get_number(iteration, "offset_ms");
        struct ls_phrase at = {""}, phases = {""};
        ls_phrase_add(&at, "%s%s", at_ms < 0 ? "-" : "",
                      ls_format_ms(at_ms < 0 ? -at_ms : at_ms).text);
        LS_EACH(span, ls_get(iteration, "spans")) {
            ls_phrase_add(&phases, "%s%s %s", span_index ? ", " : "", ls_get_text(span, "phase"),
                          ls_show_ms(span, "total_ms").text);
        }
        LS_ROW(table, ls_get_flag(iteration, "stalled") ? "*" : "",
               ls_show_count(iteration, "number").text, at.text,
               ls_show_ms(iteration, "duration_ms").text, phases.text);
    }
    if (json_array_size(iterations))
        ls_print(out, LS_PLAIN, "\n");
    ls_table_print(out, table);
}

static void render_stall(struct ls_terminal *out, const json_t *stall) {
    static const char *const jobs[][2] = {{"callbacks", "callbacks"},
                                          {"ticks", "ticks"},
                                          {"microtasks", "microtasks"},
                                          {"yields", "yields"},
                                          {NULL}};
    static const char *const longest[][2] = {
        {"callback_ms", "callback"}, {"drain_ms", "drain"}, {"gc_ms", "GC pause"}, {NULL}};
    static const char *const thread[][2] = {
        {"cpu_ms", "on CPU"}, {"blocked_ms", "blocked"}, {"suspended_ms", "suspended"}, {NULL}};
    ls_paragraph(out, ls_get_flag(stall, "note") ? LS_WARNING : LS_BAD, 0, "%s",
                 ls_view_headline(stall, "duration_ms").text);
    ls_paragraph(out, LS_DIM, 0, "%s, loop %s: %s, %s", ls_show_time(stall, "start_ms").text,
                 ls_show_id(stall, "loop").text, ls_view_process(stall).text,
                 ls_get_text(stall, "runtime"));
    ls_print(out, LS_PLAIN, "\n");
    ls_view_diagnosis(out, stall, 0);
    if (json_object_size(ls_get(stall, "phases"))) {
        ls_print(out, LS_PLAIN, "\n");
        ls_view_phases(out, ls_get(stall, "phases"), false);
        ls_print(out, LS_PLAIN, "\n");
        print_facts(out, "jobs", stall, jobs, false);
        print_facts(out, "longest", ls_get(stall, "longest"), longest, true);
        print_facts(out, "thread", stall, thread, true);
    }
    print_stack(out, ls_get(stall, "stack"));
    print_iterations(out, ls_get(stall, "iterations"));
}

static int run_stall(const struct ls_args *args) {
    if (args->operand_count == 0)
        return ls_read_and_show(args, &args->selector, ls_query_stalls, render_page);
    struct ls_selector selector = args->selector;
    struct ls_error err;
    int rc = ls_selector_set(&selector, "stall", args->operands[0], &err);
    return rc < 0 ? ls_command_fail(rc, &err)
                  : ls_read_and_show(args, &selector, ls_query_stall, render_stall);
}

const struct ls_command ls_cmd_stall = {
    .name = "stall",
    .summary = "Show one stall in full, or list them",
    .operands = "[ID]",
    .description = "With an ID: its cause, victims, phases, stack and the iterations around it. "
                   "Without: the stalls and their IDs. A length marked > never ended.",
    .example = "loopscope stall\n"
               "loopscope stall 12\n"
               "loopscope stall --kind gc --order newest",
    .takes = LS_TAKES_SELECTOR | LS_TAKES_JSON,
    .most_operands = 1,
    LS_OPTIONS(options),
    .run = run_stall,
};
