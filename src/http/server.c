/* libmicrohttpd with a thread for each connection, and a thread that keeps the time limits. */
#include "http/server.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "http/connections/bounds.h"
#include "http/connections/clients.h"
#include "http/connections/listener.h"
#include "http/routes.h"

/* How often the time limits are enforced: half the shortest of them. */
#define SWEEP_NS (500 * LS_MS)

/* An open connection keeps a finished recording from becoming one file. */
#define READER_IDLE_NS (2 * LS_SECOND)

struct ls_server {
    struct ls_backend backend;
    struct ls_listener listener;
    struct ls_clients clients;
    struct MHD_Daemon *daemon;

    pthread_t sweeper;
    sem_t wake; /* Posted when a connection opens or closes, and to stop. */
    bool sweeping;
};

/* How far a request has come. libmicrohttpd keeps a pointer to one of these with it. */
static const char started, overlong, headed;

static struct ls_client *client_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event) {
    struct ls_server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *client = ls_clients_add(&server->clients, fd);
    } else {
        ls_clients_remove(&server->clients, *client);
    }
    int pending;
    if (sem_getvalue(&server->wake, &pending) == 0 && pending == 0)
        sem_post(&server->wake);
}

static void *on_request_line(LS_UNUSED void *context, const char *target,
                             struct MHD_Connection *connection) {
    ls_client_enter(client_of(connection), LS_CLIENT_SENDING);
    return (void *)(target && strlen(target) > LS_HTTP_MOST_TARGET_BYTES ? &overlong : &started);
}

static void on_replied(LS_UNUSED void *context, struct MHD_Connection *connection,
                       LS_UNUSED void **progress, LS_UNUSED enum MHD_RequestTerminationCode why) {
    ls_client_enter(client_of(connection), LS_CLIENT_IDLE);
}

static bool has_body(const struct ls_request *request) {
    const char *length = ls_request_header(request, "Content-Length");
    return (length && length[strspn(length, "0")]) ||
           ls_request_header(request, "Transfer-Encoding");
}

/* Called when the headers are in, and again when the body is. A reply to the first call closes the
 * connection without reading more. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  LS_UNUSED const char *version, LS_UNUSED const char *body,
                                  LS_UNUSED size_t *body_size, void **progress) {
    struct ls_server *server = context;
    struct ls_request request = {&server->backend, connection, path,
                                 .head = strcmp(method, "HEAD") == 0};
    struct ls_reply reply;
    if (*progress == &headed) {
        ls_client_enter(client_of(connection), LS_CLIENT_SERVED);
        reply = ls_route(&request);
    } else if (!request.head && strcmp(method, "GET") != 0) {
        reply = ls_reply_error(MHD_HTTP_METHOD_NOT_ALLOWED, "the API is read-only: use GET");
        ls_reply_with(reply, "Allow", "GET, HEAD");
    } else if (*progress == &overlong) {
        reply = ls_reply_error(MHD_HTTP_URI_TOO_LONG, "the path and query are over %d bytes",
                               LS_HTTP_MOST_TARGET_BYTES);
    } else if (has_body(&request)) {
        reply = ls_reply_error(413, "a request takes no body: use query parameters");
    } else {
        *progress = (void *)&headed;
        return MHD_YES;
    }
    return ls_reply_send(&request, reply);
}

/* Returns whether anything is left to watch. */
static bool sweep_once(struct ls_server *server) {
    uint64_t now_ns = ls_monotonic_ns();
    bool any = ls_clients_expire(&server->clients, now_ns);
    for (size_t i = 0; i < LS_LANE_COUNT; i++)
        any |= ls_readers_expire(&server->backend.lanes[i], ls_minus(now_ns, READER_IDLE_NS));
    return any;
}

static void *sweep(void *context) {
    struct ls_server *server = context;
    while (LS_LOAD(server->sweeping)) {
        struct timespec next = ls_ns_timespec(ls_monotonic_ns() + SWEEP_NS);
        if (sweep_once(server))
            sem_clockwait(&server->wake, CLOCK_MONOTONIC, &next);
        else
            sem_wait(&server->wake);
    }
    return NULL;
}

/* Takes `fd`. poll(), because a daemon's descriptors go past what select() can hold. */
static struct MHD_Daemon *start_daemon(struct ls_server *server, int fd) {
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, fd,
        /* Those that were cut off count here until their threads end. */
        MHD_OPTION_CONNECTION_LIMIT, 2U * LS_HTTP_MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LS_HTTP_MOST_HEAD_BYTES,
        /* Queries keep histograms on the stack, and some C libraries give threads little. */
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)4 << 20,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_replied, NULL,
        MHD_OPTION_END);
    /* clang-format on */
}

static int start_threads(struct ls_server *server, struct ls_error *err) {
    int fd = ls_listener_open(&server->listener, err);
    if (fd < 0)
        return fd;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    server->sweeping = true;
    if (pthread_create(&server->sweeper, NULL, sweep, server) == 0) {
        server->daemon = start_daemon(server, fd);
    } else {
        server->sweeping = false;
        close(fd);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!server->daemon)
        return ls_fail(err, -EAGAIN, "cannot serve on %s: out of threads or descriptors",
                       server->listener.url);
    return 0;
}

static int configure(struct ls_server *server, const struct ls_server_options *options,
                     struct ls_error *err) {
    struct ls_access *access = &server->backend.access;
    *access = (struct ls_access){.hosts = options->hosts, .host_count = options->host_count};
    int rc = ls_listener_parse(options->address, &server->listener, err);
    if (rc < 0)
        return rc;
    if (options->token)
        return ls_access_set_token(access, options->token, err);
    if (!ls_listener_is_local(&server->listener))
        return ls_fail(err, -EINVAL,
                       "other hosts can reach %s, so it needs a token: give --token-file FILE or "
                       "set LOOPSCOPE_TOKEN",
                       options->address);
    return 0;
}

int ls_server_start(const struct ls_server_options *options, struct ls_server **out,
                    struct ls_error *err) {
    struct ls_server *server = calloc(1, sizeof(*server));
    if (!server)
        return ls_fail(err, -ENOMEM, "cannot serve: out of memory");
    struct ls_readers *lanes = server->backend.lanes;
    const char *db = options->db;
    ls_readers_init(&lanes[LS_LANE_QUERIES], db, "queries", LS_HTTP_MOST_QUERIES, LS_HTTP_QUERY_NS);
    ls_readers_init(&lanes[LS_LANE_EXPORTS], db, "exports", LS_HTTP_MOST_EXPORTS, LS_HTTP_REPLY_NS);
    ls_readers_init(&lanes[LS_LANE_SCRAPES], db, "scrapes", LS_HTTP_MOST_SCRAPES, LS_HTTP_QUERY_NS);
    sem_init(&server->wake, 0, 0);

    int rc = configure(server, options, err);
    if (rc == 0)
        rc = start_threads(server, err);
    if (rc < 0) {
        ls_server_stop(server);
        return rc;
    }
    *out = server;
    return 0;
}

const char *ls_server_url(const struct ls_server *server) {
    return server->listener.url;
}

void ls_server_set_health(struct ls_server *server, const char *problem) {
    if (server)
        ls_health_set(&server->backend.health, problem, ls_monotonic_ns());
}

void ls_server_stop(struct ls_server *server) {
    if (!server)
        return;
    ls_listener_remove(&server->listener);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->sweeping) {
        LS_STORE(server->sweeping, false);
        sem_post(&server->wake);
        pthread_join(server->sweeper, NULL);
    }
    for (size_t i = 0; i < LS_LANE_COUNT; i++)
        ls_readers_destroy(&server->backend.lanes[i]);
    sem_destroy(&server->wake);
    free(server);
}
