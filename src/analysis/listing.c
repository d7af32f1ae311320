/* The lists of runs, and of services and loops. */
#include "analysis/causes/cause.h"
#include "query/intervals/overview.h"

enum { DEFAULT_RUNS = 50, DEFAULT_LOOPS = 200 };

int ls_query_runs(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                  struct ls_error *err) {
    uint64_t limit = selector->limit ? selector->limit : DEFAULT_RUNS, total = 0;
    struct ls_filter filter = ls_selector_filter(selector, 0);
    json_t *runs = json_array();
    ls_store_begin(store, LS_STORE_READ);
    struct ls_rows rows = ls_read_runs(store, &filter);
    for (struct ls_run_row run; ls_next_run(&rows, &run); total++) {
        if (total < selector->offset || total >= selector->offset + limit)
            continue;
        json_t *object = ls_json_run(&run);
        ls_put(object, "loops", ls_json_count(ls_read_loop_count(store, run.id)));
        ls_append(runs, object);
    }
    json_t *document = json_pack("{so so}", "runs", runs, "total", ls_json_count(total));
    return ls_document_finish(document, ls_store_end(store, err), out, err);
}

struct service {
    const char *name;
    uint64_t loops, stalled;
    struct ls_usage usage;
    struct ls_lag lag;
    struct ls_lag_summary summary;
    UT_hash_handle hh;
};

struct listing {
    struct ls_scope *scope;
    struct service *services;
    json_t *open; /* Stalls in progress, by their loop's id. */
};

static struct service *find_service(struct listing *listing, const char *name) {
    struct service *service;
    HASH_FIND_STR(listing->services, name, service);
    if (!service && (service = ls_scope_alloc(listing->scope, sizeof(*service)))) {
        service->name = name;
        HASH_ADD_KEYPTR(hh, listing->services, name, strlen(name), service);
    }
    return service;
}

static void add_to_service(const struct ls_group *group, void *context) {
    struct service *service = find_service(context, group->loop->service);
    if (!service)
        return;
    ls_usage_add(&service->usage, &group->usage);
    ls_lag_merge(&service->lag, &group->lag);
}

static json_t *open_stall(const struct listing *listing, const struct ls_loop_row *loop) {
    return json_object_getn(listing->open, (const char *)&loop->id, sizeof(loop->id));
}

static void find_open_stalls(struct listing *listing) {
    struct ls_scope *scope = listing->scope;
    struct ls_judged judged;
    ls_judged_init(&judged);
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OPEN, 0);
    while (ls_judge_next(scope, &rows, &judged)) {
        /* A loop that waits for its pool is turning; one that is also held shows that instead. */
        if (judged.class.kind == LS_KIND_THREADPOOL && open_stall(listing, judged.loop))
            continue;
        ls_judge_blame(scope, &judged);
        json_object_setn_new_nocheck(listing->open, (const char *)&judged.loop->id,
                                     sizeof(judged.loop->id), ls_describe(&judged));
    }
    ls_judged_done(&judged);
}

static int compare_loops(const void *left, const void *right, void *listing) {
    const struct ls_loop_view *a = left, *b = right;
    int order = LS_COMPARE(!open_stall(listing, a->loop), !open_stall(listing, b->loop));
    return order ? order : ls_compare_worst_loops(a, b);
}

static int compare_services(const struct service *a, const struct service *b) {
    int order = LS_COMPARE(!a->stalled, !b->stalled);
    order = order ? order : ls_compare_lag(&a->summary, &b->summary);
    return order ? order : strcmp(a->name, b->name);
}

static json_t *services_json(struct listing *listing, const struct ls_overview *overview,
                             uint64_t limit) {
    for (size_t i = 0; i < overview->count; i++) {
        const struct ls_loop_row *loop = overview->loops[i].loop;
        struct service *service = find_service(listing, loop->service);
        if (!service)
            continue;
        if (service->loops++ == 0)
            service->summary = ls_lag_summarize(&service->lag);
        service->stalled += open_stall(listing, loop) != NULL;
    }
    HASH_SORT(listing->services, compare_services);

    json_t *array = json_array();
    for (struct service *service = listing->services; service && json_array_size(array) < limit;
         service = service->hh.next) {
        json_t *object =
            json_pack("{so so so}", "service", ls_json_text(service->name), "loops",
                      ls_json_count(service->loops), "stalled", ls_json_count(service->stalled));
        ls_put_usage(object, &service->usage, &service->summary);
        ls_append(array, object);
    }
    return array;
}

static int build_loops(struct ls_scope *scope, const struct ls_selector *selector, json_t *document,
                       LS_UNUSED struct ls_error *err) {
    uint64_t limit = selector->limit ? selector->limit : DEFAULT_LOOPS;
    struct listing listing = {scope, NULL, json_object()};
    struct ls_overview overview = {.visit = add_to_service, .context = &listing};
    if (ls_overview(scope, 0, &overview)) {
        find_open_stalls(&listing);
        qsort_r(overview.loops, overview.count, sizeof(*overview.loops), compare_loops, &listing);
        json_t *loops = json_array();
        for (size_t i = selector->offset; i < LS_MIN(overview.count, selector->offset + limit);
             i++) {
            json_t *loop = ls_json_loop_view(&overview.loops[i]);
            json_t *stall = open_stall(&listing, overview.loops[i].loop);
            ls_put(loop, "stall", stall ? json_incref(stall) : json_null());
            ls_append(loops, loop);
        }
        ls_put(document, "services", services_json(&listing, &overview, limit));
        ls_put(document, "loops", loops);
        ls_put(document, "total", ls_json_count(overview.count));
    }
    HASH_CLEAR(hh, listing.services);
    json_decref(listing.open);
    return 0;
}

int ls_query_loops(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                   struct ls_error *err) {
    return ls_document(store, selector, build_loops, out, err);
}
