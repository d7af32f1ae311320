/* Reads stalls and finds their kind and culprit. This is working space, which holds every sample;
 * what is kept of it is a `struct ls_cause`. */
#ifndef LS_ANALYSIS_CAUSES_JUDGE_H
#define LS_ANALYSIS_CAUSES_JUDGE_H

#include "analysis/causes/culprit.h"

struct ls_judged {
    struct ls_stall_row row;
    const struct ls_loop_row *loop;
    struct ls_class class;

    /* These are set by ls_judge_blame. */
    struct ls_culprit culprit;
    LS_ARRAY(struct ls_evidence) samples;
};

#define LS_EACH_EVIDENCE(sample, judged)                                                           \
    for (const struct ls_evidence *(sample) = NULL;                                                \
         ((sample) = LS_ARRAY_NEXT((judged)->samples, sample));)

/* Classifies a stall in the circumstances of its loop. */
struct ls_class ls_judge_class(const struct ls_stall *stall, const struct ls_loop_row *loop);

/* One `struct ls_judged` can be reused for any number of stalls. */
void ls_judged_init(struct ls_judged *judged);
void ls_judged_done(struct ls_judged *judged);

/* Reads and classifies the next stall that belongs to a selected loop and is worth showing. */
bool ls_judge_next(struct ls_scope *scope, struct ls_rows *rows, struct ls_judged *judged);

/* Reads and classifies any one stall of a selected loop. */
bool ls_judge_one(struct ls_scope *scope, int64_t id, struct ls_judged *judged);

/* Reads the stall's samples. */
void ls_judge_read_samples(struct ls_scope *scope, struct ls_judged *judged);

/* Reads the stall's samples and finds its culprit. */
void ls_judge_blame(struct ls_scope *scope, struct ls_judged *judged);

/* The same from other samples of `judged->loop`. */
void ls_judge_blame_from(struct ls_scope *scope, struct ls_rows *samples, struct ls_judged *judged);

#endif
