#include "analysis/listing.h"

enum { DEFAULT_LOOPS = 200 };

struct service {
    struct ls_listed_service listed;
    struct ls_lag lag;
    UT_hash_handle hh;
};

struct survey {
    struct ls_scope *scope;
    struct service *services;
};

static struct service *find_service(struct survey *survey, const char *name) {
    struct service *service;
    HASH_FIND_STR(survey->services, name, service);
    if (!service && (service = ls_scope_alloc(survey->scope, sizeof(*service)))) {
        service->listed.name = name;
        HASH_ADD_KEYPTR(hh, survey->services, name, strlen(name), service);
    }
    return service;
}

static void add_to_service(const struct ls_group *group, void *context) {
    struct service *service = find_service(context, group->loop->service);
    if (!service)
        return;
    ls_usage_add(&service->listed.usage, &group->usage);
    ls_lag_merge(&service->lag, &group->lag);
}

/* `loops` are in the scope's order. */
static void find_open_stalls(struct ls_scope *scope, struct ls_listed_loop *loops) {
    struct ls_judged judged = {0};
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OPEN, 0);
    while (ls_judge_next(scope, &rows, &judged)) {
        struct ls_listed_loop *loop = &loops[judged.loop - ls_scope_loops(scope)];
        /* A loop that waits for its pool is turning; one that is also held shows that instead. */
        if (judged.class.kind == LS_KIND_THREADPOOL && loop->stall)
            continue;
        struct ls_incident *stall = ls_scope_alloc(scope, sizeof(*stall));
        if (stall)
            *stall = ls_incident_of(scope, &judged);
        loop->stall = stall;
    }
    ls_judged_done(&judged);
}

static int compare_loops(const void *left, const void *right) {
    const struct ls_listed_loop *a = left, *b = right;
    int order = LS_COMPARE(!a->stall, !b->stall);
    return order ? order : ls_compare_worst_loops(a->view, b->view);
}

static int compare_services(const void *left, const void *right) {
    const struct ls_listed_service *a = left, *b = right;
    int order = LS_COMPARE(!a->stalled, !b->stalled);
    order = order ? order : ls_compare_lag(&a->lag, &b->lag);
    return order ? order : strcmp(a->name, b->name);
}

static void list_loops(struct ls_listing *listing, const struct ls_overview *overview) {
    listing->loops = ls_scope_alloc(&listing->scope, overview->count * sizeof(*listing->loops));
    if (!listing->loops)
        return;
    for (; listing->loop_count < overview->count; listing->loop_count++)
        listing->loops[listing->loop_count].view = &overview->loops[listing->loop_count];
    find_open_stalls(&listing->scope, listing->loops);
    qsort(listing->loops, listing->loop_count, sizeof(*listing->loops), compare_loops);
}

static void list_services(struct ls_listing *listing, struct survey *survey) {
    for (size_t i = 0; i < listing->loop_count; i++) {
        struct service *service = find_service(survey, listing->loops[i].view->loop->service);
        if (!service)
            continue;
        service->listed.loops++;
        service->listed.stalled += listing->loops[i].stall != NULL;
    }
    listing->services =
        ls_scope_alloc(&listing->scope, HASH_COUNT(survey->services) * sizeof(*listing->services));
    if (!listing->services)
        return;
    for (struct service *service = survey->services; service; service = service->hh.next) {
        service->listed.lag = ls_lag_summarize(&service->lag);
        listing->services[listing->service_count++] = service->listed;
    }
    qsort(listing->services, listing->service_count, sizeof(*listing->services), compare_services);
}

static void cut_page(struct ls_listing *listing, const struct ls_selector *selector) {
    uint64_t limit = selector->limit ? selector->limit : DEFAULT_LOOPS;
    size_t skipped = LS_MIN(selector->offset, listing->loop_count);
    if (skipped)
        listing->loops += skipped;
    listing->loop_count = LS_MIN(listing->loop_count - skipped, limit);
    listing->service_count = LS_MIN(listing->service_count, limit);
}

int ls_listing_read(struct ls_store *store, const struct ls_selector *selector,
                    struct ls_listing *listing, struct ls_error *err) {
    *listing = (struct ls_listing){0};
    int rc = ls_scope_open(store, selector, &listing->scope, err);
    if (rc < 0)
        return rc;
    struct survey survey = {&listing->scope, NULL};
    struct ls_overview overview = {.visit = add_to_service, .context = &survey};
    if (ls_overview(&listing->scope, 0, &overview)) {
        list_loops(listing, &overview);
        list_services(listing, &survey);
        cut_page(listing, selector);
    }
    HASH_CLEAR(hh, survey.services);
    return ls_scope_finish(&listing->scope, 0, err);
}
