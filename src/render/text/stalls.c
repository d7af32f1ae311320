#include "render/text/stalls.h"

#include "render/text/cause.h"
#include "render/text/parts.h"

enum { SHOWN_FRAMES = 40, SHOWN_OWN = 5, SHOWN_AROUND = 3, SHOWN_CAUSES = 8, NAME_COLUMNS = 44 };

static struct ls_phrase more_causes(const struct ls_incident *stall) {
    struct ls_phrase more = {""};
    size_t count = stall->count - SHOWN_CAUSES;
    ls_phrase_add(&more, "%zu more cause%s: see --json", count, ls_plural(count));
    return more;
}

void ls_text_stall_page(struct ls_terminal *out, const struct ls_stall_page *page) {
    struct libscols_table *table =
        LS_TABLE(">id", "started", ">length", "kind", "phase", "~culprit");
    for (size_t i = 0; i < page->count; i++) {
        const struct ls_incident *stall = &page->stalls[i];
        for (size_t j = 0; j < LS_MIN(stall->count, SHOWN_CAUSES); j++) {
            const struct ls_cause *cause = &ls_incident_causes(stall)[j];
            LS_ROW(table, j ? "+" : ls_show_id(cause->stall).text,
                   ls_show_clock(cause->start_ns).text, ls_text_length(cause).text,
                   ls_kinds[cause->class.kind].name, ls_cause_phase(cause),
                   ls_text_brief_culprit(cause).text);
        }
        if (stall->count > SHOWN_CAUSES)
            LS_ROW(table, "+", "", "", "", "", more_causes(stall).text);
    }
    ls_table_print(out, table);
    if (page->count == 0)
        ls_print(out, LS_PLAIN, "No stall was recorded in this selection.\n");
    if (page->next_offset != LS_UNKNOWN)
        ls_print(out, LS_DIM, "For more: --offset %s\n",
                 ls_show_id((int64_t)page->next_offset).text);
}

static void print_frame(struct ls_terminal *out, struct ls_named_site frame) {
    bool own = frame.site->role == LS_ROLE_APPLICATION;
    static const char *const links[LS_FRAME_KIND_COUNT] = {
        [LS_FRAME_QUEUED_BY] = "queued by ",
        [LS_FRAME_AWAITER] = "awaited by ",
        [LS_FRAME_LIKELY_AWAITER] = "probably awaited by ",
    };
    const char *link = links[frame.site->frame.kind] ? links[frame.site->frame.kind] : "";
    ls_print(out, own ? LS_BOLD : LS_PLAIN, "%s %s%s", own ? "*" : " ", link,
             ls_clip(frame.name, NAME_COLUMNS - (unsigned)strlen(link), LS_KEEP_START).text);
    struct ls_phrase place = ls_text_place(frame.site);
    if (*place.text)
        ls_pad(out, LS_MAX(out->column + 2, 30));
    ls_print(out, own ? LS_ACCENT : LS_DIM, "%s\n",
             ls_clip(place.text, LS_COLUMNS - out->column, LS_KEEP_END).text);
}

/* The engine's own functions, between the one that a script called and the one that runs. */
static bool is_inside_engine(const struct ls_trace *trace, size_t index) {
    enum { SHORTEST_RUN = 4 };
    size_t end = 0;
    while (end < trace->count && trace->sites[end]->frame.kind == LS_FRAME_NATIVE &&
           trace->sites[end]->role == LS_ROLE_RUNTIME)
        end++;
    return end >= SHORTEST_RUN && end < trace->count &&
           trace->sites[end]->frame.kind == LS_FRAME_JS && index > 0 && index + 1 < end;
}

void ls_text_stack(struct ls_terminal *out, const struct ls_trace *trace,
                   const char *const *sources) {
    size_t skipped = 0, owned = 0;
    for (size_t i = 0; i < trace->count; i++) {
        bool own = trace->sites[i]->role == LS_ROLE_APPLICATION;
        bool middle = i >= SHOWN_FRAMES / 2 && i + SHOWN_FRAMES / 2 < trace->count;
        owned += own;
        /* The application's first frames are what the reader came for, however deep they lie. */
        if ((middle && !(own && owned <= SHOWN_OWN)) || (sources && is_inside_engine(trace, i))) {
            skipped++;
            continue;
        }
        if (skipped)
            ls_print(out, LS_DIM, "  (%zu more frame%s: see --json)\n", skipped,
                     ls_plural(skipped));
        skipped = 0;
        print_frame(out, ls_trace_at(trace, i));
        if (sources && sources[i])
            ls_text_source(out, trace->sites[i]->frame.line, sources[i], 4);
    }
}

/* These two leave out what is zero or unknown. */
static void add_count(struct ls_phrase *line, const char *label, uint64_t count) {
    if (count && count != LS_UNKNOWN)
        ls_phrase_add(line, "%s%s %s", *line->text ? ", " : "", label, ls_format_count(count).text);
}

static void add_time(struct ls_phrase *line, const char *label, double ns) {
    if (ns > 0)
        ls_phrase_add(line, "%s%s %s", *line->text ? ", " : "", label, ls_show_ns(ns).text);
}

static void print_line(struct ls_terminal *out, const char *label, const struct ls_phrase *line) {
    if (!*line->text)
        return;
    ls_print(out, LS_DIM, "%s", label);
    ls_paragraph(out, LS_PLAIN, 9, "%s", line->text);
}

static void print_facts(struct ls_terminal *out, const struct ls_stall_detail *detail) {
    struct ls_phrase jobs = {""}, longest = {""}, thread = {""};
    add_count(&jobs, "callbacks", detail->counts.callbacks);
    add_count(&jobs, "ticks", detail->counts.ticks);
    add_count(&jobs, "microtasks", detail->counts.microtasks);
    add_count(&jobs, "yields", detail->counts.yields);
    print_line(out, "jobs", &jobs);

    add_time(&longest, "callback", detail->longest.callback_ns);
    add_time(&longest, "drain", detail->longest.drain_ns);
    add_time(&longest, "GC pause", detail->longest.gc_ns);
    print_line(out, "longest", &longest);

    add_time(&thread, "on CPU", detail->cpu_ns);
    add_time(&thread, "of that in the kernel", detail->system_ns);
    add_time(&thread, "blocked", detail->blocked_ns);
    add_time(&thread, "waiting for a CPU", (double)detail->stall.suspended_ns);
    print_line(out, "thread", &thread);
}

static void add_iteration(struct libscols_table *table,
                          const struct ls_nearby_iteration *iteration) {
    struct ls_phrase at = {""}, phases = {""};
    ls_phrase_add(&at, "%s%s", iteration->offset_ns < 0 ? "-" : "",
                  ls_show_ns(fabs((double)iteration->offset_ns)).text);
    for (const struct ls_nearby_span *span = iteration->spans; span; span = span->next)
        ls_phrase_add(&phases, "%s%s %s", *phases.text ? ", " : "",
                      ls_usage_phase_name(span->phase),
                      ls_show_ns((double)ls_split_ns(span->time_ns)).text);
    LS_ROW(table, iteration->stalled ? "*" : "", ls_show_count(iteration->number).text, at.text,
           ls_show_ns((double)iteration->duration_ns).text, phases.text);
}

static void print_iterations(struct ls_terminal *out, const struct ls_stall_detail *detail) {
    if (!detail->iteration_count)
        return;
    size_t before = 0;
    for (size_t i = 0; i < detail->iteration_count; i++)
        before += detail->iterations[i].offset_ns < 0 && !detail->iterations[i].stalled;
    struct libscols_table *table = LS_TABLE("", ">iteration", ">at", ">length", "~phases");
    size_t end = LS_MIN(before + SHOWN_AROUND + 1, detail->iteration_count);
    for (size_t i = ls_minus(before, SHOWN_AROUND); i < end; i++)
        add_iteration(table, &detail->iterations[i]);
    ls_print(out, LS_PLAIN, "\n");
    ls_table_print(out, table);
}

static void print_other_causes(struct ls_terminal *out, const struct ls_stall_detail *detail) {
    enum { INDENT = 3 };
    for (size_t i = 0, shown = 1; i < detail->stall.count && shown < SHOWN_CAUSES; i++) {
        if (&detail->causes[i] == detail->lead)
            continue;
        ls_print(out, LS_WARNING, "\nAlso: ");
        ls_paragraph(out, LS_BOLD, INDENT, "%s", ls_cause_headline(&detail->causes[i].cause).text);
        ls_text_diagnosis(out, &detail->causes[i], INDENT);
        shown++;
    }
    if (detail->stall.count > SHOWN_CAUSES)
        ls_print(out, LS_DIM, "\nAnd %s.\n", more_causes(&detail->stall).text);
}

void ls_text_stall_detail(struct ls_terminal *out, const struct ls_stall_detail *detail) {
    const struct ls_cause *cause = &detail->stall.lead;
    ls_paragraph(out, ls_cause_is_note(cause) ? LS_WARNING : LS_BAD, 0, "%s",
                 ls_cause_headline(cause).text);
    ls_paragraph(out, LS_DIM, 0, "%s, loop %s: %s, %s", ls_show_time(detail->stall.start_ns).text,
                 ls_show_id(cause->loop->id).text, ls_text_process(cause->loop).text,
                 cause->loop->runtime);
    ls_print(out, LS_PLAIN, "\n");
    ls_text_diagnosis(out, detail->lead, 0);
    print_other_causes(out, detail);
    if (ls_usage_wall_ns(&detail->usage) > 0) {
        ls_print(out, LS_PLAIN, "\n");
        ls_text_phases(out, &detail->usage, NULL);
        ls_print(out, LS_PLAIN, "\n");
        print_facts(out, detail);
    }
    if (cause->culprit.trace) {
        ls_print(out, LS_DIM, "\nheaviest stack, innermost first\n");
        ls_text_stack(out, cause->culprit.trace, NULL);
    }
    print_iterations(out, detail);
}
