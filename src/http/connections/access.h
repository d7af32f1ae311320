/* Who may ask: the bearer token and the Host header. Once set up, any thread may use it. */
#ifndef LS_HTTP_ACCESS_H
#define LS_HTTP_ACCESS_H

#include "core/error.h"

enum { LS_TOKEN_LEAST_BYTES = 16, LS_TOKEN_MOST_BYTES = 512 };

/* Zero-initialised, it needs no token. */
struct ls_access {
    char token[LS_TOKEN_MOST_BYTES]; /* Padded with zeros. */
    size_t token_length;
    const char *const *hosts;
    size_t host_count;
};

/* Fails with -EINVAL for a token that is easy to guess or that a header cannot carry. */
int ls_access_set_token(struct ls_access *access, const char *token, struct ls_error *err);

/* `authorization` is the header's value, or NULL. The time taken does not depend on the token. */
bool ls_access_admits(const struct ls_access *access, const char *authorization);

/* A web page can point its own name at 127.0.0.1 and then read what is served there, but its
 * requests still carry that name. It has no token, so with one any name will do. */
bool ls_access_knows_host(const struct ls_access *access, const char *host);

#endif
