/* Where all of a finding's time went. Its longest cause may be unlike the rest: called from another
 * place, or slow at another line. */
#ifndef LS_ANALYSIS_FINDINGS_BREAKDOWN_H
#define LS_ANALYSIS_FINDINGS_BREAKDOWN_H

#include "analysis/causes/related.h"

enum ls_aspect {
    LS_ASPECT_CALLERS, /* The application's nearest other function above the culprit. */
    LS_ASPECT_LINES,   /* The culprit's. */
    LS_ASPECT_INSIDE,  /* The innermost function under it that says what it is. */
    LS_ASPECT_COUNT,
};

enum { LS_MOST_PORTIONS = 5 };

struct ls_portion {
    struct ls_named_site frame;
    uint64_t total_ns;
};

struct ls_breakdown {
    struct ls_portions {
        size_t count;
        struct ls_portion all[LS_MOST_PORTIONS]; /* The heaviest, in order. */
    } aspects[LS_ASPECT_COUNT];
};

/* A finding's time by stack. The scope owns it. Zero-initialised is empty. */
struct ls_stack_times {
    struct ls_stack_time *first, *index;
};

/* Shares out the length of the cause in hand, which must have been blamed, among its samples. */
void ls_stack_times_add(struct ls_scope *scope, struct ls_stack_times *times,
                        const struct ls_judged *judged);

/* Call after the last is added. */
void ls_stack_times_close(struct ls_stack_times *times);

/* Of the times of causes whose culprit is `function`. For a package that is NULL, and there are
 * only frames inside. */
struct ls_breakdown ls_break_down(struct ls_scope *scope, const struct ls_stack_times *times,
                                  const struct ls_function *function);

#endif
