/* Services and loops, with any stall in progress. Those in a stall come first, then the highest
 * lag. */
#ifndef LS_ANALYSIS_LISTING_H
#define LS_ANALYSIS_LISTING_H

#include "analysis/causes/cause.h"
#include "query/intervals/overview.h"

struct ls_listed_loop {
    const struct ls_loop_view *view;
    const struct ls_incident *stall; /* In progress, or NULL. */
};

struct ls_listed_service {
    const char *name;
    uint64_t loops, stalled;
    struct ls_usage usage;
    struct ls_lag_summary lag;
};

struct ls_listing {
    struct ls_scope scope; /* It has the loops of all pages. */
    size_t loop_count, service_count;
    struct ls_listed_loop *loops;
    struct ls_listed_service *services;
};

/* Uses the selector's `limit` and, for loops, `offset`. */
int ls_listing_read(struct ls_store *store, const struct ls_selector *selector,
                    struct ls_listing *listing, struct ls_error *err);

#endif
