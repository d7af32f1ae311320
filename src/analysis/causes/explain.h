/* What happened in a stall and who suffered, in a sentence or two. */
#ifndef LS_ANALYSIS_CAUSES_EXPLAIN_H
#define LS_ANALYSIS_CAUSES_EXPLAIN_H

#include "analysis/causes/judge.h"
#include "analysis/phrase.h"

struct ls_phrase ls_explain(const struct ls_judged *judged);

#endif
