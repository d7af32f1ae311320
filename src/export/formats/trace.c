/* Trace-event JSON, for Perfetto, Chrome's DevTools and speedscope. Slices on a track must nest,
 * and stalls do not nest with phases, so each loop has up to three tracks. */
#include <inttypes.h>
#include <jansson.h>

#include "export/digits.h"
#include "export/export.h"
#include "export/labels.h"
#include "query/intervals/sweep.h"
#include "render/json/cause.h"

/* Readers add `ts` and `dur` as doubles. Eighths of a microsecond add exactly, so a slice that ends
 * with its parent never sticks out of it. */
enum { QUANTUM_NS = 125, EVENT_MOST_BYTES = 384 };

enum track_type { TRACK_PHASES, TRACK_STALLS, TRACK_POOL, TRACK_TYPES };

struct track {
    uint64_t end_ns; /* Of its last slice. */
    bool named;
};

struct trace {
    struct ls_scope *scope;
    FILE *out;
    uint64_t origin_ns;
    struct track (*tracks)[TRACK_TYPES]; /* For each of the scope's loops. */
    bool any;
};

struct slice {
    uint64_t start_ns, end_ns; /* Since the origin. */
};

static int64_t track_id(const struct ls_loop_row *loop, enum track_type type) {
    return loop->id * TRACK_TYPES + type;
}

static struct track *track_of(struct trace *trace, const struct ls_loop_row *loop,
                              enum track_type type) {
    return &trace->tracks[loop - ls_scope_loops(trace->scope)][type];
}

static void write_json(struct trace *trace, const char *before, json_t *value, const char *after) {
    ls_write_json(trace->scope, trace->out, before, value, after);
}

static void write_name(struct trace *trace, const char *what, const struct ls_loop_row *loop,
                       enum track_type type, json_t *name) {
    write_json(trace, ",\n",
               json_pack("{ss ss ss sI sI si s{so}}", "ph", "M", "cat", "__metadata", "name", what,
                         "pid", (json_int_t)loop->pid, "tid", (json_int_t)track_id(loop, type),
                         "ts", 0, "args", "name", name),
               "");
}

/* Fits a slice onto a track, after its last slice. Returns false if nothing is left. */
static bool place(struct trace *trace, const struct ls_loop_row *loop, enum track_type type,
                  uint64_t start_ns, uint64_t length_ns, struct slice *slice) {
    static const char *const titles[TRACK_TYPES] = {"phases", "stalls", "thread pool"};
    struct track *track = track_of(trace, loop, type);
    slice->start_ns =
        LS_MAX(ls_round_down(ls_minus(start_ns, trace->origin_ns), QUANTUM_NS), track->end_ns);
    slice->end_ns = ls_round_down(ls_minus(start_ns + length_ns, trace->origin_ns), QUANTUM_NS);
    if (slice->end_ns <= slice->start_ns)
        return false;
    track->end_ns = slice->end_ns;
    if (!track->named) {
        write_name(
            trace, "thread_name", loop, type,
            json_sprintf("loop %" PRId64 " (%s) %s", loop->id, ls_thread_name(loop), titles[type]));
    }
    track->named = trace->any = true;
    return true;
}

/* Starts an event that the caller adds to and closes. */
static char *put_slice(char *at, const struct ls_loop_row *loop, enum track_type type,
                       struct slice slice) {
    at = ls_put_integer(stpcpy(at, ",\n{\"ph\":\"X\",\"pid\":"), loop->pid);
    at = ls_put_integer(stpcpy(at, ",\"tid\":"), (uint64_t)track_id(loop, type));
    at = ls_put_thousandths(stpcpy(at, ",\"ts\":"), slice.start_ns);
    return ls_put_thousandths(stpcpy(at, ",\"dur\":"), slice.end_ns - slice.start_ns);
}

/* A span has the total of each queue, not the moments when it ran, so they are laid end to end
 * after the callbacks' own time. */
static void write_span(struct trace *trace, const struct ls_loop_row *loop, uint64_t iteration,
                       const struct ls_span *span) {
    struct slice whole;
    if (!place(trace, loop, TRACK_PHASES, span->start_ns, ls_split_ns(span->time_ns), &whole))
        return;

    char events[LS_QUEUE_COUNT * EVENT_MOST_BYTES],
        *at = put_slice(events, loop, TRACK_PHASES, whole);
    bool known = ls_phase_is_measured(span->phase, loop->measures);
    at = stpcpy(stpcpy(at, ",\"cat\":\"phase\",\"name\":\""),
                known ? ls_phase_name(span->phase) : "loop");
    at = stpcpy(ls_put_integer(stpcpy(at, "\",\"args\":{\"iteration\":"), iteration), "}}");

    struct slice part = {.end_ns = whole.start_ns};
    uint64_t reached_ns = span->start_ns;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        reached_ns += span->time_ns[queue];
        part.start_ns = part.end_ns;
        part.end_ns = LS_MAX(part.start_ns,
                             ls_round_down(ls_minus(reached_ns, trace->origin_ns), QUANTUM_NS));
        if (queue == LS_QUEUE_CALLBACK || part.end_ns == part.start_ns)
            continue;
        at = stpcpy(put_slice(at, loop, TRACK_PHASES, part), ",\"cat\":\"queue\",\"name\":\"");
        at = stpcpy(stpcpy(at, ls_queue_name(queue)), "\",\"args\":{}}");
    }
    fwrite(events, 1, (size_t)(at - events), trace->out);
}

static void write_phases(struct trace *trace, const struct ls_loop_row *loop) {
    struct ls_filter filter = trace->scope->filter;
    filter.loop = loop->id;
    /* The one before may reach into the window. */
    struct ls_rows rows = ls_read_iterations(trace->scope->store, &filter, 1);
    for (struct ls_iteration_row row; !ferror(trace->out) && ls_next_iteration(&rows, &row);) {
        struct ls_span span;
        for (uint64_t clock_ns = row.start_ns; ls_spans_next(&row.spans, &clock_ns, &span);)
            write_span(trace, loop, row.number, &span);
    }
}

static json_t *stall_args(const struct ls_incident *stall) {
    json_t *args = ls_json_stall(stall);
    if (stall->lead.route)
        ls_put(args, "route", ls_json_text(stall->lead.route->name));
    ls_put(args, "stack", ls_stack_labels(&stall->lead));
    return args;
}

static void write_stall(struct trace *trace, struct ls_judged *judged) {
    const struct ls_stall *stall = &judged->row.stall;
    enum track_type type = stall->cause == LS_STALL_POOL ? TRACK_POOL : TRACK_STALLS;
    struct slice slice;
    if (!place(trace, judged->loop, type, stall->start_ns, stall->duration_ns, &slice))
        return;
    const struct ls_incident incident = ls_incident_of(trace->scope, judged);
    char start[EVENT_MOST_BYTES];
    stpcpy(put_slice(start, judged->loop, type, slice), ",\"cat\":\"stall\",\"name\":");
    write_json(trace, start, ls_cause_label(&incident.lead), "");
    write_json(trace, ",\"args\":", stall_args(&incident), "}");
}

static void write_stalls(struct trace *trace) {
    struct ls_scope *scope = trace->scope;
    struct ls_judged judged = {0};
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OLDEST_FIRST, 0);
    while (!ferror(trace->out) && ls_judge_next(scope, &rows, &judged))
        write_stall(trace, &judged);
    ls_judged_done(&judged);
}

/* A counter, which shows the load where no iterations were kept. */
static void write_load(const struct ls_group *group, void *context) {
    struct trace *trace = context;
    double share = ls_usage_busy_share(&group->usage);
    if (!(share >= 0))
        return;
    char event[EVENT_MOST_BYTES];
    char *at = ls_put_integer(stpcpy(event, ",\n{\"ph\":\"C\",\"pid\":"), group->loop->pid);
    at = ls_put_integer(stpcpy(at, ",\"tid\":"), (uint64_t)track_id(group->loop, TRACK_PHASES));
    at = ls_put_integer(stpcpy(at, ",\"ts\":"),
                        ls_minus(group->interval.start_ns, trace->origin_ns) / LS_US);
    at =
        ls_put_integer(stpcpy(at, ",\"cat\":\"load\",\"name\":\"loop "), (uint64_t)group->loop->id);
    at = ls_put_thousandths(stpcpy(at, "\",\"args\":{\"busy %\":"), (uint64_t)(share * 100 * 1000));
    stpcpy(at, "}}");
    fputs(event, trace->out);
    trace->any = true;
}

/* Phases and load belong to no route, so the trace of one has only its stalls. */
static bool write_trace(struct ls_scope *scope, const struct ls_selector *selector, FILE *out) {
    size_t count = ls_scope_loop_count(scope);
    struct trace trace = {scope, out, .origin_ns = ls_round_down(scope->from_ns, LS_US),
                          .tracks = ls_scope_alloc(scope, count * sizeof(*trace.tracks))};
    if (!trace.tracks)
        return false;
    write_json(&trace, "{\"traceEvents\":[\n",
               json_pack("{ss ss ss si si si s{ss sf}}", "ph", "M", "cat", "__metadata", "name",
                         "loopscope", "pid", 0, "tid", 0, "ts", 0, "args", "command",
                         scope->run.command, "start_ms", (double)trace.origin_ns / LS_MS),
               "");
    for (const struct ls_loop_row *loop = ls_scope_loops(scope); count-- > 0; loop++) {
        write_name(&trace, "process_name", loop, TRACK_PHASES, json_string(loop->service));
        if (!scope->route)
            write_phases(&trace, loop);
    }
    write_stalls(&trace);
    if (!scope->route)
        ls_sweep(scope,
                 &(struct ls_sweep){.step_ns = ls_round_up(LS_MAX(selector->step_ns, 1), LS_SECOND),
                                    .each_loop = true,
                                    .visit = write_load,
                                    .context = &trace});
    fputs("\n],\"displayTimeUnit\":\"ms\"}\n", out);
    return trace.any;
}

const struct ls_format ls_format_trace = {
    .name = "trace",
    .suffix = ".json",
    .content_type = "application/json",
    .by_route = true,
    .by_step = true,
    .when_empty = "no loop ran in this selection",
    .write = write_trace,
};
