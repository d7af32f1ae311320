#include "http/files.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

static const unsigned char openapi[] = {
#include "http/openapi.inc"
};

const struct ls_asset ls_openapi_document = {"openapi.json", "application/json", openapi,
                                             sizeof(openapi)};

struct ls_reply ls_file_reply(const struct ls_request *request, const struct ls_asset *file) {
    /* Weak, because it stands for the compressed form too. */
    char tag[48];
    snprintf(tag, sizeof(tag), "W/\"%zx-%lx\"", file->size, crc32_z(0, file->bytes, file->size));
    const char *cached = ls_request_header(request, "If-None-Match");
    struct ls_reply reply = ls_reply_content(request, file->content_type, file->bytes, file->size);
    /* libmicrohttpd then leaves the body out, and still gives its length. */
    if (cached && strstr(cached, tag + strlen("W/")))
        reply.status = MHD_HTTP_NOT_MODIFIED;
    return ls_reply_with(reply, "ETag", tag);
}
