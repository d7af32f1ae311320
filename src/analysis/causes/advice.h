/* What to do about a stall. */
#ifndef LS_ANALYSIS_CAUSES_ADVICE_H
#define LS_ANALYSIS_CAUSES_ADVICE_H

#include "analysis/causes/judge.h"

/* As specific as the culprit's callees, its line of source and the system call allow. The last two
 * may be empty. */
const char *ls_advise(const struct ls_judged *judged, const char *source, const char *syscall);

#endif
