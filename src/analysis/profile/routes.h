/* Time added up by route. */
#ifndef LS_ANALYSIS_PROFILE_ROUTES_H
#define LS_ANALYSIS_PROFILE_ROUTES_H

#include "analysis/stacks/catalogue.h"

struct ls_route_time {
    const struct ls_route *route;
    uint64_t count; /* Of the causes that name it. */
    double ns;
    struct ls_route_time *next;
    UT_hash_handle hh;
};

/* The scope owns it. Zero-initialised is empty. */
struct ls_route_times {
    struct ls_route_time *first; /* Set by ls_route_times_close: the most time first. */
    struct ls_route_time *index;
};

/* Does nothing for a NULL route. */
void ls_route_times_add(struct ls_scope *scope, struct ls_route_times *times,
                        const struct ls_route *route, uint64_t count, double ns);

/* Call after the last is added. Keeps only the heaviest few dozen. */
void ls_route_times_close(struct ls_route_times *times);

#endif
