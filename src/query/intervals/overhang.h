/* The stalls that a sweep's rows do not account for. A histogram counts an iteration where it ends,
 * and never if it does not, while lag needs each part of it counted where it fell.
 * Nor is what it counts always what events waited: see delay.h. */
#ifndef LS_OVERHANG_H
#define LS_OVERHANG_H

#include "query/intervals/sweep.h"

struct ls_overhangs {
    bool for_lag;
    LS_ARRAY(struct ls_crossing)
    crossing; /* Those that may cross the edge of a group, or are uneven. */
    LS_ARRAY(struct ls_stall_row)
    unfinished; /* Those that are open, or whose process was killed. */
};

void ls_overhangs_find(struct ls_scope *scope, const struct ls_sweep *sweep,
                       struct ls_overhangs *overhangs);
void ls_overhangs_done(struct ls_overhangs *overhangs);

/* Has the group's lag count what events waited during the loop's stalls, within `group->interval`,
 * and moves those that were start-up out of their phases. */
void ls_overhangs_correct(const struct ls_overhangs *overhangs, const struct ls_loop_row *loop,
                          struct ls_group *group);

/* Adds the unfinished stalls of `group->loop` to the histograms in `metrics`, at the length that
 * they reached. */
void ls_overhangs_add_unfinished(const struct ls_overhangs *overhangs, unsigned metrics,
                                 struct ls_group *group);

#endif
