#include "render/text/stress.h"

#include "analysis/amount.h"
#include "render/text/table.h"

static const char *const victim_titles[LS_VICTIM_COUNT] = {[LS_VICTIM_TIMER] = "1 ms timer",
                                                           [LS_VICTIM_POOL] = "empty pool job",
                                                           [LS_VICTIM_ECHO] = "echo client"};

struct ls_phrase ls_text_load(struct ls_load load) {
    struct ls_phrase text = {""};
    ls_phrase_add(&text, "%s job%s of ", ls_format_count(load.jobs).text, ls_plural(load.jobs));
    if (load.work_ns > 0 && load.work_ns < LS_MS)
        ls_phrase_add(&text, "%g \u00b5s", (double)load.work_ns / LS_US);
    else
        ls_phrase_add(&text, "%s", ls_show_ns((double)load.work_ns).text);
    return text;
}

static void print_heading(struct ls_terminal *out, const struct ls_stress_plan *plan) {
    struct ls_phrase line = {""};
    ls_phrase_add(&line, "%s storm on %s: %s%s, %s", ls_storms[plan->storm].name,
                  plan->on_node ? "Node" : "the built-in loop", plan->limit_ns ? "up to " : "",
                  ls_text_load(plan->load).text, plan->chain ? "one by one" : "all at once");
    if (plan->yield_after_ns)
        ls_phrase_add(&line, ", yielding after %s", ls_show_ns((double)plan->yield_after_ns).text);
    if (plan->yield_after_jobs)
        ls_phrase_add(&line, ", yielding after %s", ls_format_count(plan->yield_after_jobs).text);
    if (plan->max_per_phase)
        ls_phrase_add(&line, ", at most %s a phase", ls_format_count(plan->max_per_phase).text);
    ls_paragraph(out, LS_BOLD, 0, "%s", line.text);
    ls_print(out, LS_PLAIN, "\n");
}

static struct ls_text p99_of(const struct ls_trial *trial, enum ls_victim victim) {
    return ls_show_ns(trial->victims[victim].count ? trial->victims[victim].p99_ns : NAN);
}

static void print_victims(struct ls_terminal *out, const struct ls_stress *stress) {
    const struct ls_trial *trial = stress->trials.all;
    struct libscols_table *table =
        LS_TABLE("victim", ">waits", ">p50", ">p90", ">p99", ">max", ">p99 when calm");
    for (enum ls_victim i = 0; i < LS_VICTIM_COUNT; i++) {
        const struct ls_suffering *waits = &trial->victims[i];
        if (waits->count)
            LS_ROW(table, victim_titles[i], ls_format_count(waits->count).text,
                   ls_show_ns(waits->p50_ns).text, ls_show_ns(waits->p90_ns).text,
                   ls_show_ns(waits->p99_ns).text, ls_show_ns(waits->max_ns).text,
                   p99_of(&stress->calm, i).text);
    }
    ls_table_print(out, table);
    ls_print(out, LS_PLAIN, "\nThe storm lasted %s", ls_show_ns((double)trial->storm_ns).text);
    if (trial->yields && !stress->plan.on_node)
        ls_print(out, LS_PLAIN, " and yielded %s time%s", ls_format_count(trial->yields).text,
                 ls_plural(trial->yields));
    ls_print(out, LS_PLAIN, ".\n");
}

/* The last heading of a table of trials; NULL leaves that column out. */
static const char *pool_heading(const struct ls_stress *stress) {
    return stress->trials.all->victims[LS_VICTIM_POOL].count ? ">pool p99" : NULL;
}

static void print_comparison(struct ls_terminal *out, const struct ls_stress *stresses,
                             const struct ls_report *reports, size_t count) {
    struct libscols_table *table = LS_TABLE("policy", ">run", "finding", ">storm", ">yields",
                                            ">timer p99", ">echo p99", pool_heading(stresses));
    for (size_t i = 0; i < count; i++) {
        const struct ls_trial *trial = stresses[i].trials.all;
        const struct ls_finding *finding = reports[i].findings;
        LS_ROW(table, ls_policy_names[stresses[i].plan.policy],
               ls_show_id(reports[i].scope.run.id).text,
               finding ? ls_kinds[finding->key.kind].name : "none",
               ls_show_ns((double)trial->storm_ns).text, ls_format_count(trial->yields).text,
               p99_of(trial, LS_VICTIM_TIMER).text, p99_of(trial, LS_VICTIM_ECHO).text,
               p99_of(trial, LS_VICTIM_POOL).text);
    }
    ls_table_print(out, table);
    ls_print(out, LS_DIM, "\nEach run in full: loopscope report --run ID\n");
}

static void print_trials(struct ls_terminal *out, const struct ls_stress *stress) {
    struct libscols_table *table =
        LS_TABLE(">load", "limit", ">storm", ">timer p99", ">echo p99", pool_heading(stress));
    for (size_t i = 0; i < stress->trials.count; i++) {
        const struct ls_trial *trial = &stress->trials.all[i];
        LS_ROW(table, ls_text_load(trial->load).text,
               ls_trial_holds(trial, stress->plan.limit_ns) ? "held" : "broke",
               ls_show_ns((double)trial->storm_ns).text, p99_of(trial, LS_VICTIM_TIMER).text,
               p99_of(trial, LS_VICTIM_ECHO).text, p99_of(trial, LS_VICTIM_POOL).text);
    }
    ls_table_print(out, table);
    ls_print(out, LS_PLAIN, "\n");
}

static void print_breaking_point(struct ls_terminal *out, const struct ls_stress *stress,
                                 int64_t run, bool compared) {
    const struct ls_trials *trials = &stress->trials;
    const struct ls_trial *broke = trials->broke < 0 ? NULL : &trials->all[trials->broke];
    struct ls_phrase line = {""};
    if (compared)
        ls_phrase_add(&line, "%s: ", ls_policy_names[stress->plan.policy]);
    if (broke)
        ls_phrase_add(&line, "Breaking point: %s, at which p99 is %s. ",
                      ls_text_load(broke->load).text, ls_show_ns(ls_trial_p99_ns(broke)).text);
    else
        ls_phrase_add(&line, "No breaking point. ");
    ls_phrase_add(&line, "The %s limit ", ls_show_ns((double)stress->plan.limit_ns).text);
    if (trials->held >= 0)
        ls_phrase_add(&line, "held up to %s", ls_text_load(trials->all[trials->held].load).text);
    else
        ls_phrase_add(&line, "never held");
    ls_paragraph(out, broke ? LS_BOLD : LS_GOOD, 0, "%s (run %s).", line.text,
                 ls_show_id(run).text);
}

void ls_text_stress(struct ls_terminal *out, const struct ls_stress *stresses,
                    const struct ls_report *reports, size_t count) {
    bool compared = count > 1, swept = stresses->plan.limit_ns;
    print_heading(out, &stresses->plan);
    if (!swept && compared)
        print_comparison(out, stresses, reports, count);
    else if (!swept)
        print_victims(out, stresses);
    else if (!compared)
        print_trials(out, stresses);
    for (size_t i = 0; swept && i < count; i++)
        print_breaking_point(out, &stresses[i], reports[i].scope.run.id, compared);
}
