/* Starts a server as the user asked for it: finds its token, and says where it is. */
#ifndef LS_HTTP_START_H
#define LS_HTTP_START_H

#include "http/server.h"

struct ls_listen {
    const char *address;    /* NULL to serve nothing. */
    const char *token_file; /* NULL for LOOPSCOPE_TOKEN, if that is set. */
    const char *const *hosts;
    size_t host_count;
};

/* `*out` is NULL if there is no address. The strings and `db` must outlast the server. */
int ls_listen(const struct ls_listen *listen, const char *db, struct ls_server **out,
              struct ls_error *err);

#endif
