/* Who is at the other end of a connection from this host. Any thread may call this. */
#ifndef LS_HTTP_PEER_H
#define LS_HTTP_PEER_H

#include "core/error.h"

/* Succeeds for root, for this process's user and the members of its group, and for whoever could
 * open a Unix socket. Otherwise fails with -EACCES, and says how to get in. */
int ls_peer_check(int fd, struct ls_error *err);

#endif
