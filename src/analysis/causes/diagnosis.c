#include "analysis/causes/diagnosis.h"

#include "analysis/amount.h"
#include "analysis/causes/advice.h"
#include "analysis/causes/explain.h"
#include "analysis/causes/source.h"

static void read_source(struct ls_scope *scope, struct ls_diagnosis *diagnosis) {
    const struct ls_cause *cause = &diagnosis->cause;
    struct ls_source_line source = {"", ""};
    if (cause->culprit.site)
        ls_source_read(&cause->culprit.site->frame, cause->loop->uid, cause->loop->start_ns,
                       &source);
    diagnosis->source = ls_scope_copy(scope, source.text);
    diagnosis->no_source = source.withheld;
}

/* A saturated loop usually has many things to do, so it is expected to lack a culprit. */
static bool is_about_code(const struct ls_cause *cause) {
    enum ls_kind kind = cause->class.kind;
    return !ls_kinds[kind].note && (kind != LS_KIND_SATURATED || cause->culprit.site);
}

static const char *why_no_culprit(const struct ls_culprit *culprit) {
    if (culprit->site)
        return "";
    if (!culprit->trace)
        return "no stack could be read";
    return culprit->is_runtimes ? "only the runtime's own code ran" : "no one function stands out";
}

/* A line with this much of its function's samples is within the error of sampling of having all. */
#define WHOLE_LINE 0.9

static struct ls_phrase evidence_of(const struct ls_cause *cause) {
    struct ls_phrase evidence = {""};
    const struct ls_culprit *culprit = &cause->culprit;
    if (culprit->site && culprit->line_share < culprit->share * WHOLE_LINE)
        ls_phrase_add(&evidence, "%s of samples on this line, %s in the function",
                      ls_show_share(culprit->line_share).text, ls_show_share(culprit->share).text);
    else if (culprit->site)
        ls_phrase_add(&evidence, "%s of samples", ls_show_share(culprit->share).text);
    if (cause->cpu != LS_CPU_UNKNOWN)
        ls_phrase_add(&evidence, "%s%s", *evidence.text ? ", " : "",
                      cause->cpu == LS_CPU_RUNNING ? "on CPU" : "blocked");
    if (*cause->syscall)
        ls_phrase_add(&evidence, " in %s", cause->syscall);
    if (*cause->target)
        ls_phrase_add(&evidence, " on %s", cause->target);
    return evidence;
}

static bool is_pool_job(const struct ls_evidence *sample) {
    return sample->trace->count > 0 && sample->trace->sites[0]->frame.kind == LS_FRAME_POOL_JOB;
}

/* There are only as many as kinds of job, so each is inserted in its place. */
static void add_pool_jobs(struct ls_scope *scope, const struct ls_judged *judged,
                          struct ls_diagnosis *diagnosis) {
    double total_ns = 0;
    size_t count = 0;
    LS_EACH_EVIDENCE(sample, judged) {
        count += is_pool_job(sample);
        total_ns += is_pool_job(sample) ? (double)sample->weight_ns : 0;
    }
    struct ls_pool_share *jobs = count ? ls_scope_alloc(scope, count * sizeof(*jobs)) : NULL;
    if (!jobs)
        return;
    diagnosis->pool_jobs = jobs;
    LS_EACH_EVIDENCE(sample, judged) {
        if (!is_pool_job(sample))
            continue;
        struct ls_pool_share job = {ls_trace_name(sample->trace, 0),
                                    (double)sample->weight_ns / total_ns};
        size_t at = diagnosis->pool_job_count++;
        for (; at > 0 && jobs[at - 1].share < job.share; at--)
            jobs[at] = jobs[at - 1];
        jobs[at] = job;
    }
}

static struct ls_waiters victims_of(const struct ls_judged *judged) {
    bool turning = judged->class.kind == LS_KIND_THREADPOOL;
    return (struct ls_waiters){
        .timer_late_ns = turning ? LS_UNKNOWN : judged->row.stall.timer_late_ns,
        .timer_late_exact = judged->loop->measures & LS_MEASURES_TIMERS_EXACTLY,
        .io_events = judged->row.io_events,
        .in_flight = judged->row.in_flight,
        .waited = judged->row.waited,
    };
}

struct ls_diagnosis ls_diagnose(struct ls_scope *scope, const struct ls_judged *judged) {
    struct ls_diagnosis diagnosis = {.cause = ls_cause_of(scope, judged),
                                     .no_culprit = "",
                                     .evidence = "",
                                     .victims = victims_of(judged)};
    const struct ls_cause *cause = &diagnosis.cause;
    read_source(scope, &diagnosis);
    diagnosis.related = ls_no_related();
    if (is_about_code(cause)) {
        diagnosis.no_culprit = why_no_culprit(&cause->culprit);
        diagnosis.evidence = ls_scope_copy(scope, evidence_of(cause).text);
        diagnosis.related = ls_find_related(cause);
    }
    add_pool_jobs(scope, judged, &diagnosis);
    diagnosis.explanation = ls_scope_copy(scope, ls_explain(judged).text);
    diagnosis.advice = ls_scope_copy(scope, ls_advise(judged, cause, diagnosis.source).text);
    return diagnosis;
}
