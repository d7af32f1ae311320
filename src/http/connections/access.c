#include "http/connections/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

int ls_access_set_token(struct ls_access *access, const char *token, struct ls_error *err) {
    size_t length = strlen(token);
    for (size_t i = 0; i < length; i++) {
        if (token[i] <= ' ' || token[i] > '~')
            return ls_fail(err, -EINVAL, "the token must be one word of printable ASCII");
    }
    if (length < LS_TOKEN_LEAST_BYTES || length > LS_TOKEN_MOST_BYTES)
        return ls_fail(err, -EINVAL,
                       "the token has %zu characters and needs %d to %d; make one with: "
                       "openssl rand -hex 32",
                       length, LS_TOKEN_LEAST_BYTES, LS_TOKEN_MOST_BYTES);
    memcpy(access->token, token, length);
    access->token_length = length;
    return 0;
}

bool ls_access_admits(const struct ls_access *access, const char *authorization) {
    static const char scheme[] = "Bearer ";
    if (!access->token_length)
        return true;
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *given = authorization + strlen(scheme);
    given += strspn(given, " ");
    size_t length = strlen(given);

    /* Volatile, so that the compiler cannot stop at the first difference. */
    volatile size_t difference = length ^ access->token_length;
    for (size_t i = 0; i < LS_MIN(length, sizeof(access->token)); i++)
        difference |= (unsigned char)(given[i] ^ access->token[i]);
    return difference == 0;
}

/* Leaves out the port, the brackets and a final dot. */
static bool copy_name(char *name, size_t size, const char *host) {
    bool bracketed = *host == '[';
    size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
    if (length >= size)
        return false;
    memcpy(name, host + bracketed, length);
    name[length - (length > 0 && name[length - 1] == '.')] = '\0';
    return true;
}

bool ls_access_knows_host(const struct ls_access *access, const char *host) {
    char name[256], allowed[256];
    struct in6_addr ip;
    /* Browsers always send the header. */
    if (access->token_length || !host)
        return true;
    if (!copy_name(name, sizeof(name), host))
        return false;
    if (inet_pton(*host == '[' ? AF_INET6 : AF_INET, name, &ip) == 1 ||
        strcasecmp(name, "localhost") == 0)
        return true;
    for (size_t i = 0; i < access->host_count; i++) {
        if (copy_name(allowed, sizeof(allowed), access->hosts[i]) && strcasecmp(name, allowed) == 0)
            return true;
    }
    return false;
}
