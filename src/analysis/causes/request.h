/* Decides in the context of which request a cause ran. */
#ifndef LS_ANALYSIS_CAUSES_REQUEST_H
#define LS_ANALYSIS_CAUSES_REQUEST_H

#include "analysis/causes/culprit.h"

struct ls_served {
    const struct ls_route *route; /* NULL unless most of the work was for one. */
    uint64_t request;             /* 0 unless most of it was for a single request. */
};

/* From the samples that ls_find_culprit has chosen. */
struct ls_served ls_find_served(const struct ls_evidence *samples, size_t count);

#endif
