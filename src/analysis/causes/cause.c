#include "analysis/causes/cause.h"

#include <math.h>

#include "analysis/causes/advice.h"
#include "analysis/causes/explain.h"
#include "core/format.h"
#include "query/fields.h"
#include "query/source.h"
#include "render/json/values.h"

#define EACH_SAMPLE(judged)                                                                        \
    for (const struct ls_evidence *sample = NULL;                                                  \
         (sample = utarray_next(&(judged)->samples, sample));)

json_t *ls_describe_frame(const struct ls_trace *trace, size_t index) {
    static const char *const kinds[LS_FRAME_KIND_COUNT] = {"js",        "native",   "task",
                                                           "queued-by", "pool-job", "omitted"};
    const struct ls_site *site = trace->sites[index];
    const struct ls_frame *frame = &site->frame;
    json_t *object = json_object();
    ls_put(object, "function", ls_json_text(ls_trace_name(trace, index)));
    ls_put(object, "file", ls_json_text(frame->file));
    ls_put(object, "line", ls_json_count(frame->line ? frame->line : LS_UNKNOWN));
    ls_put(object, "column", ls_json_count(frame->column ? frame->column : LS_UNKNOWN));
    ls_put(object, "module", ls_json_text(frame->module));
    ls_put(object, "kind", json_string(kinds[frame->kind]));
    ls_put(object, "role", json_string(ls_role_name(site->role)));
    ls_put(object, "approximate", json_boolean(frame->approximate));
    return object;
}

/* An anonymous function is best known by the nearest named one that called it. */
static json_t *caller_json(const struct ls_culprit *culprit) {
    for (size_t i = culprit->index + 1; i < culprit->trace->in_loop; i++) {
        const struct ls_site *site = culprit->trace->sites[i];
        if (site->role == culprit->site->role && *site->frame.function &&
            site->function != culprit->site->function && site->frame.kind <= LS_FRAME_NATIVE)
            return ls_json_text(site->frame.function);
    }
    return json_null();
}

static json_t *culprit_json(const struct ls_culprit *culprit) {
    if (!culprit->site)
        return json_null();
    json_t *object = ls_describe_frame(culprit->trace, culprit->index);
    ls_put(object, "caller", caller_json(culprit));
    ls_put(object, "share", ls_json_share(culprit->share));
    return object;
}

static bool is_culprits(const struct ls_judged *judged, const struct ls_evidence *sample) {
    return sample->chosen || !judged->culprit.site;
}

/* A collector that waits for its helper threads is working all the same. */
static bool is_asleep(const struct ls_evidence *sample) {
    return sample->state == LS_STATE_BLOCKED && sample->queue != LS_QUEUE_GC;
}

uint64_t ls_asleep_ns(const struct ls_judged *judged) {
    uint64_t asleep_ns = judged->row.stall.blocked_ns;
    EACH_SAMPLE(judged) {
        if (sample->state == LS_STATE_BLOCKED && !is_asleep(sample))
            asleep_ns = ls_minus(asleep_ns, sample->weight_ns);
    }
    return asleep_ns;
}

/* 1 on a CPU, 0 asleep, -1 unknown. */
static int on_cpu(const struct ls_judged *judged) {
    const struct ls_stall *stall = &judged->row.stall;
    if (ls_kinds[judged->class.kind].note)
        return -1;
    if (judged->class.kind == LS_KIND_GC)
        return 1;
    /* Where other code ran too, its sleep is not the culprit's. */
    uint64_t own_ns = 0, asleep_ns = 0;
    EACH_SAMPLE(judged) {
        own_ns += is_culprits(judged, sample) ? sample->weight_ns : 0;
        asleep_ns += is_culprits(judged, sample) && is_asleep(sample) ? sample->weight_ns : 0;
    }
    if (own_ns > 0 && own_ns < stall->sampled_ns / 10 * 9)
        return asleep_ns <= own_ns / 2;
    if (stall->cpu_ns != LS_UNKNOWN)
        return stall->cpu_ns >= ls_asleep_ns(judged);
    return stall->sampled_ns ? ls_asleep_ns(judged) <= stall->sampled_ns / 2 : -1;
}

/* The call that it slept in for most of its sleep, or "". */
static const char *syscall_of(const struct ls_judged *judged) {
    if (on_cpu(judged) != 0)
        return "";
    /* Boyer and Moore's majority vote. */
    const char *leader = "";
    uint64_t lead_ns = 0;
    EACH_SAMPLE(judged) {
        if (!*sample->syscall || sample->queue == LS_QUEUE_GC || !is_culprits(judged, sample))
            continue;
        if (strcmp(sample->syscall, leader) == 0) {
            lead_ns += sample->weight_ns;
        } else if (sample->weight_ns > lead_ns) {
            leader = sample->syscall;
            lead_ns = sample->weight_ns - lead_ns;
        } else {
            lead_ns -= sample->weight_ns;
        }
    }
    return leader;
}

json_t *ls_describe(const struct ls_judged *judged) {
    const struct ls_stall *stall = &judged->row.stall;
    const struct ls_class *class = &judged->class;
    bool slow_start = class->phase == LS_PHASE_STARTUP && class->standing == LS_STANDING_NOTE &&
                      !ls_kinds[class->kind].note;
    int cpu = on_cpu(judged);
    json_t *object = json_object();
    ls_put(object, "id", ls_json_count(stall->id ? stall->id : LS_UNKNOWN));
    ls_put(object, "kind", json_string(ls_kinds[class->kind].name));
    ls_put(object, "title",
           json_string(slow_start ? "Slow start-up" : ls_kinds[class->kind].title));
    ls_put(object, "note", json_boolean(class->standing != LS_STANDING_FAULT));
    ls_put(object, "loop", json_integer(judged->loop->id));
    ls_put(object, "service", ls_json_text(judged->loop->service));
    ls_put(object, "pid", json_integer(judged->loop->pid));
    ls_put(object, "thread",
           json_string(judged->loop->thread == LS_THREAD_MAIN ? "main" : "worker"));
    ls_put(object, "start_ms", ls_json_instant(stall->start_ns));
    ls_put(object, "duration_ms", ls_json_ms((double)class->length_ns));
    ls_put(object, "suspended_ms", ls_json_ms((double)stall->suspended_ns));
    ls_put(object, "phase",
           ls_json_text(class->phase == LS_NO_PHASE ? NULL : ls_phase_name(class->phase)));
    ls_put(object, "queue",
           ls_json_text(class->queue == LS_NO_QUEUE ? NULL : ls_queue_name(class->queue)));
    ls_put(object, "jobs", ls_json_count(class->jobs));
    ls_put(object, "ended", json_boolean(class->ended));
    ls_put(object, "open", json_boolean(class->open));
    ls_put(object, "on_cpu", cpu < 0 ? json_null() : json_boolean(cpu));
    ls_put(object, "syscall", ls_json_text(syscall_of(judged)));
    ls_put(object, "culprit", culprit_json(&judged->culprit));
    return object;
}

static json_t *stack_json(const struct ls_trace *trace) {
    json_t *stack = json_array();
    for (size_t i = 0; trace && i < trace->count; i++)
        ls_append(stack, ls_describe_frame(trace, i));
    return stack;
}

static json_t *frame_of_kind(const struct ls_trace *trace, enum ls_frame_kind kind) {
    for (size_t i = 0; trace && i < trace->count; i++) {
        if (trace->sites[i]->frame.kind == kind)
            return ls_describe_frame(trace, i);
    }
    return json_null();
}

static json_t *victims_json(const struct ls_judged *judged) {
    uint64_t late_ns = judged->row.stall.timer_late_ns;
    bool known = late_ns != LS_UNKNOWN && judged->class.kind != LS_KIND_THREADPOOL;
    return json_pack("{so sb so}", "timer_late_ms", ls_json_ms(known ? (double)late_ns : NAN),
                     "timer_late_exact", (judged->loop->measures & LS_MEASURES_TIMERS_EXACTLY) != 0,
                     "io_events", ls_json_count(judged->row.io_events));
}

static bool is_pool_job(const struct ls_evidence *sample) {
    return sample->trace->count > 0 && sample->trace->sites[0]->frame.kind == LS_FRAME_POOL_JOB;
}

/* Heaviest first. There are only as many as kinds of job, so each is inserted in its place. */
static json_t *pool_jobs_json(const struct ls_judged *judged) {
    double total_ns = 0;
    EACH_SAMPLE(judged) {
        total_ns += is_pool_job(sample) ? (double)sample->weight_ns : 0;
    }
    json_t *jobs = json_array();
    EACH_SAMPLE(judged) {
        if (!is_pool_job(sample))
            continue;
        double share = (double)sample->weight_ns / total_ns;
        size_t at = json_array_size(jobs);
        while (at > 0 && ls_get_number(json_array_get(jobs, at - 1), "share") < share)
            at--;
        json_array_insert_new(jobs, at,
                              json_pack("{so so}", "name",
                                        ls_json_text(ls_trace_name(sample->trace, 0)), "share",
                                        ls_json_share(share)));
    }
    return jobs;
}

json_t *ls_describe_fully(const struct ls_judged *judged) {
    const struct ls_culprit *culprit = &judged->culprit;
    struct ls_source_line source = {""};
    if (culprit->site)
        ls_source_read(&culprit->site->frame, judged->loop->uid, judged->loop->start_ns, &source);
    /* The line says what the culprit called only if that is not the application's code too. */
    bool direct = true;
    for (size_t i = 0; culprit->site && i < culprit->index; i++)
        direct &= culprit->trace->sites[i]->role != LS_ROLE_APPLICATION;

    json_t *object = ls_describe(judged);
    ls_put(json_object_get(object, "culprit"), "source", ls_json_text(source.text));
    ls_put(object, "task", frame_of_kind(culprit->trace, LS_FRAME_TASK));
    ls_put(object, "queued_by", frame_of_kind(culprit->trace, LS_FRAME_QUEUED_BY));
    ls_put(object, "pool_jobs", pool_jobs_json(judged));
    ls_put(object, "victims", victims_json(judged));
    ls_put(object, "explanation", ls_json_text(ls_explain(judged).text));
    ls_put(object, "advice",
           ls_json_text(ls_advise(judged, direct ? source.text : "", syscall_of(judged))));
    ls_put(object, "stack", stack_json(culprit->trace));
    return object;
}
