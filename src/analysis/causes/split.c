#include "analysis/causes/split.h"

#include <string.h>

#include "query/intervals/delay.h"

enum {
    OF_CALLBACK = 1 << LS_QUEUE_CALLBACK,
    OF_DRAIN = 1 << LS_QUEUE_TICK | 1 << LS_QUEUE_MICROTASK,
    OF_ALL = OF_CALLBACK | OF_DRAIN | 1 << LS_QUEUE_GC,
};

struct splitter {
    struct ls_store *store;
    const struct ls_stall *whole;
    uint64_t threshold_ns;
    struct ls_long_job before; /* The last job that was read. */
    struct ls_stall rest;
    ls_work_array *works;
};

static uint64_t end_of(const struct ls_long_job *job) {
    return job->offset_ns + ls_split_ns(job->time_ns);
}

/* A job knows the stall's suspension up to its own end. What is new since the job before it also
 * covers the short work between them. Waits for a CPU are spread evenly over that, but a stop is
 * what made this job long. */
static void set_suspension(const struct splitter *splitter, const struct ls_long_job *job,
                           struct ls_stall *stall) {
    const struct ls_long_job *before = &splitter->before;
    uint64_t stopped_ns = LS_MIN(ls_minus(ls_minus(job->suspended_ns, job->queued_ns),
                                          ls_minus(before->suspended_ns, before->queued_ns)),
                                 stall->duration_ns);
    uint64_t ran_ns = stall->duration_ns - stopped_ns;
    stall->queued_ns =
        LS_MIN(ran_ns, ls_scaled(ls_minus(job->queued_ns, before->queued_ns), ran_ns,
                                 ls_minus(end_of(job), end_of(before) + stopped_ns)));
    stall->suspended_ns = stopped_ns + stall->queued_ns;
}

static struct ls_stall stall_of_job(const struct splitter *splitter,
                                    const struct ls_long_job *job) {
    const struct ls_stall *whole = splitter->whole;
    const uint64_t *ns = job->time_ns;
    uint32_t phase = (uint32_t)job->phase;
    bool cut = whole->state == LS_STALL_CUT && end_of(job) >= whole->duration_ns;
    struct ls_stall stall = {
        .id = whole->id,
        .state = cut ? LS_STALL_CUT : LS_STALL_ENDED,
        .start_ns = whole->start_ns + job->offset_ns,
        .duration_ns = ls_split_ns(ns),
        .counts = {whole->counts.iterations, 1, job->ticks, job->microtasks, 0},
        .callback = {ns[LS_QUEUE_CALLBACK], phase, LS_QUEUE_CALLBACK},
        .gc = {job->pause_ns, phase, LS_QUEUE_GC},
        .drain = {ns[LS_QUEUE_TICK], ns[LS_QUEUE_MICROTASK], job->ticks, job->microtasks, phase, 0},
        .sampled_ns = job->sampled_ns,
        .job = {job->top_ns, phase, (uint32_t)job->top_queue},
        .cpu_ns = LS_UNKNOWN,
        .early = whole->early,
    };
    memcpy(stall.time_ns[phase], ns, sizeof(job->time_ns));
    set_suspension(splitter, job, &stall);
    if (whole->loading_ns) {
        stall.loading_ns =
            ls_read_sign_ns(splitter->store, (int64_t)whole->id, job->number, LS_SIGN_LOADING);
        stall.running_ns =
            ls_read_sign_ns(splitter->store, (int64_t)whole->id, job->number, LS_SIGN_RUNNING);
    }
    return stall;
}

/* A job's callback, or its drain. What is known only of the whole job is shared out by time.
 * Samples in GC could be of either, and so are of neither. */
static struct ls_stall half_of(const struct ls_stall *job, unsigned queues, uint64_t gc_ns) {
    struct ls_stall half = *job;
    uint64_t *ns = half.time_ns[job->callback.phase];
    if (queues == OF_CALLBACK) {
        ns[LS_QUEUE_TICK] = ns[LS_QUEUE_MICROTASK] = half.counts.ticks = half.counts.microtasks = 0;
        half.drain = (struct ls_drain){0};
        half.state = LS_STALL_ENDED;
    } else {
        ns[LS_QUEUE_CALLBACK] = half.callback.ns = 0;
    }
    ns[LS_QUEUE_GC] = gc_ns;
    half.duration_ns = ls_split_ns(ns);
    half.start_ns += queues == OF_DRAIN ? job->duration_ns - half.duration_ns : 0;
    half.gc.ns = LS_MIN(job->gc.ns, ns[LS_QUEUE_GC]);
    half.suspended_ns = ls_scaled(job->suspended_ns, half.duration_ns, job->duration_ns);
    half.queued_ns = ls_scaled(job->queued_ns, half.duration_ns, job->duration_ns);
    half.sampled_ns = ls_scaled(job->sampled_ns, half.duration_ns, job->duration_ns);
    half.job.ns = queues >> job->job.queue & 1 ? job->job.ns : 0;
    return half;
}

static void take_from(struct ls_stall *rest, const struct ls_stall *job) {
#define TAKE(field) (rest->field = ls_minus(rest->field, job->field))
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        TAKE(time_ns[job->callback.phase][queue]);
    TAKE(duration_ns);
    TAKE(counts.callbacks);
    TAKE(counts.ticks);
    TAKE(counts.microtasks);
    TAKE(sampled_ns);
    TAKE(suspended_ns);
    TAKE(queued_ns);
    TAKE(loading_ns);
    TAKE(running_ns);
}

static bool reaches_threshold(const struct splitter *splitter, const struct ls_stall *stall) {
    return ls_stall_own_ns(stall) >= splitter->threshold_ns;
}

static bool add(struct splitter *splitter, const struct ls_stall *stall, uint64_t job,
                unsigned queues) {
    struct ls_work work = {.stall = *stall, .job = job, .queues = queues};
    return LS_ARRAY_PUSH(*splitter->works, work);
}

static bool add_job(struct splitter *splitter, const struct ls_long_job *job) {
    struct ls_stall all = stall_of_job(splitter, job);
    splitter->before = *job;
    if (!reaches_threshold(splitter, &all)) {
        splitter->rest.other_job_ns = LS_MAX(splitter->rest.other_job_ns, all.duration_ns);
        return true;
    }
    take_from(&splitter->rest, &all);
    uint64_t gc_ns = job->time_ns[LS_QUEUE_GC], drain_gc_ns = LS_MIN(job->drain_gc_ns, gc_ns);
    struct ls_stall callback = half_of(&all, OF_CALLBACK, gc_ns - drain_gc_ns),
                    drain = half_of(&all, OF_DRAIN, drain_gc_ns);
    if (reaches_threshold(splitter, &callback) && reaches_threshold(splitter, &drain))
        return add(splitter, &callback, job->number, OF_CALLBACK) &&
               add(splitter, &drain, job->number, OF_DRAIN);
    return add(splitter, &all, job->number, OF_ALL);
}

/* Of the rest's longest job only the length is known. It is taken to be of the sort that took the
 * most time, as it is when the stall is still in it. */
static void describe_rest(struct ls_stall *rest, const struct ls_long_job *last) {
    uint32_t phase = ls_stall_phase(rest);
    const uint64_t *ns = rest->time_ns[phase];
    uint64_t drain_ns = ns[LS_QUEUE_TICK] + ns[LS_QUEUE_MICROTASK];
    rest->callback = (struct ls_piece){LS_MIN(rest->other_job_ns, ns[LS_QUEUE_CALLBACK]), phase,
                                       LS_QUEUE_CALLBACK};
    rest->drain =
        (struct ls_drain){ls_scaled(ns[LS_QUEUE_TICK], rest->other_job_ns, drain_ns),
                          ls_scaled(ns[LS_QUEUE_MICROTASK], rest->other_job_ns, drain_ns),
                          ls_scaled(rest->counts.ticks, rest->other_job_ns, drain_ns),
                          ls_scaled(rest->counts.microtasks, rest->other_job_ns, drain_ns),
                          phase,
                          0};
    rest->gc.ns = LS_MIN(rest->gc.ns, rest->time_ns[rest->gc.phase][LS_QUEUE_GC]);
    if (rest->job.ns > rest->time_ns[rest->job.phase][rest->job.queue])
        rest->job.ns = 0;
    rest->suspended_ns = LS_MIN(rest->suspended_ns, rest->duration_ns);
    rest->queued_ns = LS_MIN(rest->queued_ns, rest->suspended_ns);
    rest->cpu_ns = LS_UNKNOWN;
    rest->start_ns += rest->state == LS_STALL_ENDED ? 0 : end_of(last);
}

bool ls_split_stall(struct ls_store *store, const struct ls_stall_row *row, uint64_t threshold_ns,
                    ls_work_array *works) {
    works->count = 0;
    const struct ls_stall *whole = &row->stall;
    if (!whole->long_jobs || ls_stall_own_ns(whole) < threshold_ns ||
        ls_stall_is_loading(whole, threshold_ns) || !ls_stall_is_busy(whole))
        return true;
    struct splitter splitter = {store, whole, threshold_ns, .rest = *whole, .works = works};
    struct ls_rows rows = ls_read_jobs(store, row);
    /* A job can be stored before the record of an open stall has caught up with it. */
    for (struct ls_long_job job; ls_next_job(&rows, &job) && end_of(&job) <= whole->duration_ns;) {
        if (!add_job(&splitter, &job))
            return false;
    }
    if (!works->count)
        return true;
    describe_rest(&splitter.rest, &splitter.before);
    if (works->items[works->count - 1].stall.state == LS_STALL_CUT)
        splitter.rest.state = LS_STALL_ENDED;
    if (reaches_threshold(&splitter, &splitter.rest) && !add(&splitter, &splitter.rest, 0, OF_ALL))
        return false;
    /* The whole was not start-up, so neither can all its causes be. */
    size_t loading = 0;
    while (loading < works->count &&
           ls_stall_is_loading(&works->items[loading].stall, threshold_ns))
        loading++;
    works->count = loading == works->count ? 0 : works->count;
    return true;
}

bool ls_work_has_sample(const ls_work_array *works, const struct ls_work *work, uint64_t job,
                        unsigned queue) {
    if (work->job)
        return work->job == job && work->queues >> queue & 1;
    for (const struct ls_work *other = works->items; other < work; other++) {
        if (other->job == job)
            return false;
    }
    return true;
}
