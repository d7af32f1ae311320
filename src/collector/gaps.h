/* Puts what a probe could not measure into words. */
#ifndef LS_COLLECTOR_GAPS_H
#define LS_COLLECTOR_GAPS_H

#include "core/segment.h"

/* Valid UTF-8; empty if everything was measured. */
struct ls_gaps_text {
    char text[4096];
};

struct ls_gaps_text ls_gaps_describe(const struct ls_status *status);

#endif
