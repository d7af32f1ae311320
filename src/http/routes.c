#include "http/routes.h"

#include <string.h>

#include "core/clock.h"

struct ls_reply ls_route(struct ls_request *request) {
    struct ls_error problem;
    if (strcmp(request->path, "/healthz") != 0)
        return ls_reply_error(MHD_HTTP_NOT_FOUND, "nothing is served at %s", request->path);
    if (ls_health_get(&request->backend->health, ls_monotonic_ns(), &problem) != LS_NOT_COLLECTING)
        return ls_reply_json(MHD_HTTP_OK, json_pack("{ss}", "status", "ok"));
    return ls_reply_json(
        MHD_HTTP_SERVICE_UNAVAILABLE,
        json_pack("{ss so}", "status", "failing", "error", ls_message_json(&problem)));
}
