#include "analysis/causes/related.h"

#include <string.h>

const char *ls_link_name(enum ls_link link) {
    static const char *const names[LS_LINK_COUNT] = {"calling",   "awaiting", "in",       "inside",
                                                     "called by", "in task",  "queued by"};
    return names[link];
}

int ls_trace_find(const struct ls_trace *trace, enum ls_frame_kind kind) {
    for (size_t i = 0; trace && i < trace->count; i++) {
        if (trace->sites[i]->frame.kind == kind)
            return (int)i;
    }
    return LS_NO_FRAME;
}

/* A recursive culprit is on the stack many times. */
static bool is_same_line(struct ls_named_site a, struct ls_named_site b) {
    return b.site && strcmp(a.name, b.name) == 0 && a.site->frame.line == b.site->frame.line &&
           strcmp(a.site->frame.file, b.site->frame.file) == 0;
}

/* Names in parentheses are ours, for functions that have none. */
static bool is_named(struct ls_named_site frame) {
    return *frame.name != '(';
}

static bool is_of_kind(const struct ls_trace *trace, int index, enum ls_frame_kind kind) {
    return index != LS_NO_FRAME && trace->sites[index]->frame.kind == kind;
}

/* Returns the index of the culprit's line, or the count of frames if there is no culprit. */
static size_t find_callees(const struct ls_cause *cause, int *outermost, int *native) {
    const struct ls_trace *trace = cause->culprit.trace;
    struct ls_named_site culprit = ls_cause_culprit(cause);
    for (size_t i = 0; i < trace->count; i++) {
        struct ls_named_site frame = ls_trace_at(trace, i);
        if (is_same_line(frame, culprit))
            return i;
        if (!is_named(frame))
            continue;
        *outermost = (int)i;
        if (*native == LS_NO_FRAME && frame.site->frame.kind == LS_FRAME_NATIVE)
            *native = (int)i;
    }
    return trace->count;
}

/* A task and its queuer have links of their own. */
int ls_trace_caller(const struct ls_trace *trace, size_t from, const char *culprit) {
    for (size_t i = from; i < trace->count; i++) {
        enum ls_frame_kind kind = trace->sites[i]->frame.kind;
        if (trace->sites[i]->role == LS_ROLE_APPLICATION &&
            strcmp(ls_trace_name(trace, i), culprit) != 0)
            return kind == LS_FRAME_TASK || kind == LS_FRAME_QUEUED_BY ? LS_NO_FRAME : (int)i;
    }
    return LS_NO_FRAME;
}

/* The job's first function outside the runtime, or else its first of all. */
static int find_awaited(const struct ls_trace *trace, size_t culprit) {
    int awaited = LS_NO_FRAME;
    for (size_t i = 0; i < culprit; i++) {
        const struct ls_site *site = trace->sites[i];
        if (site->frame.kind == LS_FRAME_JS && (*site->frame.function || *site->package) &&
            !strstr(site->frame.file, "node:internal/process/task_queues") &&
            (awaited == LS_NO_FRAME || site->role >= trace->sites[awaited]->role))
            awaited = (int)i;
    }
    return awaited;
}

/* Where only Node's own code ran, its innermost script says more than the C++ under that. */
static int find_innermost_script(const struct ls_trace *trace) {
    for (size_t i = 0; i < trace->count; i++) {
        if (trace->sites[i]->frame.kind == LS_FRAME_JS && *trace->sites[i]->frame.function)
            return (int)i;
    }
    return LS_NO_FRAME;
}

struct ls_related ls_no_related(void) {
    struct ls_related related;
    for (size_t link = 0; link < LS_LINK_COUNT; link++)
        related.frames[link] = LS_NO_FRAME;
    return related;
}

struct ls_related ls_find_related(const struct ls_cause *cause) {
    struct ls_related related = ls_no_related();
    const struct ls_trace *trace = cause->culprit.trace;
    if (!trace)
        return related;

    struct ls_named_site culprit = ls_cause_culprit(cause);
    int callee = LS_NO_FRAME, native = LS_NO_FRAME;
    size_t at = find_callees(cause, &callee, &native);
    bool awaits = culprit.site && ls_frame_is_awaiter(culprit.site->frame.kind);
    if (awaits)
        related.frames[LS_LINK_AWAITING] = find_awaited(trace, at);
    /* Between short jobs, what one sample was calling is chance. */
    if (cause->class.kind == LS_KIND_BLOCKED_CALLBACK) {
        if (culprit.site && !awaits)
            related.frames[LS_LINK_CALLING] = callee;
        /* A native callee or a system call already says where the time went. */
        if (!is_of_kind(trace, related.frames[LS_LINK_CALLING], LS_FRAME_NATIVE) &&
            !*cause->syscall)
            related.frames[LS_LINK_INSIDE] = native;
    }
    if (cause->culprit.is_runtimes)
        related.frames[LS_LINK_IN] = find_innermost_script(trace);
    related.frames[LS_LINK_CALLED_BY] = ls_trace_caller(trace, at, culprit.name);

    int task = ls_trace_find(trace, LS_FRAME_TASK);
    if (task != LS_NO_FRAME && strcmp(ls_trace_name(trace, task), culprit.name) != 0)
        related.frames[LS_LINK_IN_TASK] = task;
    related.frames[LS_LINK_QUEUED_BY] = ls_trace_find(trace, LS_FRAME_QUEUED_BY);
    return related;
}
