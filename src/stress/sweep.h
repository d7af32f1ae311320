/* Finding the load at which a latency limit breaks. */
#ifndef LS_STRESS_SWEEP_H
#define LS_STRESS_SWEEP_H

#include "stress/victims.h"

enum { LS_MOST_TRIALS = 96 };

struct ls_trials {
    size_t count;
    struct ls_trial all[LS_MOST_TRIALS]; /* In the order tried. */
    /* Indexes, or -1: the highest load within the limit, and the lowest over it. */
    int held, broke;
};

/* Runs one storm, as ls_stress_observe does. */
typedef int ls_trial_fn(void *context, struct ls_load load, struct ls_trial *trial);

/* Doubles the load, up to the plan's, until the limit breaks, then narrows that down to 5%. Returns
 * 0 or the first failure of `run`. */
int ls_stress_sweep(const struct ls_stress_plan *plan, ls_trial_fn *run, void *context,
                    struct ls_trials *trials);

#endif
