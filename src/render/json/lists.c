#include "render/json/lists.h"

#include "render/json/cause.h"

static json_t *runs_json(const struct ls_run_list *list) {
    json_t *runs = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_t *object = ls_json_run(&list->runs[i].run);
        ls_put(object, "loops", ls_json_count(list->runs[i].loops));
        ls_append(runs, object);
    }
    return runs;
}

json_t *ls_json_run_list(const struct ls_run_list *list) {
    return json_pack("{so so}", "runs", runs_json(list), "total", ls_json_count(list->total));
}

static json_t *service_json(const struct ls_listed_service *service) {
    json_t *object = json_object();
    ls_put(object, "service", ls_json_text(service->name));
    ls_put(object, "loops", ls_json_count(service->loops));
    ls_put(object, "stalled", ls_json_count(service->stalled));
    ls_put_usage(object, &service->usage, &service->lag, NULL);
    return object;
}

static json_t *open_stall_json(const struct ls_incident *stall) {
    json_t *object = ls_json_stall(stall);
    ls_put(object, "extent", json_string(ls_cause_extent(&stall->lead).text));
    return object;
}

static json_t *loop_json(const struct ls_listed_loop *loop) {
    json_t *object = ls_json_loop_view(loop->view);
    ls_put(object, "stall", loop->stall ? open_stall_json(loop->stall) : json_null());
    return object;
}

json_t *ls_json_listing(const struct ls_listing *listing) {
    json_t *document = ls_json_scope(&listing->scope), *services = json_array(),
           *loops = json_array();
    for (size_t i = 0; i < listing->service_count; i++)
        ls_append(services, service_json(&listing->services[i]));
    for (size_t i = 0; i < listing->loop_count; i++)
        ls_append(loops, loop_json(&listing->loops[i]));
    ls_put(document, "services", services);
    ls_put(document, "loops", loops);
    ls_put(document, "total", ls_json_count(ls_scope_loop_count(&listing->scope)));
    return document;
}

json_t *ls_json_list(const struct ls_run_list *list, const struct ls_listing *listing) {
    json_t *document = ls_json_listing(listing);
    ls_put(document, "runs", runs_json(list));
    ls_put(document, "total_runs", ls_json_count(list->total));
    return document;
}
