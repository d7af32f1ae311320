#include "stress/plan.h"

#include <errno.h>

#include "core/format.h"

const struct ls_storm_info ls_storms[LS_STORM_COUNT] = {
    [LS_STORM_MICROTASK] = {"microtask", "stress microtask", {5000, 100 * LS_US}},
    [LS_STORM_TICK] = {"tick", "stress tick", {5000, 100 * LS_US}},
    [LS_STORM_MIXED] = {"mixed", "stress tick or microtask", {5000, 100 * LS_US}},
    [LS_STORM_TIMERS] = {"timers", "stress timer", {5000, 100 * LS_US}},
    [LS_STORM_IMMEDIATE] = {"immediate", "stress immediate", {5000, 100 * LS_US}},
    [LS_STORM_BLOCKING] = {"blocking", "stress callback", {2, 250 * LS_MS}},
    [LS_STORM_THREADPOOL] = {"threadpool", "stress pool job", {64, 20 * LS_MS}},
};

const char *const ls_policy_names[LS_POLICY_COUNT] = {"node", "node-legacy", "browser"};

/* Jobs that wait together take memory, in Node some hundreds of bytes each. */
static uint64_t most_jobs(const struct ls_stress_plan *plan) {
    if (plan->storm == LS_STORM_THREADPOOL)
        return 100000;
    return plan->on_node && !plan->chain ? 1000000 : 10000000;
}

/* In a chain, these kinds go from one job to the next through a timer, which can take 1 ms. */
static uint64_t job_ns(const struct ls_stress_plan *plan, uint64_t work_ns) {
    bool waits =
        plan->chain && (plan->storm == LS_STORM_BLOCKING || plan->storm == LS_STORM_TIMERS ||
                        plan->storm == LS_STORM_THREADPOOL);
    return waits ? LS_MAX(work_ns, LS_MS) : work_ns;
}

uint64_t ls_stress_storm_ns(const struct ls_stress_plan *plan, struct ls_load load) {
    uint64_t ns;
    return __builtin_mul_overflow(load.jobs, job_ns(plan, load.work_ns), &ns) ? UINT64_MAX : ns;
}

int ls_stress_check(const struct ls_stress_plan *plan, struct ls_error *err) {
    struct ls_load load = plan->load;
    if (load.jobs > most_jobs(plan))
        return ls_fail(err, -EINVAL, "--jobs: this storm can have at most %s",
                       ls_format_count(most_jobs(plan)).text);
    if (ls_stress_storm_ns(plan, load) <= LS_STORM_MOST_NS)
        return 0;
    return ls_fail(err, -EINVAL, "%s job%s of %s would take over %s; lower --jobs or --work",
                   ls_format_count(load.jobs).text, ls_plural(load.jobs),
                   ls_format_ns((double)job_ns(plan, load.work_ns)).text,
                   ls_format_ns(LS_STORM_MOST_NS).text);
}

uint64_t *ls_stress_swept(const struct ls_stress_plan *plan, struct ls_load *load) {
    return plan->storm == LS_STORM_BLOCKING ? &load->work_ns : &load->jobs;
}

struct ls_load ls_stress_load_for(const struct ls_stress_plan *plan, uint64_t ns) {
    const uint64_t empty_job_ns = 50;
    struct ls_load load = plan->load;
    ns = LS_MIN(ns, LS_STORM_MOST_NS);
    if (plan->storm == LS_STORM_BLOCKING) {
        load.work_ns = LS_MIN(ns, LS_STORM_MOST_NS / load.jobs);
    } else {
        uint64_t jobs = ns / LS_MAX(job_ns(plan, load.work_ns), empty_job_ns);
        load.jobs = LS_MAX(LS_MIN(jobs, most_jobs(plan)), 1);
    }
    return load;
}
