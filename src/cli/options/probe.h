/* The options that set up the probes, which `run`, `exec` and `attach` share. They are the first
 * rows of their tables. */
#ifndef LS_CLI_OPTIONS_PROBE_H
#define LS_CLI_OPTIONS_PROBE_H

#include "cli/options/command.h"
#include "core/spool.h"
#include "session/record.h"

enum {
    LS_PROBE_THRESHOLD,
    LS_PROBE_TRACE,
    LS_PROBE_SAMPLE_HZ,
    LS_PROBE_SERVICE,
    LS_PROBE_WITHOUT,
    LS_PROBE_OPTION_COUNT
};

/* None has a fallback, which would override the environment's. */
/* clang-format off */
#define LS_PROBE_OPTIONS \
    {"threshold", "Keep iterations this long as stalls (default 50ms)", LS_OPTION_DURATION, \
     .value_name = "D", .least = LS_THRESHOLD_LEAST_NS, .most = 3600 * LS_SECOND}, \
    {"trace", "Also keep every iteration", .type = LS_OPTION_FLAG}, \
    {"sample-hz", "Sample busy time N times a second (default 19, later 5); 0 for never", \
     LS_OPTION_NUMBER, .value_name = "N", .most = LS_SAMPLE_HZ_MOST}, \
    {"service", "Name the program (default: LOOPSCOPE_SERVICE, OTEL_SERVICE_NAME, its script)", \
     LS_OPTION_TEXT, .value_name = "NAME"}, \
    {"without", "Switch parts of the probes off: pool, signals, phases, queues, stacks, requests, " \
     "node, thread", LS_OPTION_TEXT, .value_name = "LIST"}
/* clang-format on */

/* What those options and --db say. */
static inline struct ls_recording ls_recording_of(const struct ls_args *args) {
    const struct ls_value *values = args->values;
    return (struct ls_recording){
        .db = args->db,
        .service = values[LS_PROBE_SERVICE].text,
        .without = values[LS_PROBE_WITHOUT].text,
        .threshold_ns = values[LS_PROBE_THRESHOLD].number,
        .sample_hz = values[LS_PROBE_SAMPLE_HZ].text,
        .trace = values[LS_PROBE_TRACE].given,
    };
}

#endif
