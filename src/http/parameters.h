/* A request's query string, as selectors. */
#ifndef LS_HTTP_PARAMETERS_H
#define LS_HTTP_PARAMETERS_H

#include "http/request.h"
#include "query/selector.h"

struct ls_parameters {
    struct ls_selector selector; /* From plain names, and those that start with "b.". */
    struct ls_selector baseline; /* From plain names, and those that start with "a.". */
    const char *format;          /* Or NULL. It lasts as long as the request. */
    bool has_sides;              /* Some name started with "a." or "b.". */
};

/* `allowed` holds names with a space after each. Fails with -EINVAL for any other name, one that
 * comes twice, or a bad value. */
int ls_parameters_parse(const struct ls_request *request, const char *allowed,
                        struct ls_parameters *parameters, struct ls_error *err);

#endif
