#include "daemon/serve.h"

#include <signal.h>
#include <uv.h>

#include "core/user-file.h"
#include "launch/files.h"
#include "render/text/terminal.h"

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
    if (ls_daemon_lost_database(handles->daemon)) {
        uv_stop(timer->loop);
        return;
    }
    uint64_t wait_ms = ls_daemon_tick(handles->daemon);
    ls_server_set_health(handles->server, ls_daemon_problem(handles->daemon));
    uv_update_time(timer->loop);
    uv_timer_start(timer, on_timer, wait_ms, 0);
}

static void on_stop(uv_signal_t *signal, int number LS_UNUSED) {
    *(bool *)signal->loop->data = true;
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
                 const struct ls_listen *listen, struct ls_error *err) {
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
    handles->server = NULL;
    handles->daemon = NULL;
    return rc;
}

/* What takes the database's place may not be whole yet. */
static void await_copying(const char *path) {
    enum { QUIET_MS = 500, MOST_WAITS = 120 };
    struct ls_stamp now = ls_file_stamp(path), before = {0};
    for (int i = 0; i < MOST_WAITS && !ls_stamp_equal(&now, &before); i++) {
        uv_sleep(QUIET_MS);
        before = now;
        now = ls_file_stamp(path);
    }
}

int ls_daemon_serve(const struct ls_daemon_options *settings, const struct ls_listen *listen,
                    struct ls_error *err) {
    ls_raise_file_limit();
    struct handles handles = {0};
    int rc = open_handles(&handles, err);
    if (rc < 0)
        return rc;
    bool is_stopped = false;
    handles.loop.data = &is_stopped;
    /* The server's connections share SQLite's files with the daemon's, so they start afresh too. */
    while ((rc = serve(&handles, settings, listen, err)) == 0 && !is_stopped) {
        ls_complain("%s was deleted, moved or replaced; opening it again", settings->db);
        await_copying(settings->db);
    }
    close_handles(&handles);
    return rc;
}
