/* Replies whose bytes are built into the program. */
#ifndef LS_HTTP_FILES_H
#define LS_HTTP_FILES_H

#include "export/assets.h"
#include "http/request.h"

extern const struct ls_asset ls_openapi_document;

/* The file, or 304 if the client has it. Clients ask each time, so an upgrade shows at once. */
struct ls_reply ls_file_reply(const struct ls_request *request, const struct ls_asset *file);

#endif
