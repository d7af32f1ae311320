/* The PID that `dump` and `attach` take. */
#ifndef LS_CLI_OPTIONS_PROCESS_H
#define LS_CLI_OPTIONS_PROCESS_H

#include "cli/options/command.h"
#include "session/choice.h"

/* Opens the process that the first operand names, calls `act`, and returns the exit status. */
int ls_with_process(const struct ls_args *args,
                    int (*act)(const struct ls_args *args, struct ls_choice *choice,
                               struct ls_error *err));

#endif
