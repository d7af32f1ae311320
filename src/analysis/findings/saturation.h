/* Finds where a loop had no stall but was over 90% busy for 5 s. */
#ifndef LS_ANALYSIS_FINDINGS_SATURATION_H
#define LS_ANALYSIS_FINDINGS_SATURATION_H

#include "query/scope.h"

typedef void ls_saturation_fn(const struct ls_loop_row *loop, uint64_t start_ns, uint64_t ns,
                              void *context);

/* Judges the finest rows that are still kept. */
void ls_find_saturation(struct ls_scope *scope, ls_saturation_fn *found, void *context);

#endif
