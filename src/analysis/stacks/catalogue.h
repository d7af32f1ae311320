/* The stacks that a scope has met, each read once. They last until the scope is freed. */
#ifndef LS_ANALYSIS_STACKS_CATALOGUE_H
#define LS_ANALYSIS_STACKS_CATALOGUE_H

#include <uthash.h>

#include "analysis/stacks/role.h"
#include "query/scope.h"

/* Frames that differ only in their position. A file's anonymous functions count as one. */
struct ls_function {
    /* Working space for culprit.c. */
    uint64_t round, sample;
    uint64_t shared_ns, innermost_ns;

    UT_hash_handle hh;
};

/* A frame, with what is known about it. */
struct ls_site {
    struct ls_frame frame;
    enum ls_role role;
    const char
        *package;       /* The npm package that it is in, or "". Equal ones are the same pointer. */
    const char *family; /* The same for ls_frame_family, which findings are grouped by. */
    struct ls_function *function;

    /* Working space for culprit.c. */
    uint64_t round, weight_ns, count;

    int64_t key;
    UT_hash_handle hh;
};

struct ls_trace {
    size_t count;
    size_t in_loop; /* How many are inside the loop's run function, and so can be blamed. */
    struct ls_stack_time *last_time; /* Working space for breakdown.c. */
    int64_t key;
    UT_hash_handle hh;
    struct ls_site *sites[]; /* Innermost first. */
};

/* Never NULL: a stack that is unknown has no frames. */
const struct ls_trace *ls_catalogue_trace(struct ls_scope *scope, const struct ls_loop_row *loop,
                                          int64_t stack);

/* The innermost of the function's frames, or `in_loop` if it has none. */
static inline size_t ls_trace_index(const struct ls_trace *trace,
                                    const struct ls_function *function) {
    size_t index = 0;
    while (index < trace->in_loop && trace->sites[index]->function != function)
        index++;
    return index;
}

/* There is one for each route of a scope, so they can be compared as pointers. */
struct ls_route {
    const char *name; /* "GET /orders/:id". */
    const char *method, *path;
    uint64_t round, weight_ns; /* Working space for request.c. */
    UT_hash_handle hh;
};

/* NULL for an empty name. */
const struct ls_route *ls_catalogue_route(struct ls_scope *scope, const char *name);

/* Whether the scope selects every route, or this one. `route` may be NULL. */
static inline bool ls_route_is_selected(const struct ls_scope *scope,
                                        const struct ls_route *route) {
    return !scope->route ||
           (route && strcmp(scope->route, *scope->route == '/' ? route->path : route->name) == 0);
}

#define LS_ANONYMOUS "(anonymous)"

/* The name to show for one of a trace's frames, anonymous ones too. Never empty. */
const char *ls_trace_name(const struct ls_trace *trace, size_t index);

/* A frame as it is shown. Its name depends on its caller, and so is not the site's own. */
struct ls_named_site {
    const struct ls_site *site; /* NULL for none. */
    const char *name;
};

static inline struct ls_named_site ls_trace_at(const struct ls_trace *trace, size_t index) {
    return (struct ls_named_site){trace->sites[index], ls_trace_name(trace, index)};
}

/* A number that no earlier call on this scope gave, for marking working space. */
uint64_t ls_catalogue_stamp(struct ls_scope *scope);

#endif
