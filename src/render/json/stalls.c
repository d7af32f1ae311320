#include "render/json/stalls.h"

#include <stdio.h>
#include <time.h>

#include "render/json/cause.h"

json_t *ls_json_stall_page(const struct ls_stall_page *page) {
    json_t *document = ls_json_scope(&page->scope), *stalls = json_array();
    for (size_t i = 0; i < page->count; i++)
        ls_append(stalls, ls_json_stall(&page->stalls[i]));
    ls_put(document, "stalls", stalls);
    ls_put(document, "next_offset", ls_json_count(page->next_offset));
    return document;
}

static json_t *node_json(const struct ls_flame_node *node, bool root) {
    json_t *object = node->frame.site ? ls_json_frame(node->frame)
                                      : json_pack("{ss ss}", "function", node->frame.name, "kind",
                                                  root ? "root" : "phase");
    json_t *children = json_array();
    for (const struct ls_flame_node *child = node->children; child; child = child->next)
        ls_append(children, node_json(child, false));
    ls_put(object, "total_ms", ls_json_ms((double)node->total_ns));
    ls_put(object, "self_ms", ls_json_ms((double)node->self_ns));
    ls_put(object, "children", children);
    return object;
}

json_t *ls_json_flame(const struct ls_flame *flame) {
    json_t *document = ls_json_scope(&flame->scope);
    ls_put(document, "source", json_string(flame->profiled ? "profile" : "stalls"));
    ls_put(document, "flame", node_json(&flame->root, true));
    return document;
}

static json_t *iteration_json(const struct ls_nearby_iteration *iteration, unsigned measures) {
    json_t *object = json_object(), *spans = json_array();
    for (const struct ls_nearby_span *span = iteration->spans; span; span = span->next) {
        json_t *head = json_pack("{ss so}", "phase", ls_usage_phase_name(span->phase), "offset_ms",
                                 ls_json_ms((double)span->offset_ns));
        ls_append(spans, ls_put_split(head, span->time_ns, measures));
    }
    ls_put(object, "number", ls_json_count(iteration->number));
    ls_put(object, "offset_ms", ls_json_ms((double)iteration->offset_ns));
    ls_put(object, "duration_ms", ls_json_ms((double)iteration->duration_ns));
    ls_put(object, "stalled", json_boolean(iteration->stalled));
    ls_put(object, "spans", spans);
    return object;
}

/* Only those that ran. */
static json_t *phases_json(const struct ls_usage *usage) {
    json_t *phases = json_object();
    for (unsigned phase = 0; phase <= LS_PHASE_MERGED; phase++) {
        if (ls_usage_phase_ns(usage, phase) > 0)
            ls_put(phases, ls_usage_phase_name(phase),
                   ls_put_split(json_object(), usage->time_ns[phase], usage->measures));
    }
    return phases;
}

static json_t *longest_json(const struct ls_stall_detail *detail) {
    json_t *object = json_object();
    ls_put(object, "callback_ms", ls_json_ms(detail->longest.callback_ns));
    ls_put(object, "drain_ms", ls_json_ms(detail->longest.drain_ns));
    ls_put(object, "job_ms", ls_json_ms(detail->longest.job_ns));
    ls_put(object, "gc_ms", ls_json_ms(detail->longest.gc_ns));
    return object;
}

json_t *ls_json_stall_detail(const struct ls_stall_detail *detail) {
    const struct ls_loop_row *loop = detail->stall.lead.loop;
    json_t *document = ls_json_scope(&detail->scope), *iterations = json_array();
    for (size_t i = 0; i < detail->iteration_count; i++)
        ls_append(iterations, iteration_json(&detail->iterations[i], loop->measures));
    ls_put_diagnosed_stall(document, detail);
    ls_put(document, "runtime", ls_json_text(loop->runtime));
    ls_put(document, "cpu_ms", ls_json_ms(detail->cpu_ns));
    ls_put(document, "system_ms", ls_json_ms(detail->system_ns));
    ls_put(document, "blocked_ms", ls_json_ms(detail->blocked_ns));
    ls_put_counts(document, detail->counts);
    ls_put(document, "longest", longest_json(detail));
    ls_put(document, "phases", phases_json(&detail->usage));
    ls_put(document, "iterations", iterations);
    ls_put(document, "flame", node_json(&detail->flame, true));
    return document;
}

static json_t *iso_time_json(uint64_t wall_ns) {
    time_t seconds = (time_t)(wall_ns / LS_SECOND);
    struct tm utc;
    char text[32] = "";
    if (gmtime_r(&seconds, &utc))
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &utc);
    return json_sprintf("%s.%03uZ", text, (unsigned)(wall_ns % LS_SECOND / LS_MS));
}

json_t *ls_json_stall_line(const struct ls_incident *stall) {
    json_t *line = json_object();
    ls_put(line, "time", iso_time_json(stall->start_ns));
    ls_put_stall(line, stall);
    return line;
}
