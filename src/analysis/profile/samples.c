#include "analysis/profile/samples.h"

static unsigned known_phase(const struct ls_loop_row *loop, unsigned phase) {
    bool known = phase < LS_PHASE_COUNT && ls_phase_is_measured(phase, loop->measures);
    return known ? phase : LS_NO_PHASE;
}

static enum ls_kind kind_of(const struct ls_judged *judged, const struct ls_evidence *sample) {
    for (const struct ls_work *work = NULL; (work = LS_ARRAY_NEXT(judged->works, work));) {
        if (ls_work_has_sample(&judged->works, work, sample->job, sample->queue))
            return work->class.kind;
    }
    return judged->class.kind;
}

void ls_each_stall_sample(const struct ls_scope *scope, const struct ls_judged *judged,
                          ls_sample_fn *visit, void *context) {
    for (const struct ls_evidence *sample = NULL;
         (sample = LS_ARRAY_NEXT(judged->samples, sample));) {
        if (!ls_route_is_selected(scope, sample->route))
            continue;
        unsigned phase = judged->class.kind == LS_KIND_THREADPOOL ? LS_NO_PHASE : sample->phase;
        visit(&(struct ls_sample_view){judged->loop, sample->trace,
                                       known_phase(judged->loop, phase), sample->queue,
                                       (int)kind_of(judged, sample), sample->route, sample->count,
                                       sample->weight_ns},
              context);
    }
}

void ls_each_sample(struct ls_scope *scope, ls_sample_fn *visit, void *context) {
    struct ls_rows rows = ls_read_profile_samples(scope->store, &scope->filter);
    for (struct ls_sample_row row; ls_next_sample(&rows, &row);) {
        const struct ls_loop_row *loop = ls_scope_loop(scope, row.loop);
        const struct ls_route *route = ls_catalogue_route(scope, row.route);
        if (loop && (loop->sample_hz || !row.stalled) && ls_route_is_selected(scope, route))
            visit(&(struct ls_sample_view){loop, ls_catalogue_trace(scope, loop, row.stack),
                                           known_phase(loop, row.phase), row.queue, -1, route,
                                           row.count, row.weight_ns},
                  context);
    }

    struct ls_judged judged = {0};
    rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OLDEST_FIRST, 0);
    while (ls_judge_next(scope, &rows, &judged)) {
        if (judged.loop->sample_hz || ls_kinds[judged.class.kind].note)
            continue;
        ls_judge_read_samples(scope, &judged);
        ls_each_stall_sample(scope, &judged, visit, context);
    }
    ls_judged_done(&judged);
}
