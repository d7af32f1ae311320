#include "stress/sweep.h"

enum {
    ATTEMPTS = 2,
    /* The first storm takes this part of the limit, so that it all but surely holds and three
     * doublings reach the limit. */
    FIRST_PART = 8,
    /* The search ends within this part of the breaking load, as finer trials would measure noise.
     */
    PRECISION_PART = 20,
};

/* Returns 1 if the load holds, 0 if it breaks the limit, or a failure. It must break it twice,
 * since one hiccup of the machine can do so at any load. */
static int holds(const struct ls_stress_plan *plan, ls_trial_fn *run, void *context,
                 struct ls_load load, struct ls_trials *trials) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct ls_trial *trial = &trials->all[trials->count];
        int rc = run(context, load, trial);
        if (rc < 0)
            return rc;
        trials->count++;
        if (ls_trial_holds(trial, plan->limit_ns)) {
            trials->held = (int)trials->count - 1;
            return 1;
        }
    }
    trials->broke = (int)trials->count - 1;
    return 0;
}

int ls_stress_sweep(const struct ls_stress_plan *plan, ls_trial_fn *run, void *context,
                    struct ls_trials *trials) {
    struct ls_load top = plan->load, load = ls_stress_load_for(plan, plan->limit_ns / FIRST_PART);
    uint64_t most = *ls_stress_swept(plan, &top), *size = ls_stress_swept(plan, &load);
    uint64_t held = 0, broke = 0;
    *trials = (struct ls_trials){.held = -1, .broke = -1};

    for (*size = LS_MIN(*size, most); trials->count + ATTEMPTS <= LS_MOST_TRIALS;) {
        int rc = holds(plan, run, context, load, trials);
        if (rc < 0)
            return rc;
        *(rc ? &held : &broke) = *size;
        if (broke ? broke - held <= LS_MAX(broke / PRECISION_PART, 1) : held == most)
            break;
        *size = broke ? held + (broke - held) / 2 : LS_MIN(2 * held, most);
    }
    return 0;
}
