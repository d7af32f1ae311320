/* One request, and the ways to answer it. For the files of this folder only. A request belongs to
 * its connection's thread. */
#ifndef LS_HTTP_REQUEST_H
#define LS_HTTP_REQUEST_H

#include <jansson.h>
#include <microhttpd.h>

#include "http/connections/access.h"
#include "http/health.h"
#include "http/readers.h"

/* Each has its own readers, so that a dashboard or a download cannot hold up a scrape. */
enum { LS_LANE_QUERIES, LS_LANE_EXPORTS, LS_LANE_SCRAPES, LS_LANE_COUNT };

/* What all requests share. */
struct ls_backend {
    struct ls_access access;
    struct ls_health health;
    struct ls_readers lanes[LS_LANE_COUNT];
};

struct ls_request {
    struct ls_backend *backend;
    struct MHD_Connection *connection;
    const char *path;
    bool head;
    bool admitted; /* It has the token, or without one comes from a user who may see all. */
};

/* A NULL response closes the connection. */
struct ls_reply {
    unsigned status;
    struct MHD_Response *response;
};

/* NULL if it was not sent. */
const char *ls_request_header(const struct ls_request *request, const char *name);

/* As ls_peer_check, once for each connection. */
int ls_request_check_peer(const struct ls_request *request, struct ls_error *err);

/* The weight from 0 to 1 that a header such as Accept gives to the first item that holds `word`; 0
 * if none does. */
double ls_request_weight(const struct ls_request *request, const char *header, const char *word);

/* Takes `response`, which may be NULL. */
struct ls_reply ls_reply_of(unsigned status, const char *type, struct MHD_Response *response);

/* 200 with a copy of `bytes`, compressed if they are many and the client takes gzip. */
struct ls_reply ls_reply_content(const struct ls_request *request, const char *type,
                                 const void *bytes, size_t size);

/* The same for a document, which it takes. */
struct ls_reply ls_reply_document(const struct ls_request *request, json_t *document);

/* For a short document, which it takes and which may be NULL. */
struct ls_reply ls_reply_json(unsigned status, json_t *document);

/* {"error": the message}. */
struct ls_reply ls_reply_error(unsigned status, const char *format, ...) LS_PRINTF(2, 3);

/* The same for a negative errno of a query or a store. */
struct ls_reply ls_reply_failure(int code, const struct ls_error *err);

/* Returns the reply, with one more header. */
struct ls_reply ls_reply_with(struct ls_reply reply, const char *name, const char *value);

/* Adds the headers that every reply has, queues it and lets go of it. */
enum MHD_Result ls_reply_send(const struct ls_request *request, struct ls_reply reply);

/* A message as a JSON string, whatever bytes it quotes. */
json_t *ls_message_json(const struct ls_error *err);

#endif
