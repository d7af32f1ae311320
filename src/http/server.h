/* The read-only HTTP server: the API, /metrics, /healthz and the dashboard.
 *
 * It runs on threads of its own, with all signals blocked, and opens its own connections to the
 * database as requests need them, so the file need not exist when it starts. None of its
 * descriptors survive exec. */
#ifndef LS_HTTP_SERVER_H
#define LS_HTTP_SERVER_H

#include "core/error.h"

#define LS_DEFAULT_ADDRESS "127.0.0.1:7878"

struct ls_server;

/* All but the token must outlast the server. */
struct ls_server_options {
    const char *db;
    const char *address;      /* See ls_listener_parse. */
    const char *token;        /* NULL for none, which is refused beyond loopback. */
    const char *const *hosts; /* Names to accept in Host, besides localhost and IP addresses. */
    size_t host_count;
};

/* Returns once it is listening. Fails with -EINVAL for a bad address or token, or a missing one. */
int ls_server_start(const struct ls_server_options *options, struct ls_server **out,
                    struct ls_error *err);

/* Such as "http://127.0.0.1:41873", with the port that it really got, or "unix:/run/ls.sock". */
const char *ls_server_url(const struct ls_server *server);

/* For a collector, after each pass: `problem` is NULL if all is well. /healthz fails while there is
 * a problem, and when these calls stop coming. Any thread may call it; `server` may be NULL. */
void ls_server_set_health(struct ls_server *server, const char *problem);

/* Closes connections, waits for the threads and frees the server. Accepts NULL. */
void ls_server_stop(struct ls_server *server);

#endif
