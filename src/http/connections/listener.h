/* A listening socket, from an address as people type it. */
#ifndef LS_HTTP_LISTENER_H
#define LS_HTTP_LISTENER_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/error.h"

struct ls_listener {
    union {
        struct sockaddr any;
        struct sockaddr_in ip4;
        struct sockaddr_in6 ip6;
        struct sockaddr_un file;
    } address;
    char url[128];
    bool owns_file;
};

/* Takes `IP:PORT`, `[IP]:PORT`, `localhost:PORT`, each with or without `http://` or the port; a
 * port alone, on loopback; or a Unix socket as `unix:PATH`, a path with a slash, or `NAME.sock`.
 * Names are never looked up. Fails with -EINVAL. */
int ls_listener_parse(const char *text, struct ls_listener *listener, struct ls_error *err);

/* Whether only this host can connect. */
bool ls_listener_is_local(const struct ls_listener *listener);

/* Returns the descriptor, which the caller closes, and puts the real port in `url`. A socket file
 * is private to its owner, and to its group too in a setgid directory; a stale one is replaced. */
int ls_listener_open(struct ls_listener *listener, struct ls_error *err);

/* Removes the socket file, if ls_listener_open made one. */
void ls_listener_remove(struct ls_listener *listener);

#endif
