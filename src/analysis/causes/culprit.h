/* Decides which code held the loop, from samples of its stack. */
#ifndef LS_ANALYSIS_CAUSES_CULPRIT_H
#define LS_ANALYSIS_CAUSES_CULPRIT_H

#include "analysis/causes/classify.h"
#include "analysis/stacks/catalogue.h"

enum { LS_SYSCALL_NAME_BYTES = 32 };

struct ls_evidence {
    const struct ls_trace *trace;
    uint64_t job;
    unsigned phase, queue, state;
    char syscall[LS_SYSCALL_NAME_BYTES];
    uint64_t count, weight_ns;
    bool chosen; /* Set by ls_find_culprit: it has the culprit. */
};

struct ls_culprit {
    const struct ls_site *site;   /* At the hottest line; NULL if no code can be blamed. */
    const struct ls_trace *trace; /* The heaviest with that line, else of all; NULL if none. */
    size_t index;                 /* Of `site` in `trace`. */
    double share;                 /* Of the samples of the deciding work, those that have it. */
    double line_share;            /* The same for its line. */
};

struct ls_culprit ls_find_culprit(struct ls_scope *scope, const struct ls_class *class,
                                  struct ls_evidence *samples, size_t count);

#endif
