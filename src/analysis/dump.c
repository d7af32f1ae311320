#include "analysis/dump.h"

#include <errno.h>

#include "analysis/causes/source.h"
#include "analysis/profile/samples.h"

enum { MOST_STACKS = 64, MOST_QUOTED = 3 };

struct poll {
    const struct ls_loop_row *loop;
    size_t count;
    struct ballot {
        const struct ls_trace *trace;
        const struct ls_site *place; /* Its innermost frame of the application's, or NULL. */
        uint64_t votes;
    } ballots[MOST_STACKS];
};

static const struct ls_site *place_of(const struct ls_trace *trace) {
    for (size_t i = 0; i < trace->count; i++) {
        if (trace->sites[i]->role == LS_ROLE_APPLICATION)
            return trace->sites[i];
    }
    return NULL;
}

static void cast(const struct ls_sample_view *sample, void *context) {
    struct poll *poll = context;
    if (sample->loop == poll->loop && sample->kind < 0 && sample->trace->count &&
        poll->count < MOST_STACKS)
        poll->ballots[poll->count++] =
            (struct ballot){sample->trace, place_of(sample->trace), sample->count};
}

static bool share_line(const struct ls_site *a, const struct ls_site *b) {
    return a && b && a->function == b->function && a->frame.line == b->frame.line;
}

/* Samples of one line differ in their native frames, so the line is chosen first. */
static const struct ls_trace *elect_trace(struct ls_scope *scope, const struct ls_loop_row *loop) {
    struct poll poll = {.loop = loop};
    ls_each_sample(scope, cast, &poll);
    const struct ls_trace *best = NULL;
    uint64_t most = 0;
    for (const struct ballot *each = poll.ballots; each < poll.ballots + poll.count; each++) {
        uint64_t votes = 0;
        for (const struct ballot *other = poll.ballots; other < poll.ballots + poll.count; other++)
            votes += other->votes * (share_line(each->place, other->place) * MOST_STACKS +
                                     (each->trace == other->trace));
        best = votes > most ? each->trace : best;
        most = LS_MAX(most, votes);
    }
    return best;
}

static void quote(struct ls_scope *scope, struct ls_dumped_thread *thread) {
    const struct ls_trace *trace = thread->trace;
    if (!trace ||
        !(thread->sources = ls_scope_alloc(scope, trace->count * sizeof(*thread->sources))))
        return;
    for (size_t i = 0, tried = 0; i < trace->count && tried < MOST_QUOTED; i++) {
        struct ls_source_line line;
        if (trace->sites[i]->role != LS_ROLE_APPLICATION)
            continue;
        tried++;
        if (ls_source_read(&trace->sites[i]->frame, thread->loop->uid, thread->loop->start_ns,
                           &line))
            thread->sources[i] = ls_scope_copy(scope, line.text);
    }
}

static void find_cause(struct ls_scope *scope, struct ls_dumped_thread *thread) {
    struct ls_judged judged = {0};
    struct ls_filter filter = scope->filter;
    filter.loop = thread->loop->id;
    struct ls_rows rows = ls_read_stalls(scope->store, &filter, LS_STALLS_NEWEST_FIRST, 0);
    while (ls_judge_next(scope, &rows, &judged)) {
        struct ls_cause *cause =
            judged.class.goes_on ? ls_scope_alloc(scope, sizeof(*cause)) : NULL;
        if (cause) {
            *cause = ls_incident_of(scope, &judged).lead;
            thread->cause = cause;
        }
    }
    ls_judged_done(&judged);
}

static void describe(struct ls_scope *scope, struct ls_dumped_thread *thread) {
    const struct ls_thread_sighting *seen = &thread->seen;
    bool works = !seen->is_turning || seen->busy_looks > seen->looks / 2;
    thread->activity = works ? LS_ACTIVITY_WORKING : LS_ACTIVITY_WAITING;
    if (!seen->is_turning)
        find_cause(scope, thread);
    thread->trace = works ? elect_trace(scope, thread->loop) : NULL;
    quote(scope, thread);
}

int ls_dump_read(struct ls_store *store, int64_t run, const struct ls_thread_sighting *sightings,
                 size_t count, struct ls_dump *dump, struct ls_error *err) {
    const struct ls_selector selector = {.run = run, .limit = LS_EVERY_FINDING};
    *dump = (struct ls_dump){0};
    int rc = ls_report_read(store, &selector, &dump->report, err);
    if (rc < 0)
        return rc;
    struct ls_scope *scope = &dump->report.scope;
    ls_scope_resume(scope, store);
    dump->threads = ls_scope_alloc(scope, count * sizeof(*dump->threads));
    for (size_t i = 0; dump->threads && i < count; i++) {
        for (const struct ls_loop_row *loop = NULL; (loop = LS_ARRAY_NEXT(scope->loops, loop));) {
            if (loop->tid != sightings[i].tid)
                continue;
            dump->process = loop;
            dump->threads[dump->count] = (struct ls_dumped_thread){sightings[i], .loop = loop};
            describe(scope, &dump->threads[dump->count++]);
            break;
        }
    }
    return ls_scope_finish(
        scope,
        dump->count ? 0 : ls_fail(err, -ESRCH, "the process ended while it was being looked at"),
        err);
}
