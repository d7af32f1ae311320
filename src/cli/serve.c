#include <signal.h>

#include "cli/options/listen.h"
#include "store/store.h"

static const struct ls_option options[] = {LS_LISTEN_OPTIONS(LS_DEFAULT_ADDRESS)};

/* Leaves out SIGHUP under nohup. */
static sigset_t stop_signals(void) {
    sigset_t signals;
    struct sigaction hangup;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

static int serve(const struct ls_args *args) {
    struct ls_error err;
    struct ls_store *store;
    /* A mistyped path is better said here than in the browser. */
    int rc = ls_store_open(args->db, LS_STORE_READ, &store, &err);
    if (rc < 0)
        return ls_command_fail(rc, &err);
    ls_store_close(store);

    sigset_t signals = stop_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct ls_server *server;
    const struct ls_listen listen = ls_listen_of(args->values);
    rc = ls_listen(&listen, args->db, &server, &err);
    if (rc < 0)
        return ls_command_fail(rc, &err);
    sigwait(&signals, &(int){0});
    ls_server_stop(server);
    return 0;
}

const struct ls_command ls_cmd_serve = {
    .name = "serve",
    .summary = "Serve the dashboard and the API over a database",
    .description = "It only reads, and shows new runs as they are recorded. It runs until Ctrl-C.",
    .example = "loopscope serve\n"
               "loopscope serve --db ci.db --listen unix:/tmp/loopscope.sock\n"
               "loopscope serve --listen 0.0.0.0:7878 --token-file /etc/loopscope/token",
    LS_OPTIONS(options),
    .main_option = "listen",
    .run = serve,
};
