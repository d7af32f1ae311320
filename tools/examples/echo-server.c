/* An echo server on libloopscope, with libuv's own TCP handles.
 *
 *     cc echo-server.c $(pkg-config --cflags --libs loopscope) -o echo-server
 *     loopscope run -- ./echo-server 7000
 *
 * It listens on 127.0.0.1, prints its port (0 picks a free one), and stops on SIGINT or SIGTERM.
 * Each read is answered from a microtask, as an `async` handler in a script engine would. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <loopscope.h>
#include <uv.h>

/* One buffer serves every client, because each read is answered before the next. */
static char input[65536];
static size_t input_size;

/* What a slow client has yet to take. */
struct backlog {
    uv_write_t write;
    char bytes[];
};

static loopscope_loop *loop;
static uv_tcp_t server;
static uv_signal_t interrupt, terminate;

static void on_read(uv_stream_t *client, ssize_t size, const uv_buf_t *buffer);

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!loopscope_owns_handle(handle) && !uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)handle;
    (void)suggested;
    *buffer = (uv_buf_t){.base = input, .len = sizeof(input)};
}

static void on_written(uv_write_t *write, int status) {
    if (status < 0 || uv_read_start(write->handle, lend_buffer, on_read) < 0)
        close_handle((uv_handle_t *)write->handle, NULL);
    free(write);
}

/* Reads no more from the client until it has taken these bytes. */
static void write_later(uv_stream_t *client, const char *bytes, size_t size) {
    struct backlog *backlog = malloc(sizeof(*backlog) + size);
    if (backlog) {
        uv_buf_t rest = {.base = memcpy(backlog->bytes, bytes, size), .len = size};
        uv_read_stop(client);
        if (uv_write(&backlog->write, client, &rest, 1, on_written) == 0)
            return;
    }
    free(backlog);
    close_handle((uv_handle_t *)client, NULL);
}

static void reply(loopscope_loop *its_loop, void *client) {
    (void)its_loop;
    int result = uv_try_write(client, &(uv_buf_t){.base = input, .len = input_size}, 1);
    size_t sent = result > 0 ? result : 0;
    if (sent < input_size)
        write_later(client, input + sent, input_size - sent);
}

static void on_read(uv_stream_t *client, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    input_size = size > 0 ? size : 0;
    if (size < 0 || (size > 0 && loopscope_queue_microtask(loop, reply, client) < 0))
        close_handle((uv_handle_t *)client, NULL);
    loopscope_drain(loop); /* `reply` runs here, since this loop has no starvation guard. */
}

static void on_connection(uv_stream_t *listener, int status) {
    if (status < 0)
        return;
    uv_tcp_t *tcp = malloc(sizeof(*tcp));
    if (!tcp)
        abort();
    uv_tcp_init(listener->loop, tcp);
    tcp->data = tcp; /* For on_closed to free. */
    uv_stream_t *client = (uv_stream_t *)tcp;
    if (uv_accept(listener, client) < 0 || uv_tcp_nodelay(tcp, 1) < 0 ||
        uv_read_start(client, lend_buffer, on_read) < 0)
        close_handle((uv_handle_t *)client, NULL);
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    uv_walk(handle->loop, close_handle, NULL);
}

static int listen_on(int port) {
    struct sockaddr_in address;
    int size = sizeof(address), rc;
    uv_ip4_addr("127.0.0.1", port, &address);
    uv_tcp_init(loopscope_uv(loop), &server);
    if ((rc = uv_tcp_bind(&server, (struct sockaddr *)&address, 0)) < 0 ||
        (rc = uv_listen((uv_stream_t *)&server, SOMAXCONN, on_connection)) < 0 ||
        (rc = uv_tcp_getsockname(&server, (struct sockaddr *)&address, &size)) < 0)
        return rc;

    uv_signal_init(loopscope_uv(loop), &interrupt);
    uv_signal_init(loopscope_uv(loop), &terminate);
    uv_signal_start(&interrupt, on_signal, SIGINT);
    uv_signal_start(&terminate, on_signal, SIGTERM);
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return 0;
}

int main(int argc, char **argv) {
    char *end = NULL;
    long port = argc == 2 ? strtol(argv[1], &end, 10) : -1;
    if (port < 0 || port > 65535 || end == argv[1] || *end) {
        fprintf(stderr, "usage: echo-server PORT\n");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);

    struct loopscope_options options = {.size = sizeof(options), .service = "echo"};
    int rc = loopscope_create(&options, &loop);
    if (rc < 0 || (rc = listen_on((int)port)) < 0) {
        fprintf(stderr, "echo-server: %s\n", uv_strerror(rc));
        return 1;
    }
    loopscope_run(loop, NULL, NULL);
    return loopscope_destroy(loop) == 0 ? 0 : 1;
}
