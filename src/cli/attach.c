#include "session/attach.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/options/listen.h"
#include "cli/options/probe.h"
#include "cli/options/process.h"
#include "daemon/claim.h"

enum { DURATION = LS_PROBE_OPTION_COUNT, QUIET, SPOOL, DETACH, LISTEN };

static const struct ls_option options[] = {
    LS_PROBE_OPTIONS,
    [DURATION] = {"duration", "Detach after this long", LS_OPTION_DURATION, .value_name = "D",
                  .least = LS_MS},
    [QUIET] = {"quiet", "Print neither progress nor the report", .letter = 'q'},
    [SPOOL] = {"spool", "Hand the process to the daemon with this spool, or with the default one",
               LS_OPTION_TEXT, .value_name = "[DIR]", .may_lack_value = true},
    [DETACH] = {"detach", "Take it back from the daemon, and record nothing",
                .type = LS_OPTION_FLAG},
    [LISTEN] = LS_LISTEN_OPTIONS(NULL),
};

static int attach(const struct ls_args *args, struct ls_choice *choice, struct ls_error *err) {
    const struct ls_value *values = args->values;
    struct ls_recording recording = ls_recording_of(args);
    recording.listen = ls_listen_of(&values[LISTEN]);
    recording.duration_ns = values[DURATION].number;
    recording.quiet = values[QUIET].given;
    char spool[PATH_MAX];
    if (values[DETACH].given)
        return ls_attach_end(&choice->subject, err);
    if (!values[SPOOL].given) {
        int rc = ls_attach_run(&choice->subject, &recording, err);
        if (rc == 0 && !recording.quiet)
            ls_choice_list(choice, stdout, "attach");
        return rc;
    }
    int rc = ls_spool_choose(values[SPOOL].text, spool, err);
    /* A daemon that starts later will find it there. */
    if (rc == 0 && mkdir(spool, 0700) < 0 && errno != EEXIST)
        rc = ls_fail(err, -EIO, "cannot make the spool %s: %s", spool, strerror(errno));
    return rc < 0 ? rc : ls_attach_to_spool(&choice->subject, &recording, spool, err);
}

static int run(const struct ls_args *args) {
    const struct ls_value *values = args->values;
    if (values[SPOOL].given && values[LISTEN].given)
        return ls_usage_error(args, "with --spool, it is the daemon that listens");
    if (values[SPOOL].given && values[DETACH].given)
        return ls_usage_error(args, "give --spool or --detach, not both");
    return ls_with_process(args, attach);
}

const struct ls_command ls_cmd_attach = {
    .name = "attach",
    .summary = "Record a process that is already running, then report",
    .operands = "PID",
    .description =
        "Loads the probe into a running Node process, and records it and its workers as `run` "
        "would, until Ctrl-C, --duration or its end. Then it takes the probe out and prints the "
        "report. The probe also leaves if loopscope is killed.\n"
        "Where the probe cannot enter, it says why and watches from outside: stalls with their "
        "length, phase and stack. A process whose loop is stuck gets a dump first. It takes the "
        "right to trace the process: often, sudo.",
    .example = "loopscope attach --duration 30s 4242\n"
               "loopscope attach --listen 9464 4242\n"
               "sudo loopscope attach --spool /run/loopscope 4242",
    .least_operands = 1,
    .most_operands = 1,
    LS_OPTIONS(options),
    .run = run,
};
