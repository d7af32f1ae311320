#include "http/request.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/utf8.h"
#include "query/query.h"

const char *ls_request_header(const struct ls_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

struct ls_reply ls_reply_with(struct ls_reply reply, const char *name, const char *value) {
    if (reply.response)
        MHD_add_response_header(reply.response, name, value);
    return reply;
}

struct ls_reply ls_reply_of(unsigned status, const char *type, struct MHD_Response *response) {
    return ls_reply_with((struct ls_reply){status, response}, "Content-Type", type);
}

struct ls_reply ls_reply_bytes(unsigned status, const char *type, void *bytes, size_t size) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(size, bytes, free);
    if (!response)
        free(bytes);
    return ls_reply_of(status, type, response);
}

struct ls_reply ls_reply_json(unsigned status, json_t *document) {
    char *text = document ? json_dumps(document, LS_JSON_FLAGS | JSON_COMPACT) : NULL;
    json_decref(document);
    if (!text)
        return (struct ls_reply){0};
    size_t length = strlen(text);
    text[length] = '\n';
    return ls_reply_bytes(status, "application/json", text, length + 1);
}

json_t *ls_message_json(const struct ls_error *err) {
    char text[2 * sizeof(err->message)];
    ls_utf8_repair(text, sizeof(text), err->message, strlen(err->message));
    return json_string(text);
}

struct ls_reply ls_reply_error(unsigned status, const char *format, ...) {
    struct ls_error err;
    va_list list;
    va_start(list, format);
    vsnprintf(err.message, sizeof(err.message), format, list);
    va_end(list);
    return ls_reply_json(status, json_pack("{so}", "error", ls_message_json(&err)));
}

static unsigned status_of(int code) {
    switch (-code) {
    case EINVAL:
        return MHD_HTTP_BAD_REQUEST;
    case ENOENT:
        return MHD_HTTP_NOT_FOUND;
    case EAGAIN:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case EBUSY:
    case ENOSPC:
    case ETIMEDOUT:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

struct ls_reply ls_reply_failure(int code, const struct ls_error *err) {
    struct ls_reply reply = ls_reply_error(status_of(code), "%s", err->message);
    return code == -EAGAIN || code == -EBUSY ? ls_reply_with(reply, "Retry-After", "1") : reply;
}

enum MHD_Result ls_reply_send(const struct ls_request *request, struct ls_reply reply) {
    if (!reply.response)
        return MHD_NO;
    ls_reply_with(reply, "X-Content-Type-Options", "nosniff");
    ls_reply_with(reply, "Cross-Origin-Resource-Policy", "same-origin");
    bool revalidated = MHD_get_response_header(reply.response, "ETag");
    ls_reply_with(reply, "Cache-Control", revalidated ? "no-cache" : "no-store");
    enum MHD_Result result = MHD_queue_response(request->connection, reply.status, reply.response);
    MHD_destroy_response(reply.response);
    return result;
}
