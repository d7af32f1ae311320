/* Decides in the context of which request a cause ran. */
#ifndef LS_ANALYSIS_CAUSES_REQUEST_H
#define LS_ANALYSIS_CAUSES_REQUEST_H

#include "analysis/causes/culprit.h"

struct ls_served {
    const struct ls_route *route; /* NULL unless one had enough of the work. */
    uint64_t request;             /* 0 unless a single request had. */
    uint64_t weight_ns;           /* Of the samples that were considered. */
    bool is_shared;               /* Other routes had some of it. */
};

/* From the samples that ls_find_culprit has chosen. Enough is over half of them, or else `part` of
 * them, which should be as much as makes a stall by itself. */
struct ls_served ls_find_served(struct ls_scope *scope, const struct ls_evidence *samples,
                                size_t count, double part);

#endif
