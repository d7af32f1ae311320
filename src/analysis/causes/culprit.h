/* Decides which code held the loop, from samples of its stack. */
#ifndef LS_ANALYSIS_CAUSES_CULPRIT_H
#define LS_ANALYSIS_CAUSES_CULPRIT_H

#include "analysis/causes/classify.h"
#include "analysis/stacks/catalogue.h"

enum { LS_SYSCALL_NAME_BYTES = 32 };

struct ls_evidence {
    const struct ls_trace *trace;
    uint64_t job, request;
    const struct ls_route *route; /* Or NULL. */
    const char *target;           /* What the system call waited on, or "". */
    unsigned phase, queue, state;
    char syscall[LS_SYSCALL_NAME_BYTES];
    uint64_t count, weight_ns;
    bool chosen; /* Set by ls_find_culprit: it has the culprit. */
};

/* Boyer and Moore's vote, by weight: if samples of one sort have over half, the leader is one. */
struct ls_vote {
    const struct ls_evidence *leader;
    uint64_t lead_ns;
};

static inline void ls_vote_cast(struct ls_vote *vote, const struct ls_evidence *sample,
                                bool is_like_leader) {
    if (is_like_leader)
        vote->lead_ns += sample->weight_ns;
    else if (sample->weight_ns > vote->lead_ns)
        *vote = (struct ls_vote){sample, sample->weight_ns - vote->lead_ns};
    else
        vote->lead_ns -= sample->weight_ns;
}

struct ls_culprit {
    const struct ls_site *site;   /* At the hottest line; NULL if no code can be blamed. */
    const struct ls_trace *trace; /* The heaviest with that line, else of all; NULL if none. */
    size_t index;                 /* Of `site` in `trace`. */
    double share;                 /* Of the samples of the deciding work, those that have it. */
    double line_share;            /* The same for its line. */
    bool is_runtimes;             /* Without a site: no sample had any other code. */
};

struct ls_culprit ls_find_culprit(struct ls_scope *scope, const struct ls_class *class,
                                  struct ls_evidence *samples, size_t count);

#endif
