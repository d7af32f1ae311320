#include "analysis/causes/judge.h"

#include <string.h>

void ls_judged_init(struct ls_judged *judged) {
    *judged = (struct ls_judged){0};
}

void ls_judged_done(struct ls_judged *judged) {
    free(judged->samples.items);
}

struct ls_class ls_judge_class(const struct ls_stall *stall, const struct ls_loop_row *loop) {
    struct ls_circumstances given = {
        .threshold_ns = loop->threshold_ns,
        .measures = loop->measures,
        .worker = loop->thread == LS_THREAD_WORKER,
        .killed = loop->killed && stall->state == LS_STALL_CUT,
    };
    return ls_classify(stall, &given);
}

static bool classify(const struct ls_scope *scope, struct ls_judged *judged) {
    judged->loop = ls_scope_loop(scope, judged->row.loop);
    if (judged->loop)
        judged->class = ls_judge_class(&judged->row.stall, judged->loop);
    return judged->loop;
}

bool ls_judge_next(struct ls_scope *scope, struct ls_rows *rows, struct ls_judged *judged) {
    while (ls_next_stall(rows, &judged->row)) {
        if (classify(scope, judged) && judged->class.standing != LS_STANDING_NONE)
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
    for (struct ls_sample_row row; ls_next_sample(samples, &row);) {
        struct ls_evidence sample = {
            .trace = ls_catalogue_trace(scope, judged->loop, row.stack),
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

static void blame(struct ls_scope *scope, struct ls_judged *judged) {
    judged->culprit =
        ls_find_culprit(scope, &judged->class, judged->samples.items, judged->samples.count);
}

void ls_judge_read_samples(struct ls_scope *scope, struct ls_judged *judged) {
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
