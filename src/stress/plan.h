/* What a stress is asked to do, and the limits that make it end by itself. */
#ifndef LS_STRESS_PLAN_H
#define LS_STRESS_PLAN_H

#include <limits.h>

#include "core/error.h"
#include "loop/loopscope.h"

enum ls_storm {
    LS_STORM_MICROTASK,
    LS_STORM_TICK,
    LS_STORM_MIXED,
    LS_STORM_TIMERS,
    LS_STORM_IMMEDIATE,
    LS_STORM_BLOCKING,
    LS_STORM_THREADPOOL,
    LS_STORM_COUNT,
};

struct ls_load {
    uint64_t jobs, work_ns;
};

struct ls_storm_info {
    const char *name;    /* Also the key in stress-storm.cjs. */
    const char *job;     /* The name of its tasks. */
    struct ls_load load; /* The default: about half a second's worth. */
};

extern const struct ls_storm_info ls_storms[LS_STORM_COUNT];

enum { LS_POLICY_COUNT = LOOPSCOPE_BROWSER + 1 };
extern const char *const ls_policy_names[LS_POLICY_COUNT];

#define LS_STORM_MOST_NS (60 * LS_SECOND)

/* Holds no pointers, since it is passed to another process. */
struct ls_stress_plan {
    enum ls_storm storm;
    struct ls_load load; /* In a sweep, the most that is tried. */
    bool chain;          /* Each job queues the next; otherwise all are queued at once. */
    uint64_t limit_ns;   /* A sweep's limit on the victims' p99; 0 for a single storm. */

    bool on_node;
    char script[PATH_MAX]; /* Node's workload. */

    enum loopscope_policy policy; /* This and the rest set up the built-in loop. */
    uint64_t yield_after_ns, yield_after_jobs;
    uint32_t max_per_phase;
};

/* How a plan went that was injected into the user's program. */
struct ls_injection {
    uint64_t storms; /* Those that started. */
    int status;      /* The program's. */
    bool ended_by_stress;
};

/* The least time that a storm's jobs take, one after another. Saturates. */
uint64_t ls_stress_storm_ns(const struct ls_stress_plan *plan, struct ls_load load);

/* Fails with -EINVAL if the plan's load is absurd. */
int ls_stress_check(const struct ls_stress_plan *plan, struct ls_error *err);

/* The part of `load` that a sweep raises: the work of blocking jobs, the number of any others. */
uint64_t *ls_stress_swept(const struct ls_stress_plan *plan, struct ls_load *load);

/* The allowed load, differing from the plan's only in that part, that takes about `ns`. */
struct ls_load ls_stress_load_for(const struct ls_stress_plan *plan, uint64_t ns);

#endif
