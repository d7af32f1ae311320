/* Reads stalls and finds the kind and culprit of each of their causes. This is working space, which
 * holds every sample; what is kept of it is a `struct ls_cause`. */
#ifndef LS_ANALYSIS_CAUSES_JUDGE_H
#define LS_ANALYSIS_CAUSES_JUDGE_H

#include "analysis/causes/request.h"
#include "analysis/causes/split.h"

/* Zero-initialised is empty. One can be reused for any number of stalls, but not copied. */
struct ls_judged {
    struct ls_stall_row row;
    const struct ls_loop_row *loop;
    ls_work_array works;
    size_t lead; /* The cause that the stall goes by: its longest fault. */

    /* The cause in hand, at first the lead. */
    size_t cause;
    const struct ls_stall *work;
    struct ls_class class;
    struct ls_culprit culprit; /* This and the next are set by ls_judge_blame. */
    struct ls_served served;

    bool has_samples;
    LS_ARRAY(struct ls_evidence) samples; /* The stall's. */
    size_t own_samples; /* The first this many are the cause's, once it is blamed. */
};

/* Those of the cause. */
#define LS_EACH_EVIDENCE(sample, judged)                                                           \
    for (const struct ls_evidence *(sample) = (judged)->samples.items;                             \
         (sample) && (sample) < (judged)->samples.items + (judged)->own_samples; (sample)++)

void ls_judged_done(struct ls_judged *judged);

/* Splits and classifies `judged->row`, of `judged->loop`. False if out of memory. */
bool ls_judge_row(struct ls_store *store, struct ls_judged *judged);

/* Reads and classifies the next stall that belongs to a selected loop and is worth showing. If the
 * scope has a route, one of its causes must have that, and is taken in hand. */
bool ls_judge_next(struct ls_scope *scope, struct ls_rows *rows, struct ls_judged *judged);

/* Reads and classifies any one stall of a selected loop. */
bool ls_judge_one(struct ls_scope *scope, int64_t id, struct ls_judged *judged);

/* At least 1. */
static inline size_t ls_judged_causes(const struct ls_judged *judged) {
    return LS_MAX(judged->works.count, 1);
}

/* Takes another of the stall's causes in hand. */
void ls_judge_select(struct ls_judged *judged, size_t cause);

/* Reads the stall's samples, unless they have been. */
void ls_judge_read_samples(struct ls_scope *scope, struct ls_judged *judged);

/* Finds the culprit and the request of the cause in hand. */
void ls_judge_blame(struct ls_scope *scope, struct ls_judged *judged);

/* The same from other samples of `judged->loop`. */
void ls_judge_blame_from(struct ls_scope *scope, struct ls_rows *samples, struct ls_judged *judged);

#endif
