/* An incoming HTTP request, as far as it is ever recorded. */
#ifndef LS_REQUEST_H
#define LS_REQUEST_H

#include "core/base.h"

/* Of a URL, this much is read: three segments are shorter, unless one is a token and is masked. */
enum { LS_URL_BYTES = 1024 };
enum { LS_ROUTE_BYTES = 224, LS_TRACE_ID_DIGITS = 32, LS_SPAN_ID_DIGITS = 16 };

/* W3C's ids in lower-case hexadecimal: both, or neither. The span is the request's own if the
 * program traces it, and otherwise its client's. */
struct ls_trace_context {
    char trace_id[LS_TRACE_ID_DIGITS + 1], span_id[LS_SPAN_ID_DIGITS + 1];
};

struct ls_request_facts {
    uint64_t id;                /* Unique within its loop, and below 2^63; 0 for no request. */
    char route[LS_ROUTE_BYTES]; /* The method, a space and the route: "GET /orders/:id". */
    struct ls_trace_context trace;
};

/* The route of a path that no framework has a template for: its first three segments, with `:id`
 * for each that is not a short word or a version. Anything from a `?` on is left out, as is a proxy
 * request's host. Appends to the string at `route`. */
void ls_route_add_path(char route[LS_ROUTE_BYTES], const char *path);

/* Appends a framework's template, as much of it as fits. */
void ls_route_add_template(char route[LS_ROUTE_BYTES], const char *template);

/* Starts a route with its method. Returns false if that is none. */
bool ls_route_begin(char route[LS_ROUTE_BYTES], const char *method);

/* Reads a `traceparent` header. Gives no ids unless it is valid. */
struct ls_trace_context ls_trace_context_parse(const char *header);

#endif
