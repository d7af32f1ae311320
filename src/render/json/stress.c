#include "render/json/stress.h"

#include "render/json/report.h"

static const char *const victim_keys[LS_VICTIM_COUNT] = {
    [LS_VICTIM_TIMER] = "timer", [LS_VICTIM_POOL] = "pool", [LS_VICTIM_ECHO] = "echo"};

static json_t *ms(double ns) {
    return json_real((double)(uint64_t)ns / LS_MS);
}

static json_t *count_or_null(uint64_t count) {
    return count ? json_integer((json_int_t)count) : json_null();
}

static json_t *plan_json(const struct ls_stress_plan *plan) {
    return json_pack(
        "{ss ss sI so sb so so so so}", "kind", ls_storms[plan->storm].name, "runtime",
        plan->on_node ? "node" : "builtin", "jobs", (json_int_t)plan->load.jobs, "work_ms",
        ms((double)plan->load.work_ns), "chain", plan->chain, "yield_after_ms",
        plan->yield_after_ns ? ms((double)plan->yield_after_ns) : json_null(), "yield_after_jobs",
        count_or_null(plan->yield_after_jobs), "max_per_phase", count_or_null(plan->max_per_phase),
        "limit_ms", plan->limit_ns ? ms((double)plan->limit_ns) : json_null());
}

static json_t *victims_json(const struct ls_trial *trial) {
    json_t *object = json_object();
    for (size_t i = 0; i < LS_VICTIM_COUNT; i++) {
        const struct ls_suffering *waits = &trial->victims[i];
        if (waits->count)
            json_object_set_new(object, victim_keys[i],
                                json_pack("{sI so so so so}", "count", (json_int_t)waits->count,
                                          "p50_ms", ms(waits->p50_ns), "p90_ms", ms(waits->p90_ns),
                                          "p99_ms", ms(waits->p99_ns), "max_ms",
                                          ms(waits->max_ns)));
    }
    return object;
}

static json_t *trial_json(const struct ls_stress *stress, int index) {
    if (index < 0)
        return json_null();
    const struct ls_trial *trial = &stress->trials.all[index];
    return json_pack("{sI so so so so so}", "jobs", (json_int_t)trial->load.jobs, "work_ms",
                     ms((double)trial->load.work_ns), "storm_ms", ms((double)trial->storm_ns),
                     "yields",
                     stress->plan.on_node ? json_null() : json_integer((json_int_t)trial->yields),
                     "p99_ms", ms(ls_trial_p99_ns(trial)), "victims", victims_json(trial));
}

static json_t *sweep_json(const struct ls_stress *stress) {
    json_t *trials = json_array();
    for (size_t i = 0; i < stress->trials.count; i++)
        json_array_append_new(trials, trial_json(stress, (int)i));
    return json_pack("{s{so so so}}", "sweep", "held", trial_json(stress, stress->trials.held),
                     "broke", trial_json(stress, stress->trials.broke), "trials", trials);
}

static json_t *run_json(const struct ls_stress *stress) {
    const struct ls_stress_plan *plan = &stress->plan;
    json_t *run =
        json_pack("{ss?}", "policy", plan->on_node ? NULL : ls_policy_names[plan->policy]);
    json_object_update_new(run, plan->limit_ns ? sweep_json(stress) : trial_json(stress, 0));
    json_object_set_new(run, "calm", victims_json(&stress->calm));
    return run;
}

static json_t *put_findings(json_t *run, const struct ls_report *report) {
    ls_put(run, "run", json_integer(report->scope.run.id));
    ls_put(run, "findings", ls_json_findings(report));
    return run;
}

json_t *ls_json_stress(const struct ls_stress *stresses, const struct ls_report *reports,
                       size_t count) {
    json_t *document = plan_json(&stresses->plan), *runs = json_array();
    for (size_t i = 0; i < count; i++)
        ls_append(runs, put_findings(run_json(&stresses[i]), &reports[i]));
    ls_put(document, "runs", runs);
    return document;
}

json_t *ls_json_injection(const struct ls_stress_plan *plan, const struct ls_injection *injection,
                          const struct ls_report *report) {
    json_t *document = plan_json(plan);
    json_t *run = json_pack("{sI si sb}", "storms", (json_int_t)injection->storms, "status",
                            injection->status, "ended_by_stress", injection->ended_by_stress);
    ls_put(document, "runs", json_pack("[o]", put_findings(run, report)));
    return document;
}
