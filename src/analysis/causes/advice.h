/* What to do about a cause. docs/advice.md says what evidence gives which advice. */
#ifndef LS_ANALYSIS_CAUSES_ADVICE_H
#define LS_ANALYSIS_CAUSES_ADVICE_H

#include "analysis/causes/cause.h"

/* As specific as the samples allow. `cause` is the one that `judged` has in hand, and `source` is
 * its culprit's line, or "". */
struct ls_phrase ls_advise(const struct ls_judged *judged, const struct ls_cause *cause,
                           const char *source);

#endif
