#include "cli/options/process.h"

#include "core/number.h"

int ls_with_process(const struct ls_args *args,
                    int (*act)(const struct ls_args *args, struct ls_choice *choice,
                               struct ls_error *err)) {
    uint64_t pid;
    if (ls_number_parse(args->operands[0], &pid, NULL) < 0 || pid == 0 || pid > INT32_MAX)
        return ls_usage_error(args, "'%s' is not a process id; `pgrep -a node` lists Node's",
                              args->operands[0]);
    struct ls_choice choice;
    struct ls_error err;
    int rc = ls_choice_open(&choice, (pid_t)pid, &err),
        status = rc < 0 ? ls_command_fail(rc, &err) : 0;
    if (rc < 0)
        ls_choice_list(&choice, stderr, args->command->name);
    else if ((rc = act(args, &choice, &err)) < 0)
        status = ls_command_fail(rc, &err);
    ls_subject_close(&choice.subject);
    return status;
}
