#include "analysis/profile/routes.h"

enum { MOST_ROUTES = 25 };

void ls_route_times_add(struct ls_scope *scope, struct ls_route_times *times,
                        const struct ls_route *route, uint64_t count, double ns) {
    if (!route)
        return;
    struct ls_route_time *time;
    HASH_FIND_PTR(times->index, &route, time);
    if (!time) {
        if (!(time = ls_scope_alloc(scope, sizeof(*time))))
            return;
        time->route = route;
        HASH_ADD_PTR(times->index, route, time);
    }
    time->count += count;
    time->ns += ns;
}

static int compare_times(const struct ls_route_time *a, const struct ls_route_time *b) {
    return a->ns != b->ns ? LS_COMPARE(b->ns, a->ns) : strcmp(a->route->name, b->route->name);
}

void ls_route_times_close(struct ls_route_times *times) {
    HASH_SORT(times->index, compare_times);
    struct ls_route_time **end = &times->first, *time = times->index;
    for (size_t kept = 0; time && kept < MOST_ROUTES; kept++, time = time->hh.next) {
        *end = time;
        end = &time->next;
    }
    HASH_CLEAR(hh, times->index);
}
