#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options/probe.h"
#include "daemon/claim.h"
#include "launch/environment.h"
#include "launch/program.h"
#include "render/text/terminal.h"

enum { SPOOL = LS_PROBE_OPTION_COUNT };

static const struct ls_option options[] = {
    LS_PROBE_OPTIONS,
    [SPOOL] = {"spool", "The daemon's spool (default: as for `loopscope daemon`)", LS_OPTION_TEXT,
               .value_name = "DIR"},
};

/* The program must start whether or not it can be measured, so this only warns. */
static bool choose_spool(const char *given, char spool[PATH_MAX]) {
    struct ls_error err;
    if (ls_spool_choose(given, spool, &err) < 0) {
        ls_complain("the program will not be recorded: %s", err.message);
        return false;
    }
    /* A daemon that starts later will find it there. */
    if ((mkdir(spool, 0700) < 0 && errno != EEXIST) || access(spool, W_OK | X_OK) < 0)
        ls_complain("the program will not be recorded: cannot write to the spool %s: %s", spool,
                    strerror(errno));
    return true;
}

static int run(const struct ls_args *args) {
    const struct ls_value *values = args->values;
    char spool[PATH_MAX];
    const struct ls_probe_settings settings = {
        .spool = choose_spool(values[SPOOL].text, spool) ? spool : NULL,
        .service = values[LS_PROBE_SERVICE].text,
        .without = values[LS_PROBE_WITHOUT].text,
        .threshold_ns = values[LS_PROBE_THRESHOLD].number,
        .sample_hz = values[LS_PROBE_SAMPLE_HZ].text,
        .trace = values[LS_PROBE_TRACE].given,
    };
    char **environment = NULL;
    struct ls_error err;
    int rc = ls_environment_make(&settings, &environment, &err);
    if (rc == -EINVAL)
        return ls_command_fail(rc, &err);
    if (rc < 0)
        ls_complain("the program will not be recorded: %s", err.message);

    execvpe(args->operands[0], args->operands, environment ? environment : environ);
    int status = ls_program_explain_failure(args->operands[0], errno, &err);
    ls_complain("%s", err.message);
    ls_environment_free(environment);
    return status;
}

const struct ls_command ls_cmd_exec = {
    .name = "exec",
    .summary = "Become a program with the probes loaded, for a daemon",
    .operands = "-- CMD...",
    .description =
        "Replaces itself with CMD, which keeps this process's id. CMD and its "
        "descendants write to the spool, where `loopscope daemon` collects them, whether "
        "it starts before or after.",
    .example = "loopscope exec --service checkout -- node server.js",
    .takes = LS_TAKES_PROGRAM,
    .least_operands = 1,
    LS_OPTIONS(options),
    .run = run,
};
