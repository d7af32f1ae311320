#include "analysis/causes/judge.h"

#include <string.h>

void ls_judged_done(struct ls_judged *judged) {
    free(judged->works.items);
    free(judged->samples.items);
}

static struct ls_class class_of(const struct ls_stall *stall, const struct ls_loop_row *loop) {
    struct ls_circumstances given = {
        .threshold_ns = loop->threshold_ns,
        .measures = loop->measures,
        .worker = loop->thread == LS_THREAD_WORKER,
        .killed = loop->killed && stall->state == LS_STALL_CUT,
    };
    return ls_classify(stall, &given);
}

void ls_judge_select(struct ls_judged *judged, size_t cause) {
    if (!judged->works.count)
        return;
    judged->cause = LS_MIN(cause, judged->works.count - 1);
    judged->work = &judged->works.items[judged->cause].stall;
    judged->class = judged->works.items[judged->cause].class;
}

/* What is holding the loop now matters more than anything that has. */
static bool leads(const struct ls_class *a, const struct ls_class *b) {
    if (a->standing != b->standing)
        return a->standing < b->standing;
    return a->open != b->open ? a->open : a->length_ns > b->length_ns;
}

bool ls_judge_row(struct ls_store *store, struct ls_judged *judged) {
    judged->lead = judged->cause = 0;
    judged->has_samples = false;
    judged->work = &judged->row.stall;
    if (!ls_split_stall(store, &judged->row, judged->loop->threshold_ns, &judged->works))
        return false;
    if (!judged->works.count)
        judged->class = class_of(judged->work, judged->loop);
    struct ls_work *works = judged->works.items;
    for (size_t i = 0; i < judged->works.count; i++) {
        works[i].class = class_of(&works[i].stall, judged->loop);
        judged->lead = leads(&works[i].class, &works[judged->lead].class) ? i : judged->lead;
    }
    ls_judge_select(judged, judged->lead);
    return true;
}

static bool classify(struct ls_scope *scope, struct ls_judged *judged) {
    if (!(judged->loop = ls_scope_loop(scope, judged->row.loop)))
        return false;
    scope->exhausted |= !ls_judge_row(scope->store, judged);
    return !scope->exhausted;
}

static bool has_selected_route(struct ls_scope *scope, struct ls_judged *judged) {
    for (size_t i = 0; scope->route && i < ls_judged_causes(judged); i++) {
        ls_judge_select(judged, (judged->lead + i) % ls_judged_causes(judged));
        ls_judge_blame(scope, judged);
        if (ls_route_is_selected(scope, judged->served.route))
            return true;
    }
    return !scope->route;
}

bool ls_judge_next(struct ls_scope *scope, struct ls_rows *rows, struct ls_judged *judged) {
    while (ls_next_stall(rows, &judged->row)) {
        if (classify(scope, judged) && judged->class.standing != LS_STANDING_NONE &&
            has_selected_route(scope, judged))
            return true;
    }
    return false;
}

bool ls_judge_one(struct ls_scope *scope, int64_t id, struct ls_judged *judged) {
    return ls_read_stall(scope->store, id, &judged->row) && classify(scope, judged);
}

static void read_samples(struct ls_scope *scope, struct ls_rows *samples,
                         struct ls_judged *judged) {
    judged->samples.count = 0;
    judged->has_samples = true;
    for (struct ls_sample_row row; ls_next_sample(samples, &row);) {
        struct ls_evidence sample = {
            .trace = ls_catalogue_trace(scope, judged->loop, row.stack),
            .job = row.job,
            .request = row.request,
            .route = ls_catalogue_route(scope, row.route),
            .target = *row.target ? ls_scope_copy(scope, row.target) : "",
            .phase = row.phase,
            .queue = row.queue,
            .state = row.state,
            .count = row.count,
            .weight_ns = row.weight_ns,
        };
        memcpy(sample.syscall, row.syscall, strnlen(row.syscall, sizeof(sample.syscall) - 1));
        LS_SCOPE_PUSH(scope, judged->samples, sample);
    }
}

/* Moves the cause's own samples to the front, and returns how many they are. */
static size_t gather_own_samples(struct ls_judged *judged) {
    struct ls_evidence *samples = judged->samples.items;
    if (!judged->works.count)
        return judged->samples.count;
    size_t count = 0;
    for (size_t i = 0; i < judged->samples.count; i++) {
        struct ls_evidence sample = samples[i];
        if (ls_work_has_sample(&judged->works, &judged->works.items[judged->cause], sample.job,
                               sample.queue)) {
            samples[i] = samples[count];
            samples[count++] = sample;
        }
    }
    return count;
}

static void blame(struct ls_scope *scope, struct ls_judged *judged) {
    judged->own_samples = gather_own_samples(judged);
    judged->culprit =
        ls_find_culprit(scope, &judged->class, judged->samples.items, judged->own_samples);
    /* Several slow requests can resume in one drain. Each is then a stall's worth. */
    double own_ns =
        (double)judged->class.own_ns * (judged->culprit.site ? judged->culprit.share : 1);
    double part = judged->row.stall.id && judged->class.kind != LS_KIND_CALLBACK_FLOOD
                      ? (double)judged->loop->threshold_ns / LS_MAX(own_ns, 1)
                      : 1;
    judged->served = ls_find_served(scope, judged->samples.items, judged->own_samples, part);
}

void ls_judge_read_samples(struct ls_scope *scope, struct ls_judged *judged) {
    if (judged->has_samples)
        return;
    struct ls_rows samples = ls_read_stall_samples(scope->store, (int64_t)judged->row.stall.id);
    read_samples(scope, &samples, judged);
}

void ls_judge_blame(struct ls_scope *scope, struct ls_judged *judged) {
    ls_judge_read_samples(scope, judged);
    blame(scope, judged);
}

void ls_judge_blame_from(struct ls_scope *scope, struct ls_rows *samples,
                         struct ls_judged *judged) {
    read_samples(scope, samples, judged);
    blame(scope, judged);
}
