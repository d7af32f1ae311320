/* What held a loop: the verdict on one callback, drain or stall, or on one period of saturation. A
 * cause is a value that points only into its scope. */
#ifndef LS_ANALYSIS_CAUSES_CAUSE_H
#define LS_ANALYSIS_CAUSES_CAUSE_H

#include "analysis/causes/judge.h"
#include "analysis/phrase.h"

enum ls_cpu_state { LS_CPU_UNKNOWN, LS_CPU_RUNNING, LS_CPU_ASLEEP };

struct ls_cause {
    int64_t stall; /* 0 for a saturated loop. */
    const struct ls_loop_row *loop;
    struct ls_class class;
    uint64_t start_ns, duration_ns, suspended_ns; /* A saturated loop has only the first. */
    enum ls_cpu_state cpu;
    char syscall[LS_SYSCALL_NAME_BYTES]; /* The call that it slept in, or "". */
    const char *target;                  /* What that call waited on, or "". */
    const struct ls_route *route;        /* Of the request in whose context it ran, or NULL. */
    struct ls_trace_context trace;
    struct ls_culprit culprit;
    const char *caller; /* The nearest named function that called the culprit, or NULL. */
};

/* The cause in hand, which must have been blamed. */
struct ls_cause ls_cause_of(struct ls_scope *scope, const struct ls_judged *judged);

/* A stall with its causes. It too points only into its scope. */
struct ls_incident {
    struct ls_cause lead;
    uint64_t start_ns, duration_ns, suspended_ns;
    bool ended, open;
    uint64_t in_flight, waited; /* As in `struct ls_traffic`. */
    size_t count;
    const struct ls_cause *several; /* In order, the lead among them; NULL if there is only that. */
};

/* Blames each cause. The one in hand leads, and is in hand again afterwards. */
struct ls_incident ls_incident_of(struct ls_scope *scope, struct ls_judged *judged);

static inline const struct ls_cause *ls_incident_causes(const struct ls_incident *incident) {
    return incident->several ? incident->several : &incident->lead;
}

/* How long the thread was blocked, without the garbage collector's waits for its helper threads.
 * The stall's samples must have been read. */
uint64_t ls_asleep_ns(const struct ls_judged *judged);

static inline bool ls_cause_is_note(const struct ls_cause *cause) {
    return cause->class.standing != LS_STANDING_FAULT;
}

/* Whether a package's promises were one long microtask or a chain of them is the package's affair,
 * and varies from one call to the next. This gives one kind for both. */
static inline enum ls_kind ls_kind_to_group_by(enum ls_kind kind, const struct ls_site *culprit) {
    bool is_packages = culprit && (culprit->role == LS_ROLE_DEPENDENCY ||
                                   ls_frame_is_awaiter(culprit->frame.kind));
    return is_packages && kind == LS_KIND_MICROTASK_STARVATION ? LS_KIND_BLOCKED_CALLBACK : kind;
}

/* Without a site if no code can be blamed. */
struct ls_named_site ls_cause_culprit(const struct ls_cause *cause);

/* The names of the phase and the queue; "" where it has none. */
const char *ls_cause_phase(const struct ls_cause *cause);
const char *ls_cause_queue(const struct ls_cause *cause);

/* "Microtask starvation". */
const char *ls_cause_title(const struct ls_cause *cause);

/* "412 ms in the poll phase". */
struct ls_phrase ls_cause_extent(const struct ls_cause *cause);

/* Both of those, and whether it never finished. */
struct ls_phrase ls_cause_headline(const struct ls_cause *cause);

#endif
