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

#include <loopscope.h>
#include <uv.h>

struct client {
    uv_tcp_t tcp;
    uv_write_t write;
    size_t size;
    char bytes[16384];
};

static loopscope_loop *loop;
static uv_tcp_t server;
static uv_signal_t interrupt, terminate;

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer);

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!loopscope_owns_handle(handle) && !uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct client *client = handle->data;
    *buffer = uv_buf_init(client->bytes, sizeof(client->bytes));
}

static void on_written(uv_write_t *write, int status) {
    if (status < 0 || uv_read_start(write->handle, lend_buffer, on_read) < 0)
        close_handle((uv_handle_t *)write->handle, NULL);
}

static void reply(loopscope_loop *its_loop, void *data) {
    (void)its_loop;
    struct client *client = data;
    uv_stream_t *stream = (uv_stream_t *)&client->tcp;
    uv_buf_t rest = uv_buf_init(client->bytes, client->size);
    int sent = uv_try_write(stream, &rest, 1);
    if (sent == (int)client->size)
        return;
    if (sent > 0)
        rest = uv_buf_init(client->bytes + sent, client->size - sent);

    /* The client is slow: read no more from it until it has taken the rest. */
    uv_read_stop(stream);
    if (uv_write(&client->write, stream, &rest, 1, on_written) < 0)
        close_handle((uv_handle_t *)stream, NULL);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    struct client *client = stream->data;
    client->size = size > 0 ? size : 0;
    if (size < 0 || (size > 0 && loopscope_queue_microtask(loop, reply, client) < 0))
        close_handle((uv_handle_t *)stream, NULL);
    loopscope_drain(loop); /* `reply` runs here, before the buffer is used again. */
}

static void on_connection(uv_stream_t *listener, int status) {
    if (status < 0)
        return;
    struct client *client = malloc(sizeof(*client));
    if (!client)
        abort();
    uv_stream_t *stream = (uv_stream_t *)&client->tcp;
    uv_tcp_init(listener->loop, &client->tcp);
    stream->data = client;
    if (uv_accept(listener, stream) < 0 || uv_tcp_nodelay(&client->tcp, 1) < 0 ||
        uv_read_start(stream, lend_buffer, on_read) < 0)
        close_handle((uv_handle_t *)stream, NULL);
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
