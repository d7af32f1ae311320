#include "http/routes.h"

#include <errno.h>
#include <string.h>

#include "core/clock.h"
#include "export/assets.h"
#include "http/download.h"
#include "http/files.h"
#include "http/metrics/metrics.h"
#include "render/json/documents.h"

struct route;

typedef struct ls_reply route_fn(const struct ls_request *request, const struct route *route,
                                 struct ls_parameters *parameters);

struct route {
    const char *path;       /* One that ends in a slash is followed by a stall's id. */
    const char *parameters; /* Each with a space after it. */
    route_fn *answer;
    ls_document_fn *query;
    bool open;  /* It needs no token. */
    bool local; /* Where no token is set, every user of the host may have it. */
};

static struct ls_reply get_document(const struct ls_request *request, const struct route *route,
                                    struct ls_parameters *parameters) {
    struct ls_readers *readers = &request->backend->lanes[LS_LANE_QUERIES];
    struct ls_reader *reader;
    struct ls_error err;
    json_t *document;
    int rc = ls_readers_take(readers, &reader, &err);
    if (rc < 0)
        return ls_reply_failure(rc, &err);
    struct ls_store *store = reader->store;
    const struct ls_selector *selector = &parameters->selector;
    rc = route->query ? route->query(store, selector, &document, &err)
                      : ls_document_diff(store, &parameters->baseline, selector, &document, &err);
    /* The turn covers the writing too, which bounds how many documents are in memory. */
    struct ls_reply reply =
        rc < 0 ? ls_reply_failure(rc, &err) : ls_reply_document(request, document);
    ls_readers_give_back(readers, reader);
    return reply;
}

static struct ls_reply get_stall(const struct ls_request *request, const struct route *route,
                                 struct ls_parameters *parameters) {
    struct ls_error err;
    const char *id = request->path + strlen(route->path);
    int rc = ls_selector_set(&parameters->selector, "stall", id, &err);
    return rc < 0 ? ls_reply_failure(rc, &err) : get_document(request, route, parameters);
}

static struct ls_reply get_diff(const struct ls_request *request, const struct route *route,
                                struct ls_parameters *parameters) {
    if (!parameters->has_sides)
        return ls_reply_error(MHD_HTTP_BAD_REQUEST,
                              "say what to compare, as in a.run=previous or a.until=15m");
    return get_document(request, route, parameters);
}

static struct ls_reply get_export(const struct ls_request *request,
                                  LS_UNUSED const struct route *route,
                                  struct ls_parameters *parameters) {
    return ls_download(request, parameters);
}

static struct ls_reply get_openapi(const struct ls_request *request,
                                   LS_UNUSED const struct route *route,
                                   LS_UNUSED struct ls_parameters *parameters) {
    return ls_file_reply(request, &ls_openapi_document);
}

static struct ls_reply get_metrics(const struct ls_request *request,
                                   LS_UNUSED const struct route *route,
                                   LS_UNUSED struct ls_parameters *parameters) {
    return ls_metrics_reply(request);
}

/* Supervisors cannot always send a token. Only the cause, which may name files, needs one. */
static struct ls_reply get_health(const struct ls_request *request,
                                  LS_UNUSED const struct route *route,
                                  LS_UNUSED struct ls_parameters *parameters) {
    struct ls_error problem;
    if (ls_health_get(&request->backend->health, ls_monotonic_ns(), &problem) != LS_NOT_COLLECTING)
        return ls_reply_json(MHD_HTTP_OK, json_pack("{ss}", "status", "ok"));
    if (!request->admitted)
        ls_fail(&problem, 0, "the collector is failing; %s to see why",
                request->backend->access.token_length ? "send the token" : "ask as root");
    return ls_reply_json(
        MHD_HTTP_SERVICE_UNAVAILABLE,
        json_pack("{ss so}", "status", "failing", "error", ls_message_json(&problem)));
}

#define WINDOW_OF(side) side "run " side "loop " side "service " side "since " side "until "
#define WINDOW WINDOW_OF("")
#define PAGE "limit offset "

/* openapi.json describes each of these, and a test compares the two. */
static const struct route routes[] = {
    {"/api/v1/runs", WINDOW PAGE, get_document, .query = ls_document_runs},
    {"/api/v1/loops", WINDOW PAGE, get_document, .query = ls_document_loops},
    {"/api/v1/report", WINDOW "route limit ", get_document, .query = ls_document_report},
    {"/api/v1/histogram", WINDOW "metric ", get_document, .query = ls_document_histogram},
    {"/api/v1/series", WINDOW "step ", get_document, .query = ls_document_series},
    {"/api/v1/heatmap", WINDOW "metric step ", get_document, .query = ls_document_heatmap},
    {"/api/v1/stalls", WINDOW "kind phase route order " PAGE, get_document,
     .query = ls_document_stalls},
    {"/api/v1/stalls/", "", get_stall, .query = ls_document_stall},
    {"/api/v1/flame", WINDOW "stall phase route ", get_document, .query = ls_document_flame},
    {"/api/v1/diff", WINDOW WINDOW_OF("a.") WINDOW_OF("b."), .answer = get_diff},
    {"/api/v1/export", WINDOW "format stall phase route metric step ", .answer = get_export},
    {"/api/v1/openapi.json", "", get_openapi, .open = true},
    {"/metrics", "", get_metrics, .local = true},
    {"/healthz", "", get_health, .open = true},
};

static const struct route *find_route(const char *path) {
    for (size_t i = 0; i < LS_COUNTOF(routes); i++) {
        size_t length = strlen(routes[i].path);
        bool takes_id = routes[i].path[length - 1] == '/';
        if (strncmp(path, routes[i].path, length) == 0 && (takes_id || !path[length]))
            return &routes[i];
    }
    return NULL;
}

/* The page keeps its own state in the query string, so that is not checked. */
static struct ls_reply get_asset(const struct ls_request *request) {
    const char *path = request->path;
    const struct ls_asset *asset =
        *path == '/' ? ls_asset_find(path[1] ? path + 1 : "index.html") : NULL;
    if (!asset)
        return ls_reply_error(MHD_HTTP_NOT_FOUND,
                              "nothing is served at %.200s; /api/v1/openapi.json lists what is",
                              path);
    struct ls_reply reply = ls_file_reply(request, asset);
    ls_reply_with(reply, "Content-Security-Policy", LS_ASSETS_POLICY);
    return ls_reply_with(reply, "Referrer-Policy", "no-referrer");
}

static struct ls_reply ask_for_token(const char *authorization) {
    const char *cause = authorization ? "the token is wrong" : "a token is needed";
    struct ls_reply reply =
        ls_reply_error(MHD_HTTP_UNAUTHORIZED, "%s; send 'Authorization: Bearer TOKEN'", cause);
    return ls_reply_with(reply, "WWW-Authenticate", "Bearer realm=\"loopscope\"");
}

struct ls_reply ls_route(struct ls_request *request) {
    const struct ls_access *access = &request->backend->access;
    const char *host = ls_request_header(request, "Host");
    if (!ls_access_knows_host(access, host))
        return ls_reply_error(MHD_HTTP_FORBIDDEN,
                              "this server does not answer to '%.200s'; use localhost, or start "
                              "it with --allow-host NAME",
                              host);
    const struct route *route = find_route(request->path);
    if (!route)
        return get_asset(request);
    const char *authorization = ls_request_header(request, "Authorization");
    request->admitted = ls_access_admits(access, authorization);
    if (!request->admitted && !route->open)
        return ask_for_token(authorization);
    struct ls_error err;
    if (!access->token_length && !route->local)
        request->admitted = ls_request_check_peer(request, &err) == 0;
    if (!request->admitted && !route->open)
        return ls_reply_error(MHD_HTTP_FORBIDDEN, "%s", err.message);

    struct ls_parameters parameters;
    int rc = ls_parameters_parse(request, route->parameters, &parameters, &err);
    return rc < 0 ? ls_reply_failure(rc, &err) : route->answer(request, route, &parameters);
}
