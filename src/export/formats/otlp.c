/* OpenTelemetry's ExportTraceServiceRequest as JSON, with a span for each cause of a stall. It is
 * one line, since a collector that reads files takes each line for a request. */
#include <inttypes.h>

#include "core/hash.h"
#include "export/export.h"
#include "export/labels.h"
#include "render/json/values.h"

enum { SPAN_KIND_INTERNAL = 1, BATCH_SPANS = 4096 };

struct span {
    struct ls_cause cause;
    uint64_t number, index; /* The probe's for its stall, and its own among that stall's causes. */
    uint64_t in_flight, waited;
};

/* Stalls are read in order of time, but spans are listed under their process. A batch is sorted by
 * loop, so that a process is described once for many spans and memory stays bounded. */
struct batch {
    struct ls_scope *scope;
    FILE *out;
    struct span *spans;
    size_t count;
    bool any; /* Has been written. */
};

/* Takes `value`, and leaves out one that is null. */
static void add(json_t *attributes, const char *key, const char *type, json_t *value) {
    if (!json_is_null(value))
        ls_append(attributes, json_pack("{ss s{so}}", "key", key, "value", type, value));
}

static void add_text(json_t *attributes, const char *key, const char *text) {
    add(attributes, key, "stringValue", ls_json_text(text));
}

/* Protobuf's JSON has 64-bit integers as strings. */
static json_t *decimal(uint64_t number) {
    return json_sprintf("%" PRIu64, number);
}

static void add_count(json_t *attributes, const char *key, uint64_t count) {
    if (count != LS_UNKNOWN)
        add(attributes, key, "intValue", decimal(count));
}

static void add_flag(json_t *attributes, const char *key, bool flag) {
    add(attributes, key, "boolValue", json_boolean(flag));
}

static void add_culprit(json_t *attributes, const struct ls_cause *cause) {
    struct ls_named_site culprit = ls_cause_culprit(cause);
    if (!culprit.site)
        return;
    const struct ls_frame *frame = &culprit.site->frame;
    add_text(attributes, "code.function.name", culprit.name);
    add_text(attributes, "code.file.path", frame->file);
    add_count(attributes, "code.line.number", frame->line ? frame->line : LS_UNKNOWN);
    add_count(attributes, "code.column.number", frame->column ? frame->column : LS_UNKNOWN);
    add_text(attributes, "loopscope.culprit.package", culprit.site->package);
    add(attributes, "loopscope.culprit.share", "doubleValue", ls_json_share(cause->culprit.share));
    if (ls_frame_is_awaiter(frame->kind))
        add_text(attributes, "loopscope.culprit.relation",
                 frame->kind == LS_FRAME_LIKELY_AWAITER ? "probably awaiting" : "awaiting");
}

static void add_stack(json_t *attributes, const struct ls_cause *cause) {
    json_t *labels = ls_stack_labels(cause), *label;
    char *text = NULL;
    size_t size, index;
    FILE *lines = open_memstream(&text, &size);
    if (lines) {
        json_array_foreach (labels, index, label)
            fprintf(lines, "%s%s", index ? "\n" : "", json_string_value(label));
        if (fclose(lines) == 0)
            add_text(attributes, "code.stacktrace", text);
    }
    free(text);
    json_decref(labels);
}

static json_t *span_attributes(const struct span *span) {
    const struct ls_cause *cause = &span->cause;
    json_t *attributes = json_array();
    if (cause->route) {
        add_text(attributes, "http.request.method", cause->route->method);
        add_text(attributes, "http.route", cause->route->path);
    }
    add_culprit(attributes, cause);
    add_stack(attributes, cause);
    add_count(attributes, "thread.id", cause->loop->tid);
    add_text(attributes, "thread.name", ls_thread_name(cause->loop));
    add_count(attributes, "loopscope.loop.id", (uint64_t)cause->loop->id);
    add_count(attributes, "loopscope.stall.id", (uint64_t)cause->stall);
    add_text(attributes, "loopscope.kind", ls_kinds[cause->class.kind].name);
    add_flag(attributes, "loopscope.note", ls_cause_is_note(cause));
    add_flag(attributes, "loopscope.ended", cause->class.ended);
    add_text(attributes, "loopscope.phase", ls_cause_phase(cause));
    add_text(attributes, "loopscope.queue", ls_cause_queue(cause));
    add_count(attributes, "loopscope.jobs", cause->class.jobs);
    add(attributes, "loopscope.own_ms", "doubleValue",
        ls_json_ms((double)ls_minus(cause->duration_ns, cause->suspended_ns)));
    if (cause->cpu != LS_CPU_UNKNOWN)
        add_flag(attributes, "loopscope.on_cpu", cause->cpu == LS_CPU_RUNNING);
    add_text(attributes, "loopscope.syscall", cause->syscall);
    add_text(attributes, "loopscope.waited_on", cause->target);
    add_count(attributes, "loopscope.requests.in_flight", span->in_flight);
    add_count(attributes, "loopscope.requests.waited", span->waited);
    return attributes;
}

enum id_part { SPAN_ID, TRACE_ID_HIGH, TRACE_ID_LOW };

/* A backend should know a span that it is sent twice, and must not confuse those of two hosts. So
 * this comes from the process's facts alone: every database has a stall 1. It is never 0, which
 * means "no id". */
static uint64_t id_of(const struct ls_scope *scope, const struct span *span, enum id_part part) {
    const struct ls_loop_row *loop = span->cause.loop;
    const uint64_t facts[] = {loop->start_ns, loop->pid, loop->tid, span->number, span->index};
    uint64_t hash = ls_hash(part, scope->run.host, strlen(scope->run.host));
    for (size_t i = 0; i < LS_COUNTOF(facts); i++) {
        hash = ls_hash_word(hash, facts[i]);
        hash ^= hash >> 32;
    }
    return hash ? hash : 1;
}

static json_t *span_json(const struct ls_scope *scope, const struct span *span) {
    const struct ls_cause *cause = &span->cause;
    json_t *object = json_object();
    if (*cause->trace.trace_id) {
        ls_put(object, "traceId", json_string(cause->trace.trace_id));
        ls_put(object, "parentSpanId", json_string(cause->trace.span_id));
    } else {
        ls_put(object, "traceId",
               json_sprintf("%016" PRIx64 "%016" PRIx64, id_of(scope, span, TRACE_ID_HIGH),
                            id_of(scope, span, TRACE_ID_LOW)));
    }
    ls_put(object, "spanId", json_sprintf("%016" PRIx64, id_of(scope, span, SPAN_ID)));
    ls_put(object, "name", ls_cause_label(cause));
    ls_put(object, "kind", json_integer(SPAN_KIND_INTERNAL));
    ls_put(object, "startTimeUnixNano", decimal(cause->start_ns));
    ls_put(object, "endTimeUnixNano", decimal(cause->start_ns + cause->duration_ns));
    ls_put(object, "attributes", span_attributes(span));
    return object;
}

static void begin_resource(struct batch *batch, const struct ls_loop_row *loop) {
    json_t *attributes = json_array();
    add_text(attributes, "service.name", loop->service);
    add_text(attributes, "host.name", batch->scope->run.host);
    add_count(attributes, "process.pid", loop->pid);
    add_count(attributes, "process.parent_pid", loop->parent_pid);
    add_text(attributes, "process.runtime.description", loop->runtime);
    fputs(batch->any ? "," : "", batch->out);
    ls_write_json(batch->scope, batch->out, "{\"resource\":{\"attributes\":", attributes,
                  "},\"scopeSpans\":[{\"scope\":{\"name\":\"loopscope\","
                  "\"version\":\"" PACKAGE_VERSION "\"},\"spans\":[");
    batch->any = true;
}

static int compare_spans(const void *first, const void *second) {
    const struct span *a = first, *b = second;
    if (a->cause.loop != b->cause.loop)
        return LS_COMPARE(a->cause.loop->id, b->cause.loop->id);
    return a->number != b->number ? LS_COMPARE(a->number, b->number)
                                  : LS_COMPARE(a->index, b->index);
}

static void flush(struct batch *batch) {
    qsort(batch->spans, batch->count, sizeof(*batch->spans), compare_spans);
    for (const struct span *span = batch->spans, *end = span + batch->count; span < end;) {
        const struct ls_loop_row *loop = span->cause.loop;
        begin_resource(batch, loop);
        for (const char *before = ""; span < end && span->cause.loop == loop; span++, before = ",")
            ls_write_json(batch->scope, batch->out, before, span_json(batch->scope, span), "");
        fputs("]}]}", batch->out);
    }
    batch->count = 0;
}

static void add_causes(struct batch *batch, struct ls_judged *judged) {
    for (size_t i = 0; i < ls_judged_causes(judged); i++) {
        ls_judge_select(judged, i);
        ls_judge_blame(batch->scope, judged);
        if (judged->class.standing == LS_STANDING_NONE ||
            !ls_route_is_selected(batch->scope, judged->served.route))
            continue;
        if (batch->count == BATCH_SPANS)
            flush(batch);
        const struct ls_stall_row *row = &judged->row;
        batch->spans[batch->count++] = (struct span){ls_cause_of(batch->scope, judged), row->number,
                                                     i, row->in_flight, row->waited};
    }
}

static bool write_otlp(struct ls_scope *scope, const struct ls_selector *selector, FILE *out) {
    struct batch batch = {scope, out,
                          .spans = ls_scope_alloc(scope, BATCH_SPANS * sizeof(struct span))};
    if (!batch.spans)
        return false;
    fputs("{\"resourceSpans\":[", out);
    struct ls_judged judged = {0};
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OLDEST_FIRST, 0);
    while (!ferror(out) && ls_judge_next(scope, &rows, &judged)) {
        if (!selector->stall || (int64_t)judged.row.stall.id == selector->stall)
            add_causes(&batch, &judged);
    }
    ls_judged_done(&judged);
    flush(&batch);
    fputs("]}\n", out);
    return batch.any;
}

const struct ls_format ls_format_otlp = {
    .name = "otlp",
    .suffix = ".otlp.json",
    .content_type = "application/json",
    .by_route = true,
    .when_empty = "no loop stalled in this selection",
    .write = write_otlp,
};
