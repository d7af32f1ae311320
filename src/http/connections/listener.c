#include "http/connections/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/number.h"
#include "http/server.h"

static const char *after(const char *prefix, const char *text) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void describe(struct ls_listener *listener) {
    char ip[INET6_ADDRSTRLEN];
    const struct sockaddr_in *ip4 = &listener->address.ip4;
    const struct sockaddr_in6 *ip6 = &listener->address.ip6;
    if (listener->address.any.sa_family == AF_UNIX)
        snprintf(listener->url, sizeof(listener->url), "unix:%s", listener->address.file.sun_path);
    else if (listener->address.any.sa_family == AF_INET)
        snprintf(listener->url, sizeof(listener->url), "http://%s:%u",
                 inet_ntop(AF_INET, &ip4->sin_addr, ip, sizeof(ip)), ntohs(ip4->sin_port));
    else
        snprintf(listener->url, sizeof(listener->url), "http://[%s]:%u",
                 inet_ntop(AF_INET6, &ip6->sin6_addr, ip, sizeof(ip)), ntohs(ip6->sin6_port));
}

/* The path, if `text` names a Unix socket. */
static const char *socket_path(const char *text) {
    const char *path = after("unix://", text), *dot = strrchr(text, '.');
    if (path || (path = after("unix:", text)))
        return path;
    bool is_path = strchr(text, '/') || (dot && strcmp(dot, ".sock") == 0);
    return is_path && !strstr(text, "://") ? text : NULL;
}

static int parse_path(const char *path, struct sockaddr_un *file, struct ls_error *err) {
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof(file->sun_path))
        return ls_fail(err, -EINVAL, "a Unix socket's path must have 1 to %zu bytes, not %zu",
                       sizeof(file->sun_path) - 1, length);
    file->sun_family = AF_UNIX;
    memcpy(file->sun_path, path, length + 1);
    return 0;
}

/* Cuts `text` into its host, which it returns, and its port. Either may come out empty. */
static const char *split(char *text, const char **port) {
    char *bracket = *text == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(bracket ? bracket : text, ':');
    *port = "";
    if (text[strspn(text, "0123456789")] == '\0') {
        *port = text;
        return "";
    }
    if (colon && !strchr(colon + 1, ':')) {
        *colon = '\0';
        *port = colon + 1;
    }
    if (!bracket || bracket[1])
        return text;
    *bracket = '\0';
    return text + 1;
}

static int parse_ip(const char *text, struct ls_listener *listener, struct ls_error *err) {
    char copy[128];
    const char *bare = after("http://", text), *port_text;
    size_t length = (size_t)snprintf(copy, sizeof(copy), "%s", bare ? bare : text);
    if (length > 0 && length < sizeof(copy) && copy[length - 1] == '/')
        copy[length - 1] = '\0';
    if (strchr(copy, '/'))
        return ls_fail(err, -EINVAL, "cannot listen on '%s': https and paths need a proxy", text);
    const char *host = split(copy, &port_text);
    if (!*host || strcasecmp(host, "localhost") == 0)
        host = "127.0.0.1";

    uint64_t port;
    port_text = *port_text ? port_text : strchr(LS_DEFAULT_ADDRESS, ':') + 1;
    if (ls_number_parse(port_text, &port, NULL) < 0 || port > UINT16_MAX)
        return ls_fail(err, -EINVAL, "cannot listen on '%s': a port is from 0 to 65535", text);
    struct sockaddr_in ip4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ip6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    if (inet_pton(AF_INET, host, &ip4.sin_addr) == 1)
        listener->address.ip4 = ip4;
    else if (inet_pton(AF_INET6, host, &ip6.sin6_addr) == 1)
        listener->address.ip6 = ip6;
    else
        return ls_fail(err, -EINVAL, "cannot listen on '%s': give IP:PORT, a port or unix:PATH",
                       text);
    return 0;
}

int ls_listener_parse(const char *text, struct ls_listener *listener, struct ls_error *err) {
    memset(listener, 0, sizeof(*listener));
    const char *path = socket_path(text);
    int rc = path ? parse_path(path, &listener->address.file, err) : parse_ip(text, listener, err);
    if (rc == 0)
        describe(listener);
    return rc;
}

bool ls_listener_is_local(const struct ls_listener *listener) {
    switch (listener->address.any.sa_family) {
    case AF_INET:
        return ntohl(listener->address.ip4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(&listener->address.ip6.sin6_addr);
    default:
        return true;
    }
}

static int new_socket(int family) {
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Whether the file is a socket that a killed server left behind. */
static bool is_stale(const struct ls_listener *listener) {
    struct stat status;
    if (lstat(listener->address.file.sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    int fd = new_socket(AF_UNIX);
    if (fd < 0)
        return false;
    bool refused = connect(fd, &listener->address.any, sizeof(listener->address.file)) < 0 &&
                   errno == ECONNREFUSED;
    close(fd);
    return refused;
}

/* Nobody can connect before listen(), so the mode is set in time. */
static int bind_file(int fd, struct ls_listener *listener) {
    struct sockaddr_un copy = listener->address.file;
    const char *path = listener->address.file.sun_path;
    if (is_stale(listener))
        unlink(path);
    if (bind(fd, &listener->address.any, sizeof(copy)) < 0)
        return -1;
    listener->owns_file = true;
    struct stat directory;
    bool shared = stat(dirname(copy.sun_path), &directory) == 0 && (directory.st_mode & S_ISGID);
    return chmod(path, shared ? 0660 : 0600);
}

static int bind_port(int fd, struct ls_listener *listener) {
    socklen_t size = sizeof(listener->address);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &listener->address.any, size) < 0)
        return -1;
    return getsockname(fd, &listener->address.any, &size);
}

int ls_listener_open(struct ls_listener *listener, struct ls_error *err) {
    int family = listener->address.any.sa_family, fd = new_socket(family);
    if (fd >= 0 && (family == AF_UNIX ? bind_file : bind_port)(fd, listener) == 0 &&
        listen(fd, SOMAXCONN) == 0) {
        describe(listener);
        return fd;
    }
    int cause = errno;
    if (fd >= 0)
        close(fd);
    ls_listener_remove(listener);
    return ls_fail(err, -cause, "cannot listen on %s: %s%s", listener->url, strerror(cause),
                   cause == EADDRINUSE ? "; choose another address with --listen" : "");
}

void ls_listener_remove(struct ls_listener *listener) {
    if (listener->owns_file)
        unlink(listener->address.file.sun_path);
    listener->owns_file = false;
}
