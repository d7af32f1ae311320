#include "analysis/causes/explain.h"

#include "core/format.h"

#define NS(value) ls_format_ns((double)(value)).text
#define COUNT(value) ls_format_count(value).text

/* Each is a part of a whole, one in this many, from which something is worth a mention. */
enum {
    /* A callback's own time leaves out GC, so with this much GC one callback can look like several.
     */
    GC_PART = 4,
    /* Every drain has a few jobs of the other queue; with this many, the two feed each other. */
    OTHER_QUEUE_PART = 10,
    /* A timer that fell due in the last moments of a stall was hardly its victim. Nor was one that
     * is late by less than a millisecond, the resolution of libuv's timers. */
    LATE_PART = 20,
    /* Every thread loses its CPU now and then; this much shows in the figures beside it. */
    QUEUED_PART = 20,
    /* The same goes for the other callbacks of an iteration. */
    OTHER_WORK_PART = 20,
};

static void say_blocked(struct ls_phrase *out, const struct ls_judged *judged) {
    const struct ls_class *class = &judged->class;
    const struct ls_stall *stall = judged->work;
    bool node = judged->loop->source == LS_SOURCE_NODE;
    if (class->phase == LS_PHASE_STARTUP)
        ls_phrase_add(out, "The program was still loading");
    else if (class->jobs > 1)
        ls_phrase_add(
            out, "One or more of %s %s held the loop, but too few samples were taken to tell which",
            COUNT(class->jobs), class->queue == LS_QUEUE_TICK ? "ticks" : "microtasks");
    else if (class->phase == LS_PHASE_OUTSIDE && !node)
        ls_phrase_add(out,
                      "The program did not call uv_run again, though the loop had work to come");
    else if (class->queue == LS_QUEUE_MICROTASK)
        ls_phrase_add(out, "One microtask%s held the loop",
                      node ? " (code after an await, or in .then)" : "");
    else if (class->queue == LS_QUEUE_TICK)
        ls_phrase_add(out, "One %s callback held the loop", node ? "nextTick" : "tick");
    else if (judged->loop->measures & LS_MEASURES_FROM_OUTSIDE)
        ls_phrase_add(out, "One callback, or many in a row, held the loop");
    else if (!(judged->loop->measures & LS_MEASURES_CALLBACKS))
        ls_phrase_add(out, "One callback, or a few in a row, held the loop");
    else if (class->callback_ns && class->callback_ns < class->length_ns / 2 &&
             stall->counts.callbacks > 1 &&
             stall->time_ns[class->booked_phase][LS_QUEUE_GC] < stall->duration_ns / GC_PART)
        ls_phrase_add(out, "Slow callbacks ran in a row, the longest for %s",
                      NS(class->callback_ns));
    else
        ls_phrase_add(out, "One callback held the loop");
}

static void say_drain(struct ls_phrase *out, const struct ls_judged *judged) {
    const struct ls_drain *drain = &judged->work->drain;
    bool ticks = judged->class.queue == LS_QUEUE_TICK;
    uint64_t others = ticks ? drain->microtasks : drain->ticks;
    ls_phrase_add(out, "%s%s %s",
                  judged->loop->measures & LS_MEASURES_FROM_OUTSIDE ? "At least " : "",
                  COUNT(judged->class.jobs), ticks ? "ticks" : "microtasks");
    if (others > 1 && others > judged->class.jobs / OTHER_QUEUE_PART)
        ls_phrase_add(out, " and %s %s", COUNT(others), ticks ? "microtasks" : "ticks");
    ls_phrase_add(out, " ran without the loop turning");
}

static void say_cause(struct ls_phrase *out, const struct ls_judged *judged) {
    const struct ls_class *class = &judged->class;
    const struct ls_stall *stall = judged->work;
    switch (class->kind) {
    case LS_KIND_TICK_STARVATION:
    case LS_KIND_MICROTASK_STARVATION:
        say_drain(out, judged);
        break;
    case LS_KIND_CALLBACK_FLOOD:
        ls_phrase_add(out, "%s short callbacks ran in one turn of the loop",
                      class->jobs == LS_UNKNOWN ? "Many" : COUNT(class->jobs));
        break;
    case LS_KIND_GC:
        if (class->pause_ns > class->length_ns / 2)
            ls_phrase_add(out, "One pause took %s", NS(class->pause_ns));
        else if (!class->pause_ns)
            ls_phrase_add(out, "Its pauses took most of the time");
        else
            ls_phrase_add(out, "Pauses of up to %s took most of the time", NS(class->pause_ns));
        break;
    case LS_KIND_SATURATED:
        ls_phrase_add(out, "No iteration was long, but the loop was over 90%% busy");
        break;
    case LS_KIND_THREADPOOL:
        ls_phrase_add(out, "The loop kept turning, but %s job%s waited for a pool thread",
                      COUNT(class->jobs), ls_plural(class->jobs));
        break;
    case LS_KIND_SUSPENDED:
        ls_phrase_add(out, "The thread was stopped, throttled or not scheduled");
        if (stall->cause == LS_STALL_BUSY)
            ls_phrase_add(out, " for %s of that", NS(stall->suspended_ns));
        break;
    default:
        say_blocked(out, judged);
    }
}

static void say_victims(struct ls_phrase *out, const struct ls_judged *judged) {
    uint64_t late_ns = judged->row.stall.timer_late_ns, events = judged->row.io_events;
    bool late =
        late_ns != LS_UNKNOWN && late_ns >= LS_MAX(LS_MS, judged->class.length_ns / LATE_PART);
    bool exact = judged->loop->measures & LS_MEASURES_TIMERS_EXACTLY;
    if (late)
        ls_phrase_add(out, "; timers fired %s %s late", exact ? "up to" : "at least", NS(late_ns));
    uint64_t waited = judged->row.waited, in_flight = judged->row.in_flight;
    if (waited != LS_UNKNOWN && waited > 0)
        ls_phrase_add(out, "%s at least %s request%s waited to begin", late ? ", and" : ";",
                      COUNT(waited), ls_plural(waited));
    else if (events != LS_UNKNOWN && events > 0)
        ls_phrase_add(out, "%s at least %s I/O event%s had to wait", late ? ", and" : ";",
                      COUNT(events), ls_plural(events));
    /* Its own request is no news. */
    if (in_flight != LS_UNKNOWN && in_flight > (judged->served.route != NULL))
        ls_phrase_add(out, ". %s request%s in flight", COUNT(in_flight),
                      in_flight == 1 ? " was" : "s were");
}

static void say_company(struct ls_phrase *out, const struct ls_judged *judged) {
    uint64_t whole_ns =
        ls_minus(judged->row.stall.duration_ns, ls_stall_stopped_ns(&judged->row.stall));
    if (judged->works.count > 1)
        ls_phrase_add(out, " It was one of %s causes of a stall of %s.", COUNT(judged->works.count),
                      NS(whole_ns));
    else if (judged->works.count &&
             ls_minus(whole_ns, judged->class.length_ns) > whole_ns / OTHER_WORK_PART)
        ls_phrase_add(out, " With other work, the stall took %s.", NS(whole_ns));
}

struct ls_phrase ls_explain(const struct ls_judged *judged) {
    const struct ls_class *class = &judged->class;
    struct ls_phrase out = {""};
    say_cause(&out, judged);
    if (class->kind != LS_KIND_THREADPOOL)
        say_victims(&out, judged);
    ls_phrase_add(&out, ".");

    const struct ls_stall *stall = judged->work;
    uint64_t stopped_ns = ls_stall_stopped_ns(&judged->row.stall);
    if (stall->queued_ns > class->length_ns / QUEUED_PART && class->kind != LS_KIND_SUSPENDED)
        ls_phrase_add(&out, " Of that time, the thread waited %s for a CPU.", NS(stall->queued_ns));
    if (stopped_ns && class->kind != LS_KIND_SUSPENDED)
        ls_phrase_add(&out, " The thread was also suspended for %s, which is not counted.",
                      NS(stopped_ns));
    say_company(&out, judged);
    if (class->goes_on)
        ls_phrase_add(&out, " It was still going when last seen.");
    else if (!class->ended && judged->loop->killed)
        ls_phrase_add(&out, " It lasted until the process was killed.");
    else if (!class->ended)
        ls_phrase_add(&out, " It lasted until the %s.",
                      judged->loop->thread == LS_THREAD_WORKER ? "worker ended" : "process exited");
    return out;
}
