/* What is served at each path. */
#ifndef LS_HTTP_ROUTES_H
#define LS_HTTP_ROUTES_H

#include "http/request.h"

/* Checks that the request may be made, and answers it. */
struct ls_reply ls_route(struct ls_request *request);

#endif
