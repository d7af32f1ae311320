/* The few frames of a cause's stack that are worth showing beside its culprit. */
#ifndef LS_ANALYSIS_CAUSES_RELATED_H
#define LS_ANALYSIS_CAUSES_RELATED_H

#include "analysis/causes/cause.h"

/* In the order in which they are shown. */
enum ls_link {
    LS_LINK_CALLING,   /* What the culprit called. */
    LS_LINK_AWAITING,  /* Or what it was waiting for. */
    LS_LINK_IN,        /* With no culprit, the runtime's function that ran. */
    LS_LINK_INSIDE,    /* The native function where that led. */
    LS_LINK_CALLED_BY, /* The application's nearest other function. */
    LS_LINK_IN_TASK,
    LS_LINK_QUEUED_BY,
    LS_LINK_COUNT,
};

/* "called by". */
const char *ls_link_name(enum ls_link link);

enum { LS_NO_FRAME = -1 };

/* Indexes into the trace of the cause's culprit, or LS_NO_FRAME. */
struct ls_related {
    int frames[LS_LINK_COUNT];
};

struct ls_related ls_no_related(void);
struct ls_related ls_find_related(const struct ls_cause *cause);

/* The index of the innermost frame of this kind, or LS_NO_FRAME. `trace` may be NULL. */
int ls_trace_find(const struct ls_trace *trace, enum ls_frame_kind kind);

/* The same for the application's first frame from `from` on that is not named `culprit`. */
int ls_trace_caller(const struct ls_trace *trace, size_t from, const char *culprit);

#endif
