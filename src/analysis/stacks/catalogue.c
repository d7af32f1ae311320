#include "analysis/stacks/catalogue.h"

#include <stdio.h>
#include <string.h>

#include "core/script-role.h"

struct package {
    UT_hash_handle hh;
    char name[];
};

struct ls_catalogue {
    struct ls_trace *traces;
    struct ls_site *sites;
    struct ls_function *functions;
    struct ls_route *routes;
    struct package *packages;
    uint64_t stamp;
};

static bool is_scripted(const struct ls_loop_row *loop) {
    return loop->source == LS_SOURCE_NODE;
}

/* A frame's role depends on the kind of loop, so each is kept once for each kind. */
static int64_t key_of(int64_t id, const struct ls_loop_row *loop) {
    return is_scripted(loop) ? ~id : id;
}

static struct ls_function *find_function(struct ls_scope *scope, const struct ls_site *site) {
    const struct ls_frame *frame = &site->frame;
    char key[LS_FRAME_MOST_NAME + LS_FRAME_MOST_PATH + 16];
    /* A function is the same whether it runs or waits. */
    bool script = ls_frame_is_script(frame->kind);
    snprintf(key, sizeof(key), "%d %d %s\n%s", script ? LS_FRAME_JS : frame->kind, site->role,
             frame->function, script ? frame->file : frame->module);
    size_t length = strlen(key);
    struct ls_function *function;
    HASH_FIND(hh, scope->catalogue->functions, key, length, function);
    if (!function && (function = ls_scope_alloc(scope, sizeof(*function) + length))) {
        const char *kept = memcpy(function + 1, key, length);
        HASH_ADD_KEYPTR(hh, scope->catalogue->functions, kept, length, function);
    }
    return function;
}

static const char *find_package(struct ls_scope *scope, const char *name) {
    size_t length = strlen(name);
    struct package *package;
    HASH_FIND(hh, scope->catalogue->packages, name, length, package);
    if (!package && (package = ls_scope_alloc(scope, sizeof(*package) + length + 1))) {
        memcpy(package->name, name, length);
        HASH_ADD(hh, scope->catalogue->packages, name, length, package);
    }
    return package ? package->name : "";
}

static struct ls_site *find_site(struct ls_scope *scope, const struct ls_loop_row *loop,
                                 int64_t id) {
    int64_t key = key_of(id, loop);
    struct ls_site *site;
    HASH_FIND(hh, scope->catalogue->sites, &key, sizeof(key), site);
    if (site)
        return site;

    struct ls_frame frame;
    if (!ls_read_frame(scope->store, id, &frame) || !(site = ls_scope_alloc(scope, sizeof(*site))))
        return NULL;
    frame.function = ls_scope_copy(scope, frame.function);
    frame.file = ls_scope_copy(scope, frame.file);
    frame.module = ls_scope_copy(scope, frame.module);
    site->frame = frame;
    site->role = ls_frame_role(&frame, is_scripted(loop));
    site->package = find_package(scope, ls_frame_package(&frame).name);
    site->family = find_package(scope, ls_frame_family(&frame).name);
    site->key = key;
    if (!(site->function = find_function(scope, site)))
        return NULL;
    HASH_ADD(hh, scope->catalogue->sites, key, sizeof(key), site);
    return site;
}

static struct ls_trace *load_trace(struct ls_scope *scope, const struct ls_loop_row *loop,
                                   int64_t stack) {
    int64_t ids[LS_STACK_MOST_FRAMES];
    size_t count = ls_read_stack(scope->store, stack, ids);
    struct ls_trace *trace = ls_scope_alloc(scope, sizeof(*trace) + count * sizeof(*trace->sites));
    if (!trace)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        struct ls_site *site = find_site(scope, loop, ids[i]);
        if (!site)
            continue;
        trace->sites[trace->count++] = site;
        /* The outermost, since a nested loop is part of the callback that runs it. */
        if (!is_scripted(loop) && ls_frame_runs_loop(&site->frame))
            trace->in_loop = trace->count;
    }
    trace->in_loop = trace->in_loop ? trace->in_loop : trace->count;
    trace->key = key_of(stack, loop);
    HASH_ADD(hh, scope->catalogue->traces, key, sizeof(trace->key), trace);
    return trace;
}

static void close_catalogue(struct ls_catalogue *catalogue) {
    HASH_CLEAR(hh, catalogue->traces);
    HASH_CLEAR(hh, catalogue->sites);
    HASH_CLEAR(hh, catalogue->functions);
    HASH_CLEAR(hh, catalogue->routes);
    HASH_CLEAR(hh, catalogue->packages);
}

static bool have_catalogue(struct ls_scope *scope) {
    if (!scope->catalogue) {
        scope->catalogue = ls_scope_alloc(scope, sizeof(*scope->catalogue));
        scope->close_catalogue = close_catalogue;
    }
    return scope->catalogue;
}

const struct ls_trace *ls_catalogue_trace(struct ls_scope *scope, const struct ls_loop_row *loop,
                                          int64_t stack) {
    static const struct ls_trace unknown;
    if (!stack || !have_catalogue(scope))
        return &unknown;
    int64_t key = key_of(stack, loop);
    struct ls_trace *trace;
    HASH_FIND(hh, scope->catalogue->traces, &key, sizeof(key), trace);
    trace = trace ? trace : load_trace(scope, loop, stack);
    return trace ? trace : &unknown;
}

const struct ls_route *ls_catalogue_route(struct ls_scope *scope, const char *name) {
    if (!*name || !have_catalogue(scope))
        return NULL;
    size_t length = strlen(name), method_length = strcspn(name, " ");
    struct ls_route *route;
    HASH_FIND(hh, scope->catalogue->routes, name, length, route);
    if (!route && (route = ls_scope_alloc(scope, sizeof(*route) + length + method_length + 2))) {
        char *text = (char *)(route + 1);
        route->name = memcpy(text, name, length + 1);
        route->method = memcpy(text + length + 1, name, method_length);
        route->path = text + LS_MIN(method_length + 1, length);
        HASH_ADD_KEYPTR(hh, scope->catalogue->routes, route->name, length, route);
    }
    return route;
}

const char *ls_trace_name(const struct ls_trace *trace, size_t index) {
    const struct ls_frame *frame = &trace->sites[index]->frame;
    if (*frame->function)
        return frame->function;
    if (frame->kind == LS_FRAME_OMITTED)
        return "(frames omitted)";
    if (!ls_frame_is_script(frame->kind))
        return "(unknown)";
    const char *caller = index + 1 < trace->count ? trace->sites[index + 1]->frame.file : "";
    return ls_script_is_loader(caller) && trace->sites[index]->role != LS_ROLE_RUNTIME
               ? "(top level)"
               : LS_ANONYMOUS;
}

uint64_t ls_catalogue_stamp(struct ls_scope *scope) {
    return have_catalogue(scope) ? ++scope->catalogue->stamp : 0;
}
