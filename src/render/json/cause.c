#include "render/json/cause.h"

json_t *ls_json_frame(struct ls_named_site named) {
    static const char *const kinds[LS_FRAME_KIND_COUNT] = {
        "js", "native", "task", "queued-by", "pool-job", "omitted", "awaiter", "awaiter"};
    const struct ls_frame *frame = &named.site->frame;
    json_t *object = json_object();
    ls_put(object, "function", ls_json_text(named.name));
    ls_put(object, "file", ls_json_text(frame->file));
    ls_put(object, "line", ls_json_id(frame->line));
    ls_put(object, "column", ls_json_id(frame->column));
    ls_put(object, "module", ls_json_text(frame->module));
    ls_put(object, "kind", json_string(kinds[frame->kind]));
    ls_put(object, "role", json_string(ls_role_name(named.site->role)));
    ls_put(object, "approximate", json_boolean(frame->approximate));
    if (frame->kind == LS_FRAME_LIKELY_AWAITER)
        ls_put(object, "probably", json_true());
    if (*named.site->package)
        ls_put(object, "package", ls_json_text(named.site->package));
    if (!*frame->function)
        ls_put(object, "anonymous", json_true());
    return object;
}

json_t *ls_json_route(const struct ls_route *route) {
    return json_pack("{so so}", "method", ls_json_text(route->method), "route",
                     ls_json_text(route->path));
}

/* With a NULL `diagnosis`, the keys about the source are left out. */
static json_t *culprit_json(const struct ls_cause *cause, const struct ls_diagnosis *diagnosis) {
    if (!cause->culprit.site)
        return json_null();
    json_t *object = ls_json_frame(ls_cause_culprit(cause));
    ls_put(object, "caller", ls_json_text(cause->caller));
    ls_put(object, "share", ls_json_share(cause->culprit.share));
    if (diagnosis) {
        ls_put(object, "source", ls_json_text(diagnosis->source));
        ls_put(object, "no_source", ls_json_text(diagnosis->no_source));
    }
    return object;
}

json_t *ls_json_quoted_culprit(const struct ls_diagnosis *diagnosis) {
    return culprit_json(&diagnosis->cause, diagnosis);
}

static void put_kind(json_t *object, const struct ls_cause *cause) {
    ls_put(object, "kind", json_string(ls_kinds[cause->class.kind].name));
    ls_put(object, "title", json_string(ls_cause_title(cause)));
    ls_put(object, "note", json_boolean(ls_cause_is_note(cause)));
}

void ls_put_whereabouts(json_t *object, const struct ls_loop_row *loop) {
    ls_put(object, "loop", json_integer(loop->id));
    ls_put(object, "service", ls_json_text(loop->service));
    ls_put(object, "pid", json_integer(loop->pid));
    ls_put(object, "thread", json_string(ls_thread_name(loop)));
}

static void put_times(json_t *object, uint64_t start_ns, uint64_t duration_ns,
                      uint64_t suspended_ns) {
    ls_put(object, "start_ms", ls_json_instant(start_ns));
    ls_put(object, "duration_ms", ls_json_ms((double)duration_ns));
    ls_put(object, "own_ms", ls_json_ms((double)ls_minus(duration_ns, suspended_ns)));
    ls_put(object, "suspended_ms", ls_json_ms((double)suspended_ns));
}

static json_t *request_json(const struct ls_cause *cause) {
    if (!cause->route)
        return json_null();
    json_t *object = ls_json_route(cause->route);
    ls_put(object, "trace_id", ls_json_text(cause->trace.trace_id));
    ls_put(object, "span_id", ls_json_text(cause->trace.span_id));
    return object;
}

static void put_work(json_t *object, const struct ls_cause *cause,
                     const struct ls_diagnosis *diagnosis) {
    const struct ls_class *class = &cause->class;
    ls_put(object, "phase", ls_json_text(ls_cause_phase(cause)));
    ls_put(object, "queue", ls_json_text(ls_cause_queue(cause)));
    ls_put(object, "jobs", ls_json_count(class->jobs));
    ls_put(object, "ended", json_boolean(class->ended));
    ls_put(object, "open", json_boolean(class->open));
    ls_put(object, "on_cpu",
           cause->cpu == LS_CPU_UNKNOWN ? json_null() : json_boolean(cause->cpu == LS_CPU_RUNNING));
    ls_put(object, "syscall", ls_json_text(cause->syscall));
    ls_put(object, "waited_on", ls_json_text(cause->target));
    ls_put(object, "culprit", culprit_json(cause, diagnosis));
    ls_put(object, "request", request_json(cause));
}

static void put_blame(json_t *object, const struct ls_diagnosis *diagnosis) {
    ls_put(object, "extent", json_string(ls_cause_extent(&diagnosis->cause).text));
    ls_put(object, "no_culprit", ls_json_text(diagnosis->no_culprit));
    ls_put(object, "evidence", ls_json_text(diagnosis->evidence));
}

static void put_sentences(json_t *object, const struct ls_diagnosis *diagnosis) {
    ls_put(object, "explanation", ls_json_text(diagnosis->explanation));
    ls_put(object, "advice", ls_json_text(diagnosis->advice));
}

/* `diagnoses` has one for each cause, or is NULL. */
static json_t *causes_json(const struct ls_incident *stall, const struct ls_diagnosis *diagnoses) {
    json_t *array = json_array();
    for (size_t i = 0; i < stall->count; i++) {
        const struct ls_cause *cause = &ls_incident_causes(stall)[i];
        json_t *object = json_object();
        put_kind(object, cause);
        put_times(object, cause->start_ns, cause->duration_ns, cause->suspended_ns);
        put_work(object, cause, diagnoses ? &diagnoses[i] : NULL);
        if (diagnoses) {
            put_blame(object, &diagnoses[i]);
            put_sentences(object, &diagnoses[i]);
        }
        ls_append(array, object);
    }
    return array;
}

static void put_traffic(json_t *object, uint64_t in_flight, uint64_t waited) {
    ls_put(object, "requests_in_flight", ls_json_count(in_flight));
    ls_put(object, "requests_waited", ls_json_count(waited));
}

static void put_summary(json_t *object, const struct ls_incident *stall,
                        const struct ls_diagnosis *lead) {
    ls_put(object, "id", ls_json_id(stall->lead.stall));
    put_kind(object, &stall->lead);
    ls_put_whereabouts(object, stall->lead.loop);
    put_times(object, stall->start_ns, stall->duration_ns, stall->suspended_ns);
    put_work(object, &stall->lead, lead);
    ls_put(object, "ended", json_boolean(stall->ended));
    ls_put(object, "open", json_boolean(stall->open));
    put_traffic(object, stall->in_flight, stall->waited);
}

void ls_put_stall(json_t *object, const struct ls_incident *stall) {
    put_summary(object, stall, NULL);
    ls_put(object, "causes", causes_json(stall, NULL));
}

json_t *ls_json_stall(const struct ls_incident *stall) {
    json_t *object = json_object();
    ls_put_stall(object, stall);
    return object;
}

static json_t *stack_json(const struct ls_trace *trace) {
    json_t *stack = json_array();
    for (size_t i = 0; trace && i < trace->count; i++)
        ls_append(stack, ls_json_frame(ls_trace_at(trace, i)));
    return stack;
}

static json_t *frame_of_kind(const struct ls_trace *trace, enum ls_frame_kind kind) {
    int index = ls_trace_find(trace, kind);
    return index == LS_NO_FRAME ? json_null() : ls_json_frame(ls_trace_at(trace, index));
}

static json_t *related_json(const struct ls_related *related) {
    json_t *array = json_array();
    for (enum ls_link link = 0; link < LS_LINK_COUNT; link++) {
        if (related->frames[link] != LS_NO_FRAME)
            ls_append(array, json_pack("{ss si}", "relation", ls_link_name(link), "frame",
                                       related->frames[link]));
    }
    return array;
}

static json_t *pool_jobs_json(const struct ls_diagnosis *diagnosis) {
    json_t *jobs = json_array();
    for (size_t i = 0; i < diagnosis->pool_job_count; i++) {
        const struct ls_pool_share *job = &diagnosis->pool_jobs[i];
        ls_append(jobs, json_pack("{so so}", "name", ls_json_text(job->name), "share",
                                  ls_json_share(job->share)));
    }
    return jobs;
}

static json_t *victims_json(const struct ls_waiters *victims) {
    double late_ns = victims->timer_late_ns == LS_UNKNOWN ? NAN : (double)victims->timer_late_ns;
    json_t *object = json_object();
    ls_put(object, "timer_late_ms", ls_json_ms(late_ns));
    ls_put(object, "timer_late_exact", json_boolean(victims->timer_late_exact));
    ls_put(object, "io_events", ls_json_count(victims->io_events));
    return object;
}

static void put_details(json_t *object, const struct ls_diagnosis *diagnosis) {
    const struct ls_trace *trace = diagnosis->cause.culprit.trace;
    put_blame(object, diagnosis);
    ls_put(object, "related", related_json(&diagnosis->related));
    ls_put(object, "task", frame_of_kind(trace, LS_FRAME_TASK));
    ls_put(object, "queued_by", frame_of_kind(trace, LS_FRAME_QUEUED_BY));
    ls_put(object, "pool_jobs", pool_jobs_json(diagnosis));
    ls_put(object, "victims", victims_json(&diagnosis->victims));
    put_sentences(object, diagnosis);
    ls_put(object, "stack", stack_json(trace));
}

void ls_put_diagnosis(json_t *object, const struct ls_diagnosis *diagnosis) {
    const struct ls_cause *cause = &diagnosis->cause;
    put_kind(object, cause);
    ls_put_whereabouts(object, cause->loop);
    ls_put(object, "start_ms", ls_json_instant(cause->start_ns));
    ls_put(object, "suspended_ms", ls_json_ms((double)cause->suspended_ns));
    put_work(object, cause, diagnosis);
    put_traffic(object, diagnosis->victims.in_flight, diagnosis->victims.waited);
    put_details(object, diagnosis);
}

void ls_put_diagnosed_stall(json_t *object, const struct ls_stall_detail *detail) {
    put_summary(object, &detail->stall, detail->lead);
    put_details(object, detail->lead);
    ls_put(object, "causes", causes_json(&detail->stall, detail->causes));
}
