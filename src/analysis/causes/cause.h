/* A blamed stall as JSON. */
#ifndef LS_DESCRIBE_H
#define LS_DESCRIBE_H

#include <jansson.h>

#include "analysis/causes/judge.h"

/* What a list shows: when, how long, the kind and the culprit. */
json_t *ls_describe(const struct ls_judged *judged);

/* The same with the source line, stack, victims, explanation and advice. */
json_t *ls_describe_fully(const struct ls_judged *judged);

/* One frame of a trace. */
json_t *ls_describe_frame(const struct ls_trace *trace, size_t index);

/* How long the thread was blocked, without the garbage collector's waits for its helper threads.
 * The stall's samples must have been read. */
uint64_t ls_asleep_ns(const struct ls_judged *judged);

#endif
