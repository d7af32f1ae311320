/* Measures how much of a cause's time was spent on one thing, such as parsing JSON. It goes by the
 * samples that have the culprit, or without one by all those of the deciding work. Nothing here
 * allocates, and results point into the scope. */
#ifndef LS_ANALYSIS_CAUSES_CLUE_H
#define LS_ANALYSIS_CAUSES_CLUE_H

#include "analysis/causes/judge.h"

/* How to know the thing in a sample. Patterns are the shell's, with @(a|b), and may be NULL. A name
 * counts only together with its owner, so the application's own names never match. */
struct ls_clue {
    /* If any of these three is set, a frame must match one of them. */
    const char *script;   /* One of Node's own. */
    const char *package;  /* An npm package. */
    const char *symbol;   /* A native function of Node, V8 or a system library. */
    const char *function; /* Narrows `script` and `package`. */
    bool around;          /* The frame need not be the work itself: it may have called that. */

    /* Each that is set must hold too. */
    const char *syscall, *target;
    bool (*has_shape)(const struct ls_trace *trace);
};

/* What is the same for every clue. */
struct ls_survey {
    const struct ls_judged *judged;
    uint64_t total_ns;
    const struct ls_site *leaf; /* The line of script that is most often innermost, or NULL. */
    uint64_t leaf_ns, leaf_native_ns; /* Its samples, and those that have native frames under it. */
};

/* The cause in hand must have been blamed. */
struct ls_survey ls_survey_of(const struct ls_judged *judged);

/* From 0 to 1; 0 without samples. */
double ls_clue_share(const struct ls_survey *survey, const struct ls_clue *clue);

/* The share that may be the clue's, though no stack says so: samples that end at the culprit's line
 * and that nothing else accounts for. Those in a system call count only if it `may_sleep`. */
double ls_clue_unseen_share(const struct ls_survey *survey, const struct ls_clue *clue,
                            bool may_sleep);

/* The dependency that the application called, or awaits, for most of the time; otherwise NULL. One
 * that belongs to no package is "". */
const char *ls_survey_dependency(const struct ls_survey *survey);

#endif
