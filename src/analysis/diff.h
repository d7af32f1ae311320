/* What changed between two reports. */
#ifndef LS_ANALYSIS_DIFF_H
#define LS_ANALYSIS_DIFF_H

#include "analysis/amount.h"
#include "analysis/report.h"

/* In the order in which findings are listed. */
enum ls_change {
    LS_CHANGE_NEW,
    LS_CHANGE_WORSE,
    LS_CHANGE_MIXED, /* The longest stall and the total moved opposite ways. */
    LS_CHANGE_BETTER,
    LS_CHANGE_VANISHED,
    LS_CHANGE_SAME,
    LS_CHANGE_UNKNOWN, /* One side did not measure the figure. */
};

/* "" for LS_CHANGE_UNKNOWN. */
const char *ls_change_name(enum ls_change change);

struct ls_diff_figure {
    char name[24]; /* As in a budget: "poll.p99". */
    enum ls_unit unit;
    double a, b;
    enum ls_change change;
};

struct ls_diff_finding {
    const struct ls_diagnosis *example; /* B's, if it has one. */
    struct ls_toll a, b;                /* Over all loops; the count is 0 where a side has none. */
    enum ls_change change;
};

/* Four of lag, busy and stalls, and three for each phase. */
enum { LS_DIFF_MOST_FIGURES = 6 + 3 * (LS_PHASE_MERGED + 1) };

struct ls_diff {
    struct ls_report a, b;
    bool comparable; /* False, with no figures or findings, if a side has no data. */
    size_t figure_count, finding_count;
    struct ls_diff_figure figures[LS_DIFF_MOST_FIGURES];
    struct ls_diff_finding *findings;
};

/* Reads as scope.h says, but is freed with ls_diff_free. The two stores may be the same one. */
int ls_diff_read(struct ls_store *store_a, const struct ls_selector *a, struct ls_store *store_b,
                 const struct ls_selector *b, struct ls_diff *diff, struct ls_error *err);
void ls_diff_free(struct ls_diff *diff);

#endif
