/* The echo side of loop.cjs.
 *
 *     loop-echo                                    an echo server on bare libuv
 *     loop-echo CONNECTIONS ROUNDS PID PORT...     loads those loopback servers by turns, and
 * prints a line a round: for each server, the wall time and its CPU time a request, in nanoseconds
 */
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <uv.h>

enum { MOST_SERVERS = 8, MOST_CONNECTIONS = 64, EXCHANGES_A_TURN = 32, MESSAGE_BYTES = 64 };

static void need(int condition, const char *what) {
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static void lend(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static char bytes[16384];
    (void)handle;
    (void)suggested;
    *buffer = uv_buf_init(bytes, sizeof(bytes));
}

static void echo(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    if (size < 0)
        uv_close((uv_handle_t *)stream, (uv_close_cb)(void (*)(void))free);
    else
        uv_try_write(stream, &(uv_buf_t){.base = buffer->base, .len = size}, 1);
}

static void take_connection(uv_stream_t *server, int status) {
    uv_tcp_t *tcp = malloc(sizeof(*tcp));
    need(status == 0 && tcp && uv_tcp_init(server->loop, tcp) == 0 &&
             uv_accept(server, (uv_stream_t *)tcp) == 0 && uv_tcp_nodelay(tcp, 1) == 0 &&
             uv_read_start((uv_stream_t *)tcp, lend, echo) == 0,
         "accept");
}

static int serve(void) {
    static uv_tcp_t server;
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    uv_tcp_init(uv_default_loop(), &server);
    need(uv_tcp_bind(&server, (struct sockaddr *)&address, 0) == 0 &&
             uv_listen((uv_stream_t *)&server, SOMAXCONN, take_connection) == 0 &&
             uv_tcp_getsockname(&server, (struct sockaddr *)&address, &(int){sizeof(address)}) == 0,
         "listen");
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

struct server {
    clockid_t cpu;
    int fds[MOST_CONNECTIONS];
    double wall_ns, cpu_ns;
};

static int number(const char *text) {
    return (int)strtol(text, NULL, 10);
}

static double read_clock(clockid_t clock) {
    struct timespec time;
    need(clock_gettime(clock, &time) == 0, "clock");
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void connect_to(struct server *server, int pid, int port, int connections) {
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", port, &address);
    need(clock_getcpuclockid(pid, &server->cpu) == 0, "clock");
    for (int i = 0; i < connections; i++) {
        int fd = server->fds[i] = socket(AF_INET, SOCK_STREAM, 0);
        need(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                 setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0,
             "connect");
    }
}

static void load(struct server *server, int connections) {
    char message[MESSAGE_BYTES] = "";
    double wall_ns = read_clock(CLOCK_MONOTONIC), cpu_ns = read_clock(server->cpu);
    int done = 0;
    for (; done < EXCHANGES_A_TURN * connections; done += connections) {
        for (int i = 0; i < connections; i++)
            need(write(server->fds[i], message, sizeof(message)) == sizeof(message), "write");
        for (int i = 0; i < connections; i++)
            need(read(server->fds[i], message, sizeof(message)) == sizeof(message), "read");
    }
    server->wall_ns = (read_clock(CLOCK_MONOTONIC) - wall_ns) / done;
    server->cpu_ns = (read_clock(server->cpu) - cpu_ns) / done;
}

int main(int argc, char **argv) {
    if (argc == 1)
        return serve();
    static struct server servers[MOST_SERVERS];
    int count = (argc - 3) / 2, connections = number(argv[1]);
    if (count < 1 || count > MOST_SERVERS || connections < 1 || connections > MOST_CONNECTIONS)
        return 2;
    for (int i = 0; i < count; i++)
        connect_to(&servers[i], number(argv[3 + 2 * i]), number(argv[4 + 2 * i]), connections);
    for (int round = number(argv[2]); round > 0; round--) {
        for (int i = 0; i < count; i++)
            load(&servers[(round + i) % count], connections);
        for (int i = 0; i < count; i++)
            printf("%g %g%c", servers[i].wall_ns, servers[i].cpu_ns, i + 1 < count ? ' ' : '\n');
    }
    return 0;
}
