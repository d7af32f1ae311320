#include "http/request.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "core/utf8.h"
#include "http/connections/peer.h"
#include "render/json/print.h"
#include "render/json/values.h"

#define JSON_TYPE "application/json"

enum { WORTH_COMPRESSING_BYTES = 16 * 1024 };

const char *ls_request_header(const struct ls_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int ls_request_check_peer(const struct ls_request *request, struct ls_error *err) {
    /* Each connection has a thread of its own. */
    static _Thread_local bool is_trusted;
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    int rc = is_trusted ? 0 : ls_peer_check(info->connect_fd, err);
    is_trusted = rc == 0;
    return rc;
}

double ls_request_weight(const struct ls_request *request, const char *header, const char *word) {
    const char *list = ls_request_header(request, header);
    const char *item = list ? strcasestr(list, word) : NULL;
    if (!item)
        return 0;
    const char *weight = memmem(item, strcspn(item, ","), "q=", 2);
    return weight ? strtod(weight + 2, NULL) : 1;
}

struct ls_reply ls_reply_with(struct ls_reply reply, const char *name, const char *value) {
    if (reply.response)
        MHD_add_response_header(reply.response, name, value);
    return reply;
}

struct ls_reply ls_reply_of(unsigned status, const char *type, struct MHD_Response *response) {
    return ls_reply_with((struct ls_reply){status, response}, "Content-Type", type);
}

static struct MHD_Response *copied(const void *bytes, size_t size) {
    return MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY);
}

/* NULL on failure. */
static struct MHD_Response *compressed(const void *bytes, size_t size) {
    enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = deflateBound(&stream, size);
    Bytef *out = stream.next_out = malloc(stream.avail_out);
    bool done = out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    struct MHD_Response *response = done ? copied(out, stream.total_out) : NULL;
    deflateEnd(&stream);
    free(out);
    return response;
}

struct ls_reply ls_reply_content(const struct ls_request *request, const char *type,
                                 const void *bytes, size_t size) {
    if (size < WORTH_COMPRESSING_BYTES)
        return ls_reply_of(MHD_HTTP_OK, type, copied(bytes, size));
    bool gzip = size <= INT32_MAX && ls_request_weight(request, "Accept-Encoding", "gzip") > 0;
    struct ls_reply reply =
        ls_reply_of(MHD_HTTP_OK, type, (gzip ? compressed : copied)(bytes, size));
    ls_reply_with(reply, "Vary", "Accept-Encoding");
    return gzip ? ls_reply_with(reply, "Content-Encoding", "gzip") : reply;
}

/* Takes `document`. The text ends in a newline instead of a NUL. */
static char *text_of(json_t *document, size_t *size) {
    char *text = ls_json_print(document, JSON_COMPACT);
    json_decref(document);
    *size = text ? strlen(text) + 1 : 0;
    if (text)
        text[*size - 1] = '\n';
    return text;
}

struct ls_reply ls_reply_document(const struct ls_request *request, json_t *document) {
    size_t size;
    char *text = text_of(document, &size);
    struct ls_reply reply =
        text ? ls_reply_content(request, JSON_TYPE, text, size) : (struct ls_reply){0};
    free(text);
    return reply;
}

struct ls_reply ls_reply_json(unsigned status, json_t *document) {
    size_t size;
    char *text = text_of(document, &size);
    struct ls_reply reply = ls_reply_of(status, JSON_TYPE, text ? copied(text, size) : NULL);
    free(text);
    return reply;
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
