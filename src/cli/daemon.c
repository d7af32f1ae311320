#include <signal.h>
#include <uv.h>

#include "cli/options/command.h"
#include "cli/options/listen.h"
#include "core/size.h"
#include "daemon/daemon.h"
#include "launch/files.h"
#include "render/text/terminal.h"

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

static const int stop_signals[] = {SIGTERM, SIGINT};

struct handles {
    struct ls_daemon *daemon;
    struct ls_server *server;
    uv_loop_t loop;
    uv_timer_t timer;
    uv_signal_t signals[LS_COUNTOF(stop_signals)];
};

static void on_timer(uv_timer_t *timer) {
    struct handles *handles = LS_CONTAINER_OF(timer, struct handles, timer);
    uint64_t wait_ms = ls_daemon_tick(handles->daemon);
    ls_server_set_health(handles->server, ls_daemon_problem(handles->daemon));
    uv_update_time(timer->loop);
    uv_timer_start(timer, on_timer, wait_ms, 0);
}

static void on_stop(uv_signal_t *signal, int number LS_UNUSED) {
    uv_stop(signal->loop);
}

static void close_handle(uv_handle_t *handle, void *context LS_UNUSED) {
    uv_close(handle, NULL);
}

static int open_handles(struct handles *handles, struct ls_error *err) {
    int rc = uv_loop_init(&handles->loop);
    if (rc < 0)
        return ls_fail(err, rc, "cannot start an event loop: %s", uv_strerror(rc));
    uv_timer_init(&handles->loop, &handles->timer);
    for (size_t i = 0; i < LS_COUNTOF(stop_signals); i++) {
        uv_signal_init(&handles->loop, &handles->signals[i]);
        uv_signal_start(&handles->signals[i], on_stop, stop_signals[i]);
    }
    /* A closed log and a file size limit are errors to report, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return 0;
}

static void close_handles(struct handles *handles) {
    uv_walk(&handles->loop, close_handle, NULL);
    uv_run(&handles->loop, UV_RUN_DEFAULT);
    uv_loop_close(&handles->loop);
}

static int serve(struct handles *handles, const struct ls_daemon_options *settings,
                 const struct ls_value *listen, struct ls_error *err) {
    int rc = ls_daemon_open(settings, &handles->daemon, err);
    if (rc == 0)
        rc = ls_listen(listen, settings->db, &handles->server, err);
    if (rc == 0) {
        on_timer(&handles->timer);
        ls_complain("collecting from %s into %s", ls_daemon_spool(handles->daemon), settings->db);
        uv_run(&handles->loop, UV_RUN_DEFAULT);
    }
    ls_server_stop(handles->server);
    ls_daemon_close(handles->daemon);
    return rc;
}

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

    ls_raise_file_limit();
    struct handles handles = {0};
    int rc = open_handles(&handles, &err);
    if (rc == 0) {
        rc = serve(&handles, &settings, &values[LISTEN], &err);
        close_handles(&handles);
    }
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
