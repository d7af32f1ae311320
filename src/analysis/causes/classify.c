#include "analysis/causes/classify.h"

#include "query/intervals/delay.h"

enum {
    /* Three callbacks of 100 ms in one turn are fixed by making each faster, and 3,000 of 0.1 ms by
     * running fewer at once. Up to this many in a row count as the first case, whether they are
     * counted or the longest shows it by being over 1/(FEW + 1) of the whole. */
    FEW = 3,
    /* Under one part in this many of a stall, a job is not what made it long: without the job it
     * would be nearly as long. */
    FAIR_PART = 5,
    /* Any async function runs a few dozen microtasks around its one slow call. Up to this many,
     * starvation needs more evidence than their number. */
    USUAL_DRAIN = 100,
};

/* A process that is stopped for 2 s in the middle of a 10 ms callback records a callback, a phase
 * and a stall of 2 s each. The record has the time lost but not where it fell, and wherever it did
 * is likely to have become the longest of its sort. So these parts have it taken from each.
 * Waiting for a CPU, though, is spread over all the work, so each part loses its share of that. */
struct parts {
    const struct ls_stall *stall;
    const struct ls_circumstances *given;
    uint64_t length_ns, work_ns; /* With and without GC. */
    uint64_t gc_ns, pause_ns, callback_ns, drain_ns, job_ns;
};

static uint64_t queue_ns(const struct ls_stall *stall, unsigned queue) {
    uint64_t total = 0;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++)
        total += stall->time_ns[phase][queue];
    return total;
}

static unsigned longest_queue(const struct ls_stall *stall) {
    unsigned longest = LS_QUEUE_CALLBACK;
    for (unsigned queue = LS_QUEUE_TICK; queue <= LS_QUEUE_MICROTASK; queue++) {
        if (queue_ns(stall, queue) > queue_ns(stall, longest))
            longest = queue;
    }
    return longest;
}

static uint64_t own_part(const struct ls_stall *stall, uint64_t ns) {
    uint64_t own_ns = ls_stall_own_ns(stall);
    ns = ls_minus(ns, ls_stall_stopped_ns(stall));
    if (stall->queued_ns)
        ns = (uint64_t)((double)ns * (double)own_ns / (double)(own_ns + stall->queued_ns));
    return ns;
}

static struct parts take_apart(const struct ls_stall *stall, const struct ls_circumstances *given) {
    struct parts parts = {
        .stall = stall,
        .given = given,
        .length_ns = ls_stall_own_ns(stall),
        .gc_ns = own_part(stall, queue_ns(stall, LS_QUEUE_GC)),
        .pause_ns = own_part(stall, stall->gc.ns),
        .drain_ns = own_part(stall, stall->drain.tick_ns + stall->drain.microtask_ns),
        .job_ns = own_part(stall, stall->job.ns),
    };
    if (given->measures & LS_MEASURES_CALLBACKS)
        parts.callback_ns = own_part(stall, stall->callback.ns);
    else if (stall->job.ns == 0)
        parts.callback_ns = own_part(stall, queue_ns(stall, LS_QUEUE_CALLBACK));
    else if (stall->job.queue == LS_QUEUE_CALLBACK)
        parts.callback_ns = parts.job_ns;

    uint64_t ran_ns = ls_stall_between_runs_ns(stall, given->threshold_ns);
    uint64_t slept_ns = ran_ns ? stall->duration_ns - ran_ns : 0;
    parts.length_ns = ls_minus(parts.length_ns, slept_ns);
    parts.callback_ns = ls_minus(parts.callback_ns, slept_ns);
    parts.work_ns = ls_minus(parts.length_ns, parts.gc_ns);
    return parts;
}

static struct ls_class class_of(enum ls_kind kind, unsigned phase, unsigned queue, uint64_t jobs) {
    return (struct ls_class){.kind = kind, .booked_phase = phase, .queue = queue, .jobs = jobs};
}

static struct ls_class classify_callback(const struct parts *parts) {
    const struct ls_stall *stall = parts->stall;
    bool timed = (parts->given->measures & LS_MEASURES_CALLBACKS) && stall->callback.ns > 0;
    return class_of(LS_KIND_BLOCKED_CALLBACK, timed ? stall->callback.phase : ls_stall_phase(stall),
                    LS_QUEUE_CALLBACK, 1);
}

static struct ls_class classify_drain(const struct parts *parts) {
    const struct ls_stall *stall = parts->stall;
    const struct ls_drain *drain = &stall->drain;
    bool ticks = drain->tick_ns > drain->microtask_ns;
    unsigned queue = ticks ? LS_QUEUE_TICK : LS_QUEUE_MICROTASK;
    uint64_t jobs = ticks ? drain->ticks : drain->microtasks;

    /* A drain of 10,000 microtasks is still a blocked callback if one of them parsed a huge file.
     * Single jobs are not timed, so only samples can show that: most fell in one job, or it drew
     * enough to be one of a few, and is a stall by itself or in a usual drain. Samples begin late,
     * though, and a short stall may have just one, which is then all of `sampled_ns` whatever job
     * it hit. So the first test also needs the job to be a fair part of the drain. */
    bool drained = stall->job.queue == LS_QUEUE_TICK || stall->job.queue == LS_QUEUE_MICROTASK;
    bool most_sampled =
        stall->job.ns > stall->sampled_ns / 2 && parts->job_ns > parts->drain_ns / FAIR_PART;
    bool one_of_few = parts->job_ns > parts->drain_ns / (FEW + 1) &&
                      (parts->job_ns >= parts->given->threshold_ns || jobs <= USUAL_DRAIN);
    if (drained && (most_sampled || one_of_few))
        return class_of(LS_KIND_BLOCKED_CALLBACK, drain->phase, stall->job.queue, 1);
    if (jobs <= FEW)
        return class_of(LS_KIND_BLOCKED_CALLBACK, drain->phase, queue, 1);
    /* A shorter one is starvation only if samples saw its jobs go by. They do not see into a fork,
     * which holds the watchdog too. */
    bool unseen =
        (parts->given->measures & LS_MEASURES_STACKS) && stall->sampled_ns < parts->drain_ns / 2;
    if (jobs <= USUAL_DRAIN && unseen)
        return class_of(LS_KIND_BLOCKED_CALLBACK, drain->phase, queue, jobs);
    return class_of(ticks ? LS_KIND_TICK_STARVATION : LS_KIND_MICROTASK_STARVATION, drain->phase,
                    queue, jobs);
}

static struct ls_class classify_work(const struct parts *parts) {
    const struct ls_stall *stall = parts->stall;
    bool counted = parts->given->measures & LS_MEASURES_CALLBACKS;
    uint64_t longest_ns = LS_MAX(parts->callback_ns, parts->drain_ns);
    uint64_t threshold_ns = parts->given->threshold_ns, callbacks = stall->counts.callbacks;

    bool few = longest_ns > parts->work_ns / (FEW + 1) || (counted && callbacks <= FEW);
    /* Twenty callbacks of 60 ms are not few, but each would be a stall alone, so running fewer at
     * once would not cure it. That is taken to be so when the longest reached the threshold and
     * their mean reached half of it. */
    bool each_slow = counted && longest_ns >= threshold_ns &&
                     parts->work_ns / (threshold_ns / 2 + 1) >= callbacks;
    if (!few && !each_slow)
        return class_of(LS_KIND_CALLBACK_FLOOD, ls_stall_phase(stall), longest_queue(stall),
                        counted ? callbacks : LS_UNKNOWN);
    return parts->drain_ns > parts->callback_ns ? classify_drain(parts) : classify_callback(parts);
}

static struct ls_class classify_busy(const struct parts *parts) {
    const struct ls_stall *stall = parts->stall;
    struct ls_class work = classify_work(parts);
    uint64_t own_ns = work.queue == LS_QUEUE_CALLBACK ? parts->callback_ns : parts->drain_ns;
    /* JSON.parse of a large text spends over half its time in GC, as it builds the result. The cure
     * is to parse less, so GC gets the blame only where no one job stands out beside it, or where a
     * single pause was most of the stall. */
    bool one_job = work.kind == LS_KIND_BLOCKED_CALLBACK &&
                   (own_ns >= parts->given->threshold_ns || own_ns > parts->length_ns / FAIR_PART);
    if (parts->pause_ns > parts->length_ns / 2 || (parts->gc_ns > parts->length_ns / 2 && !one_job))
        return class_of(LS_KIND_GC, stall->gc.ns ? stall->gc.phase : ls_stall_phase(stall),
                        LS_QUEUE_GC, LS_UNKNOWN);
    return work;
}

/* Work before the first iteration is start-up, like the loading of modules soon after it. Work
 * outside the loop that the loop does not outlive is the way out. Neither is a fault unless it
 * starved the loop or had to be stopped. */
static void place_beyond_loop(struct ls_class *class, const struct ls_stall *stall,
                              const struct ls_circumstances *given) {
    bool loading = ls_stall_is_loading(stall, given->threshold_ns);
    if (loading) {
        class->phase = LS_PHASE_STARTUP;
        class->kind = class->kind == LS_KIND_GC ? LS_KIND_GC : LS_KIND_BLOCKED_CALLBACK;
    } else if (ls_stall_between_runs_ns(stall, given->threshold_ns)) {
        return;
    }
    bool outside = class->phase == LS_PHASE_OUTSIDE,
         first = loading || stall->counts.iterations == 0;
    bool starved =
        class->kind == LS_KIND_TICK_STARVATION || class->kind == LS_KIND_MICROTASK_STARVATION;
    /* The loop may end in the middle of this work. A main thread that ends in its entry script has
     * called process.exit(), as command-line tools do, and that is no fault. A worker that ends
     * there was terminated by someone who tired of waiting. So, as far as can be told, was a loop
     * that ends outside itself before it has ever turned. */
    bool cut_short = stall->state == LS_STALL_CUT && (outside ? first : given->worker);
    if (starved || cut_short || class->goes_on || given->killed)
        return;
    class->standing = outside && !first ? LS_STANDING_NONE : LS_STANDING_NOTE;
    if (first)
        class->phase = LS_PHASE_STARTUP;
}

struct ls_class ls_classify(const struct ls_stall *stall, const struct ls_circumstances *given) {
    struct parts parts = take_apart(stall, given);
    bool stopped = stall->suspended_ns > 0 && parts.length_ns < given->threshold_ns;
    struct ls_class class;
    if (stall->cause == LS_STALL_POOL)
        class = class_of(LS_KIND_THREADPOOL, LS_NO_PHASE, LS_NO_QUEUE, stall->counts.callbacks);
    else if (stall->cause == LS_STALL_OVERSLEPT)
        class = class_of(LS_KIND_SUSPENDED, LS_NO_PHASE, LS_NO_QUEUE, LS_UNKNOWN);
    else if (stopped)
        class = class_of(LS_KIND_SUSPENDED, ls_stall_phase(stall), LS_NO_QUEUE, LS_UNKNOWN);
    else
        class = classify_busy(&parts);

    bool note = ls_kinds[class.kind].note;
    class.standing = note ? LS_STANDING_NOTE : LS_STANDING_FAULT;
    class.own_ns = note ? stall->duration_ns : parts.length_ns;
    class.length_ns = LS_MIN(class.own_ns + stall->queued_ns, stall->duration_ns);
    class.open = stall->state == LS_STALL_OPEN && !given->killed;
    class.goes_on =
        class.open || (stall->state == LS_STALL_CUT && given->measures & LS_MEASURES_DETACHED);
    class.ended = stall->state == LS_STALL_ENDED && !given->killed;
    class.phase = class.booked_phase < LS_PHASE_COUNT ? class.booked_phase : LS_NO_PHASE;

    class.pause_ns = LS_MIN(ls_minus(stall->gc.ns, ls_stall_stopped_ns(stall)), class.length_ns);
    class.callback_ns =
        LS_MIN(ls_minus(stall->callback.ns, ls_stall_stopped_ns(stall)), class.length_ns);

    bool beyond_loop = class.phase == LS_PHASE_OUTSIDE || class.phase == LS_PHASE_STARTUP ||
                       ls_stall_is_loading(stall, given->threshold_ns);
    /* No event waits for a program that is starting or ending, so nor for its suspension. */
    if (beyond_loop && stopped && !ls_stall_delay_ns(stall, given->threshold_ns))
        class.standing = LS_STANDING_NONE;
    /* A short hold in a wait is recorded only for the sake of lag. */
    if (stall->cause == LS_STALL_OVERSLEPT && stall->duration_ns < given->threshold_ns)
        class.standing = LS_STANDING_NONE;
    if (beyond_loop && !note)
        place_beyond_loop(&class, stall, given);
    bool stacks_tell = (given->measures & LS_MEASURES_STALL_PHASES) && stall->sampled_ns;
    if (!beyond_loop && !(given->measures & LS_MEASURES_PHASES) && !stacks_tell)
        class.phase = LS_NO_PHASE;
    return class;
}
