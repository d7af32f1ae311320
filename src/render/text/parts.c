#include "render/text/parts.h"

struct ls_phrase ls_text_process(const struct ls_loop_row *loop) {
    struct ls_phrase process = {""};
    ls_phrase_add(&process, "%s (pid %u%s)", loop->service, loop->pid,
                  loop->thread == LS_THREAD_MAIN ? "" : ", worker");
    return process;
}

struct ls_phrase ls_text_subject(const struct ls_scope *scope) {
    struct ls_phrase subject = {""};
    if (scope->run.daemon)
        ls_phrase_add(&subject, "%s from %s", scope->run.host, ls_show_time(scope->from_ns).text);
    else
        ls_phrase_add(&subject, "%s", scope->run.command);
    return subject;
}

struct ls_text ls_text_window(const struct ls_scope *scope) {
    return ls_show_ns((double)(scope->to_ns - scope->from_ns));
}

void ls_text_widening(struct ls_terminal *out, const struct ls_scope *scope) {
    if (scope->widened)
        ls_paragraph(out, LS_DIM, 0, "The window was widened to whole rows of data: %s to %s.",
                     ls_show_clock(scope->from_ns).text, ls_show_clock(scope->to_ns).text);
}

void ls_text_add_times(struct ls_phrase *line, uint64_t count, uint64_t total_ns) {
    if (count > 1)
        ls_phrase_add(line, ", %s times (%s in all)", ls_format_count(count).text,
                      ls_show_ns((double)total_ns).text);
}

/* For none, so that the figures that matter stand out. */
static const struct ls_text dash = {"-"};

static struct ls_text part_of(const struct ls_usage *usage, unsigned phase, unsigned queue) {
    uint64_t ns = usage->time_ns[phase][queue];
    if (!ls_queue_is_measured(queue, usage->measures))
        return ls_show_ns(NAN);
    return ns ? ls_show_ns((double)ns) : dash;
}

void ls_text_phases(struct ls_terminal *out, const struct ls_usage *usage,
                    const struct ls_passes *passes) {
    struct libscols_table *table = LS_TABLE("phase", ">total", ">callbacks", ">nextTick",
                                            ">microtasks", ">gc", passes ? ">p99" : NULL, ">max");
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        uint64_t total_ns = ls_usage_phase_ns(usage, phase);
        if (!total_ns)
            continue;
        bool ended = passes && phase != LS_PHASE_MERGED && passes[phase].count > 0;
        struct ls_text p99 = ended ? ls_show_ns(passes[phase].p99_ns) : dash;
        struct ls_text max = ended ? ls_show_ns(passes[phase].max_ns) : dash;
        LS_ROW(table, ls_usage_phase_name(phase), ls_show_ns((double)total_ns).text,
               part_of(usage, phase, LS_QUEUE_CALLBACK).text,
               part_of(usage, phase, LS_QUEUE_TICK).text,
               part_of(usage, phase, LS_QUEUE_MICROTASK).text,
               part_of(usage, phase, LS_QUEUE_GC).text, p99.text, max.text);
    }
    ls_table_print(out, table);
}

struct libscols_table *ls_loop_table_new(void) {
    return LS_TABLE(">loop", "~service", ">pid", "thread", ">time", ">busy", ">lag p99",
                    ">lag max");
}

void ls_loop_table_add(struct libscols_table *table, const struct ls_loop_view *view) {
    const struct ls_loop_row *loop = view->loop;
    LS_ROW(table, ls_show_id(loop->id).text, loop->service, ls_show_id(loop->pid).text,
           ls_thread_name(loop), ls_show_ns((double)ls_usage_wall_ns(&view->usage)).text,
           ls_show_share(ls_usage_busy_share(&view->usage)).text, ls_show_ns(view->lag.p99_ns).text,
           ls_show_ns(view->lag.max_ns).text);
}
