/* The daemon's process: its timer, its signals and its server. */
#ifndef LS_DAEMON_SERVE_H
#define LS_DAEMON_SERVE_H

#include "daemon/daemon.h"
#include "http/start.h"

/* Collects and serves until SIGTERM or SIGINT. */
int ls_daemon_serve(const struct ls_daemon_options *settings, const struct ls_listen *listen,
                    struct ls_error *err);

#endif
