/* What the server allows. docs/http.md states the same figures. */
#ifndef LS_HTTP_BOUNDS_H
#define LS_HTTP_BOUNDS_H

#include "core/base.h"

enum {
    LS_HTTP_MOST_CONNECTIONS = 256,
    LS_HTTP_MOST_TARGET_BYTES = 4096,    /* The path and the query. */
    LS_HTTP_MOST_HEAD_BYTES = 32 * 1024, /* Those and the headers. */
    LS_HTTP_MOST_QUERIES = 16,           /* At once, as are the next two. */
    LS_HTTP_MOST_EXPORTS = 2,
    LS_HTTP_MOST_SCRAPES = 4,
};

#define LS_HTTP_REQUEST_NS (5 * LS_SECOND) /* To send a request. */
#define LS_HTTP_QUEUE_NS (1 * LS_SECOND)   /* To wait for a turn at the database. */
#define LS_HTTP_QUERY_NS (10 * LS_SECOND)  /* To read the database for a document. */
#define LS_HTTP_REPLY_NS (60 * LS_SECOND)  /* To make a reply and receive it. */
#define LS_HTTP_IDLE_NS (75 * LS_SECOND)   /* Between requests on one connection. */

#endif
