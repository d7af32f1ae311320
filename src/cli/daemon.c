#include "cli/options/listen.h"
#include "core/size.h"
#include "daemon/serve.h"

#define LEAST_SIZE_BYTES UINT64_C(1000000)

enum { SPOOL, SHARED, RETAIN, MAX_SIZE, QUIET, LISTEN };

static const struct ls_option options[] = {
    [SPOOL] = {"spool",
               "Collect from here (default: LOOPSCOPE_SPOOL, else /run/loopscope if it "
               "exists, else /dev/shm/loopscope-UID)",
               LS_OPTION_TEXT, .value_name = "DIR"},
    [SHARED] = {"shared", "Let every user's programs add to the spool", .type = LS_OPTION_FLAG},
    [RETAIN] = {"retain", "Delete what is older than this", LS_OPTION_DURATION, .value_name = "D",
                .fallback = "35d", .least = 2 * LS_SECOND},
    [MAX_SIZE] = {"max-size", "Keep the database below this, giving up detail first",
                  LS_OPTION_TEXT, .value_name = "SIZE", .fallback = "2GB"},
    [QUIET] = {"quiet", "Do not log stalls on stdout", .letter = 'q'},
    [LISTEN] = LS_LISTEN_OPTIONS(LS_DEFAULT_ADDRESS),
};

static int run(const struct ls_args *args) {
    const struct ls_value *values = args->values;
    struct ls_daemon_options settings = {
        .db = args->db,
        .spool = values[SPOOL].text,
        .shared = values[SHARED].given,
        .quiet = values[QUIET].given,
        .retain_ns = values[RETAIN].number,
    };
    struct ls_error err;
    if (ls_size_parse(values[MAX_SIZE].text, &settings.most_bytes, &err) < 0)
        return ls_usage_error(args, "--max-size: %s", err.message);
    if (settings.most_bytes < LEAST_SIZE_BYTES)
        return ls_usage_error(args, "--max-size must be at least 1MB");

    const struct ls_listen listen = ls_listen_of(&values[LISTEN]);
    int rc = ls_daemon_serve(&settings, &listen, &err);
    return rc < 0 ? ls_command_fail(rc, &err) : 0;
}

const struct ls_command ls_cmd_daemon = {
    .name = "daemon",
    .summary = "Collect from every probed process, always on, and serve",
    .description =
        "Collects the programs that were started with `loopscope exec`, `--require "
        "loopscope/register` or libloopscope, before or after it. It logs each stall on stdout as "
        "a line of JSON, and stops cleanly on SIGTERM.\n"
        "Older data is kept in coarser steps: 1 s for 15 minutes, 10 s for 3 hours, 1 min for 2 "
        "days, 10 min for 3 days, and then 1 h.",
    .example = "loopscope daemon --db /var/lib/loopscope/loopscope.db --retain 7d\n"
               "loopscope exec -- node server.js",
    LS_OPTIONS(options),
    .run = run,
};
