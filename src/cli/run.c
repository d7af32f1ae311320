#include "cli/options/listen.h"
#include "cli/options/probe.h"
#include "session/record.h"

enum { DURATION = LS_PROBE_OPTION_COUNT, QUIET, LISTEN };

static const struct ls_option options[] = {
    LS_PROBE_OPTIONS,
    [DURATION] = {"duration", "End the program after this long: SIGTERM, then SIGKILL",
                  LS_OPTION_DURATION, .value_name = "D", .least = LS_MS},
    [QUIET] = {"quiet", "Print neither long stalls nor the report", .letter = 'q'},
    [LISTEN] = LS_LISTEN_OPTIONS(NULL),
};

static int run(const struct ls_args *args) {
    const struct ls_value *values = args->values;
    struct ls_recording recording = ls_recording_of(args);
    recording.argv = args->operands;
    recording.listen = ls_listen_of(&values[LISTEN]);
    recording.duration_ns = values[DURATION].number;
    recording.quiet = values[QUIET].given;
    struct ls_outcome outcome;
    struct ls_error err;
    int rc = ls_record_command(&recording, &outcome, &err);
    if (rc < 0 && ls_command_fail(rc, &err) == LS_EXIT_USAGE && !outcome.run)
        return LS_EXIT_USAGE;
    return ls_outcome_pass_on(&outcome);
}

const struct ls_command ls_cmd_run = {
    .name = "run",
    .summary = "Record a program and its children, then report",
    .operands = "-- CMD...",
    .description =
        "Runs CMD with the probes loaded, records every Node and libuv event loop in its process "
        "tree, and prints the report on stderr when it ends. Its input, output, terminal, signals "
        "and exit status pass through.\n"
        "Runs accumulate in the database. Only the names of the executable and the script are "
        "stored, never arguments or the environment.",
    .example = "loopscope run -- node server.js\n"
               "loopscope run --duration 30s --threshold 20ms -- npm start",
    .takes = LS_TAKES_PROGRAM,
    .least_operands = 1,
    LS_OPTIONS(options),
    .run = run,
};
