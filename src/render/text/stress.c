/* The document of a stress, and its tables. */
#include "cli/stress/stress.h"
#include "render/text/table.h"

static const struct {
    const char *key, *title;
} victims[LS_VICTIM_COUNT] = {
    [LS_VICTIM_TIMER] = {"timer", "1 ms timer"},
    [LS_VICTIM_POOL] = {"pool", "empty pool job"},
    [LS_VICTIM_ECHO] = {"echo", "echo client"},
};

static json_t *ms(double ns) {
    return json_real((double)(uint64_t)ns / LS_MS);
}

static json_t *count_or_null(uint64_t count) {
    return count ? json_integer((json_int_t)count) : json_null();
}

json_t *ls_stress_plan_json(const struct ls_stress_plan *plan) {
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
            json_object_set_new(object, victims[i].key,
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

json_t *ls_stress_run_json(const struct ls_stress *stress) {
    const struct ls_stress_plan *plan = &stress->plan;
    json_t *run =
        json_pack("{ss?}", "policy", plan->on_node ? NULL : ls_policy_names[plan->policy]);
    json_object_update_new(run, plan->limit_ns ? sweep_json(stress) : trial_json(stress, 0));
    json_object_set_new(run, "calm", victims_json(&stress->calm));
    return run;
}

struct ls_phrase ls_stress_load_text(const json_t *load) {
    struct ls_phrase text = {""};
    double work_ms = ls_get_number(load, "work_ms");
    ls_phrase_add(&text, "%s job%s of ", ls_show_count(load, "jobs").text,
                  ls_plural(ls_get_count(load, "jobs")));
    if (work_ms > 0 && work_ms < 1)
        ls_phrase_add(&text, "%g \u00b5s", work_ms * 1000);
    else
        ls_phrase_add(&text, "%s", ls_format_ms(work_ms).text);
    return text;
}

static void print_heading(struct ls_terminal *out, const json_t *document) {
    struct ls_phrase line = {""};
    ls_phrase_add(&line, "%s storm on %s: ", ls_get_text(document, "kind"),
                  *ls_get_text(document, "runtime") == 'n' ? "Node" : "the built-in loop");
    if (ls_get(document, "limit_ms"))
        ls_phrase_add(&line, "up to ");
    ls_phrase_add(&line, "%s, %s", ls_stress_load_text(document).text,
                  ls_get_flag(document, "chain") ? "one by one" : "all at once");
    if (ls_get(document, "yield_after_ms"))
        ls_phrase_add(&line, ", yielding after %s", ls_show_ms(document, "yield_after_ms").text);
    if (ls_get(document, "yield_after_jobs"))
        ls_phrase_add(&line, ", yielding after %s",
                      ls_show_count(document, "yield_after_jobs").text);
    if (ls_get(document, "max_per_phase"))
        ls_phrase_add(&line, ", at most %s a phase", ls_show_count(document, "max_per_phase").text);
    ls_paragraph(out, LS_BOLD, 0, "%s", line.text);
    ls_print(out, LS_PLAIN, "\n");
}

static void print_victims(struct ls_terminal *out, const json_t *run) {
    struct libscols_table *table =
        LS_TABLE("victim", ">waits", ">p50", ">p90", ">p99", ">max", ">p99 when calm");
    for (size_t i = 0; i < LS_VICTIM_COUNT; i++) {
        const json_t *waits = ls_get(ls_get(run, "victims"), victims[i].key);
        if (waits)
            LS_ROW(table, victims[i].title, ls_show_count(waits, "count").text,
                   ls_show_ms(waits, "p50_ms").text, ls_show_ms(waits, "p90_ms").text,
                   ls_show_ms(waits, "p99_ms").text, ls_show_ms(waits, "max_ms").text,
                   ls_show_ms(ls_get(ls_get(run, "calm"), victims[i].key), "p99_ms").text);
    }
    ls_table_print(out, table);
    ls_print(out, LS_PLAIN, "\nThe storm lasted %s", ls_show_ms(run, "storm_ms").text);
    if (ls_get_count(run, "yields"))
        ls_print(out, LS_PLAIN, " and yielded %s time%s", ls_show_count(run, "yields").text,
                 ls_plural(ls_get_count(run, "yields")));
    ls_print(out, LS_PLAIN, ".\n");
}

static const json_t *waits_of(const json_t *trial, enum ls_victim victim) {
    return ls_get(ls_get(trial, "victims"), victims[victim].key);
}

static struct ls_text p99_of(const json_t *trial, enum ls_victim victim) {
    return ls_show_ms(waits_of(trial, victim), "p99_ms");
}

/* The last heading of a table of trials; NULL leaves that column out. */
static const char *pool_heading(const json_t *trials) {
    return waits_of(json_array_get(trials, 0), LS_VICTIM_POOL) ? ">pool p99" : NULL;
}

static void print_comparison(struct ls_terminal *out, const json_t *runs) {
    struct libscols_table *table = LS_TABLE("policy", ">run", "finding", ">storm", ">yields",
                                            ">timer p99", ">echo p99", pool_heading(runs));
    LS_EACH(run, runs) {
        const json_t *finding = json_array_get(ls_get(run, "findings"), 0);
        LS_ROW(table, ls_get_text(run, "policy"), ls_show_id(run, "run").text,
               finding ? ls_get_text(finding, "kind") : "none", ls_show_ms(run, "storm_ms").text,
               ls_show_count(run, "yields").text, p99_of(run, LS_VICTIM_TIMER).text,
               p99_of(run, LS_VICTIM_ECHO).text, p99_of(run, LS_VICTIM_POOL).text);
    }
    ls_table_print(out, table);
    ls_print(out, LS_DIM, "\nEach run in full: loopscope report --run ID\n");
}

static void print_trials(struct ls_terminal *out, const json_t *trials, double limit_ms) {
    struct libscols_table *table =
        LS_TABLE(">load", "limit", ">storm", ">timer p99", ">echo p99", pool_heading(trials));
    LS_EACH(trial, trials) {
        LS_ROW(table, ls_stress_load_text(trial).text,
               ls_get_number(trial, "p99_ms") > limit_ms ? "broke" : "held",
               ls_show_ms(trial, "storm_ms").text, p99_of(trial, LS_VICTIM_TIMER).text,
               p99_of(trial, LS_VICTIM_ECHO).text, p99_of(trial, LS_VICTIM_POOL).text);
    }
    ls_table_print(out, table);
    ls_print(out, LS_PLAIN, "\n");
}

static void print_breaking_point(struct ls_terminal *out, const json_t *run, double limit_ms,
                                 bool compared) {
    const json_t *held = ls_get(ls_get(run, "sweep"), "held");
    const json_t *broke = ls_get(ls_get(run, "sweep"), "broke");
    struct ls_phrase line = {""};
    if (compared)
        ls_phrase_add(&line, "%s: ", ls_get_text(run, "policy"));
    if (broke)
        ls_phrase_add(&line, "Breaking point: %s, at which p99 is %s. ",
                      ls_stress_load_text(broke).text, ls_show_ms(broke, "p99_ms").text);
    else
        ls_phrase_add(&line, "No breaking point. ");
    ls_phrase_add(&line, "The %s limit ", ls_format_ms(limit_ms).text);
    if (held)
        ls_phrase_add(&line, "held up to %s", ls_stress_load_text(held).text);
    else
        ls_phrase_add(&line, "never held");
    ls_paragraph(out, broke ? LS_BOLD : LS_GOOD, 0, "%s (run %s).", line.text,
                 ls_show_id(run, "run").text);
}

void ls_stress_render(struct ls_terminal *out, const json_t *document) {
    const json_t *runs = ls_get(document, "runs"), *first = json_array_get(runs, 0);
    bool compared = json_array_size(runs) > 1;
    print_heading(out, document);
    if (!ls_get(document, "limit_ms")) {
        if (compared)
            print_comparison(out, runs);
        else
            print_victims(out, first);
        return;
    }
    double limit_ms = ls_get_number(document, "limit_ms");
    if (!compared)
        print_trials(out, ls_get(ls_get(first, "sweep"), "trials"), limit_ms);
    LS_EACH(run, runs) {
        print_breaking_point(out, run, limit_ms, compared);
    }
}
