/* The driver: the process that a stress records. It starts the workload as its child, is the echo
 * client, and runs the plan's storms. */
#ifndef LS_STRESS_DRIVER_H
#define LS_STRESS_DRIVER_H

#include "stress/sweep.h"

/* Lives in memory that the command and the driver share. */
struct ls_stress {
    struct ls_stress_plan plan;
    bool show_progress; /* On stderr, which is a terminal. */

    bool finished; /* Otherwise `error` says why, unless the driver was killed. */
    struct ls_error error;
    struct ls_trial calm;    /* Before any storm. */
    struct ls_trials trials; /* Just one, unless the plan is a sweep. */
};

/* Call in a process that has no other thread or child. */
void ls_stress_drive(struct ls_stress *stress);

#endif
