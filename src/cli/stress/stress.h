/* The parts of `loopscope stress`. Those that run something return the exit status. */
#ifndef LS_CLI_STRESS_H
#define LS_CLI_STRESS_H

#include "cli/reader.h"
#include "stress/driver.h"

/* With this and a descriptor in place of KIND, the command is the driver of a recorded stress. */
#define LS_STRESS_DRIVER_OPERAND "_driver"

/* Records the plan as one run, or as one for each policy, and shows the results. */
int ls_stress_measure(const struct ls_args *args, const struct ls_stress_plan *plan,
                      bool all_policies);
int ls_stress_be_driver(const char *descriptor);

struct ls_storm_schedule {
    uint64_t after_ns, every_ns, times;
    uint64_t duration_ns; /* When the program is ended. */
};

int ls_stress_into(const struct ls_args *args, const struct ls_stress_plan *plan,
                   struct ls_storm_schedule schedule, char *const *program);

/* The path of one of the installed Node scripts. */
int ls_stress_find_script(const char *name, char path[PATH_MAX], struct ls_error *err);

#endif
