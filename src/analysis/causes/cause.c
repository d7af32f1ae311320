#include "analysis/causes/cause.h"

#include <string.h>

#include "analysis/amount.h"

/* The thread's CPU time covers the whole stall. If other code ran in it too, say a sleep in one
 * callback before the culprit's loop in the next, that says nothing about the culprit, whose own
 * samples must decide. They are coarser, so they are used only if they are under this many tenths
 * of all. */
enum { ALONE_TENTHS = 9 };

/* An anonymous function is best known by the nearest named one that called it. */
static const char *caller_of(const struct ls_culprit *culprit) {
    for (size_t i = culprit->index + 1; culprit->site && i < culprit->trace->in_loop; i++) {
        const struct ls_site *site = culprit->trace->sites[i];
        if (site->role == culprit->site->role && *site->frame.function &&
            site->function != culprit->site->function &&
            (site->frame.kind == LS_FRAME_NATIVE || ls_frame_is_script(site->frame.kind)))
            return site->frame.function;
    }
    return NULL;
}

static bool is_culprits(const struct ls_judged *judged, const struct ls_evidence *sample) {
    return sample->chosen || !judged->culprit.site;
}

/* V8's garbage collector sleeps on a futex while its helper threads mark and sweep. That is work,
 * not a call that the program made. */
static bool is_asleep(const struct ls_evidence *sample) {
    return sample->state == LS_STATE_BLOCKED && sample->queue != LS_QUEUE_GC;
}

uint64_t ls_asleep_ns(const struct ls_judged *judged) {
    uint64_t asleep_ns = judged->row.stall.blocked_ns;
    for (const struct ls_evidence *sample = NULL;
         (sample = LS_ARRAY_NEXT(judged->samples, sample));) {
        if (sample->state == LS_STATE_BLOCKED && !is_asleep(sample))
            asleep_ns = ls_minus(asleep_ns, sample->weight_ns);
    }
    return asleep_ns;
}

static enum ls_cpu_state running_if(bool running) {
    return running ? LS_CPU_RUNNING : LS_CPU_ASLEEP;
}

static enum ls_cpu_state cpu_state_of(const struct ls_judged *judged) {
    const struct ls_stall *stall = &judged->row.stall;
    if (ls_kinds[judged->class.kind].note)
        return LS_CPU_UNKNOWN;
    if (judged->class.kind == LS_KIND_GC)
        return LS_CPU_RUNNING;
    uint64_t own_ns = 0, asleep_ns = 0;
    LS_EACH_EVIDENCE(sample, judged) {
        own_ns += is_culprits(judged, sample) ? sample->weight_ns : 0;
        asleep_ns += is_culprits(judged, sample) && is_asleep(sample) ? sample->weight_ns : 0;
    }
    bool several = judged->works.count > 1;
    if (own_ns > 0 && (several || own_ns < stall->sampled_ns / 10 * ALONE_TENTHS))
        return running_if(asleep_ns <= own_ns / 2);
    if (several)
        return LS_CPU_UNKNOWN;
    if (stall->cpu_ns != LS_UNKNOWN)
        return running_if(stall->cpu_ns >= ls_asleep_ns(judged));
    return stall->sampled_ns ? running_if(ls_asleep_ns(judged) <= stall->sampled_ns / 2)
                             : LS_CPU_UNKNOWN;
}

/* A sample of the call that it slept in for most of its sleep, or NULL. */
static const struct ls_evidence *find_sleep(const struct ls_judged *judged) {
    struct ls_vote vote = {0};
    LS_EACH_EVIDENCE(sample, judged) {
        if (*sample->syscall && sample->queue != LS_QUEUE_GC && is_culprits(judged, sample))
            ls_vote_cast(&vote, sample,
                         vote.leader && strcmp(sample->syscall, vote.leader->syscall) == 0);
    }
    return vote.leader;
}

/* A loop that reads many files has no one target. */
static const char *target_of(const struct ls_judged *judged, const struct ls_evidence *sleep) {
    uint64_t same_ns = 0, all_ns = 0;
    LS_EACH_EVIDENCE(sample, judged) {
        if (strcmp(sample->syscall, sleep->syscall) != 0 || !is_culprits(judged, sample))
            continue;
        all_ns += sample->weight_ns;
        same_ns += strcmp(sample->target, sleep->target) == 0 ? sample->weight_ns : 0;
    }
    return same_ns > all_ns / 2 ? sleep->target : "";
}

struct ls_cause ls_cause_of(struct ls_scope *scope, const struct ls_judged *judged) {
    const struct ls_stall *stall = judged->work;
    struct ls_cause cause = {
        .stall = (int64_t)stall->id,
        .loop = judged->loop,
        .class = judged->class,
        .start_ns = stall->start_ns,
        .duration_ns = stall->duration_ns,
        .suspended_ns = stall->suspended_ns,
        .cpu = cpu_state_of(judged),
        .culprit = judged->culprit,
        .caller = caller_of(&judged->culprit),
        .target = "",
        .route = judged->served.route,
    };
    const struct ls_evidence *sleep = cause.cpu == LS_CPU_ASLEEP ? find_sleep(judged) : NULL;
    if (sleep) {
        memcpy(cause.syscall, sleep->syscall, sizeof(cause.syscall));
        cause.target = target_of(judged, sleep);
    }
    if (judged->served.request)
        cause.trace = ls_read_trace_context(scope->store, cause.stall, judged->served.request);
    return cause;
}

struct ls_incident ls_incident_of(struct ls_scope *scope, struct ls_judged *judged) {
    size_t lead = judged->cause, count = ls_judged_causes(judged);
    struct ls_cause *several = count > 1 ? ls_scope_alloc(scope, count * sizeof(*several)) : NULL;
    for (size_t i = 0; several && i < count; i++) {
        ls_judge_select(judged, i);
        ls_judge_blame(scope, judged);
        several[i] = ls_cause_of(scope, judged);
    }
    ls_judge_select(judged, lead);
    ls_judge_blame(scope, judged);
    const struct ls_stall *stall = &judged->row.stall;
    return (struct ls_incident){ls_cause_of(scope, judged),
                                stall->start_ns,
                                stall->duration_ns,
                                stall->suspended_ns,
                                stall->state == LS_STALL_ENDED,
                                stall->state == LS_STALL_OPEN,
                                judged->row.in_flight,
                                judged->row.waited,
                                several ? count : 1,
                                several};
}

struct ls_named_site ls_cause_culprit(const struct ls_cause *cause) {
    const struct ls_culprit *culprit = &cause->culprit;
    return culprit->site ? ls_trace_at(culprit->trace, culprit->index)
                         : (struct ls_named_site){NULL, ""};
}

const char *ls_cause_phase(const struct ls_cause *cause) {
    return cause->class.phase == LS_NO_PHASE ? "" : ls_phase_name(cause->class.phase);
}

const char *ls_cause_queue(const struct ls_cause *cause) {
    return cause->class.queue == LS_NO_QUEUE ? "" : ls_queue_name(cause->class.queue);
}

const char *ls_cause_title(const struct ls_cause *cause) {
    return ls_is_slow_start(&cause->class) ? "Slow start-up" : ls_kinds[cause->class.kind].title;
}

struct ls_phrase ls_cause_extent(const struct ls_cause *cause) {
    const struct ls_class *class = &cause->class;
    struct ls_phrase extent = {""};
    ls_phrase_add(&extent, "%s%s%s", class->kind == LS_KIND_THREADPOOL ? "a wait of " : "",
                  ls_show_ns((double)class->length_ns).text, class->goes_on ? " so far" : "");
    if (class->phase < LS_PHASE_OUTSIDE)
        ls_phrase_add(&extent, " in the %s phase", ls_phase_name(class->phase));
    else if (class->phase == LS_PHASE_OUTSIDE)
        ls_phrase_add(&extent, " outside the loop");
    else if (class->phase == LS_PHASE_STARTUP && !ls_cause_is_note(cause))
        ls_phrase_add(&extent, " during start-up");
    return extent;
}

struct ls_phrase ls_cause_headline(const struct ls_cause *cause) {
    bool cut = !cause->class.ended && !cause->class.goes_on && !ls_cause_is_note(cause);
    struct ls_phrase headline = {""};
    ls_phrase_add(&headline, "%s: %s%s", ls_cause_title(cause), ls_cause_extent(cause).text,
                  cut ? ", never finished" : "");
    return headline;
}
