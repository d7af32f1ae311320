/* The stalls that a sweep's rows do not account for. A histogram counts an iteration where it ends,
 * and never if it does not, while lag needs each part of it counted where it fell. */
#ifndef LS_OVERHANG_H
#define LS_OVERHANG_H

#include "query/intervals/sweep.h"

struct ls_overhangs {
    LS_ARRAY(struct ls_crossing) crossing; /* Those that may cross the edge of a group. */
    LS_ARRAY(struct ls_stall_row)
    unfinished; /* Those that are open, or whose process was killed. */
};

void ls_overhangs_find(struct ls_scope *scope, const struct ls_sweep *sweep,
                       struct ls_overhangs *overhangs);
void ls_overhangs_done(struct ls_overhangs *overhangs);

/* Has the group's lag count only the parts of the loop's stalls that lie within `group->interval`.
 */
void ls_overhangs_clip(const struct ls_overhangs *overhangs, int64_t loop, struct ls_group *group);

/* Adds the unfinished stalls of `group->loop` to the histograms in `metrics`, at the length that
 * they reached. */
void ls_overhangs_add_unfinished(const struct ls_overhangs *overhangs, unsigned metrics,
                                 struct ls_group *group);

#endif
