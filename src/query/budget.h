/* Budgets such as `lag.p99<20ms` and `stalls<1`; docs/budgets.md has the grammar. */
#ifndef LS_BUDGET_H
#define LS_BUDGET_H

#include <stdio.h>

#include "query/ignores.h"

enum ls_subject {
    LS_SUBJECT_METRIC, /* `which` is an enum ls_metric. */
    LS_SUBJECT_BUSY_SHARE,
    /* The rest are read from the findings. */
    LS_SUBJECT_STALLS,  /* All that are not notes. */
    LS_SUBJECT_KIND,    /* `which` is an enum ls_kind. */
    LS_SUBJECT_STARTUP, /* Stalls during start-up, notes too. */
    LS_SUBJECT_FINDINGS,
};

enum ls_statistic { LS_STAT_COUNT, LS_STAT_TOTAL, LS_STAT_MEAN, LS_STAT_QUANTILE, LS_STAT_SHARE };

enum ls_relation { LS_LESS = 1, LS_EQUAL = 2, LS_GREATER = 4 };

struct ls_budget {
    char text[96]; /* As typed, without blanks. */
    enum ls_subject subject;
    unsigned which;
    enum ls_statistic statistic;
    double q;         /* 1 for the maximum. */
    unsigned allowed; /* The enum ls_relation bits for a value, against the limit, that passes. */
    double limit;     /* A count, a share, or nanoseconds. */
};

enum { LS_MOST_BUDGETS = 256 };

struct ls_budgets {
    size_t count;
    struct ls_budget all[LS_MOST_BUDGETS];
    struct ls_ignores ignores;
};

/* Both fail with -EINVAL, naming the budget and what is wrong with it. */
int ls_budgets_add(struct ls_budgets *budgets, const char *text, struct ls_error *err);

/* One budget a line, or `ignore GLOB`; `#` starts a comment. `name` is for messages. */
int ls_budgets_read(struct ls_budgets *budgets, FILE *file, const char *name, struct ls_error *err);

#endif
