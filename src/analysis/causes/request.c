#include "analysis/causes/request.h"

#define EACH_CHOSEN(sample)                                                                        \
    for (const struct ls_evidence *(sample) = samples; (sample) < samples + count; (sample)++)     \
        if ((sample)->chosen)

static const struct ls_route *heaviest_route(struct ls_scope *scope,
                                             const struct ls_evidence *samples, size_t count,
                                             struct ls_served *served) {
    uint64_t round = 0;
    const struct ls_route *heaviest = NULL;
    EACH_CHOSEN(sample) {
        struct ls_route *route = (struct ls_route *)sample->route;
        served->weight_ns += sample->weight_ns;
        if (!route)
            continue;
        round = round ? round : ls_catalogue_stamp(scope);
        route->weight_ns = sample->weight_ns + (route->round == round ? route->weight_ns : 0);
        route->round = round;
        served->is_shared |= heaviest && heaviest != route;
        heaviest = !heaviest || route->weight_ns > heaviest->weight_ns ? route : heaviest;
    }
    return heaviest;
}

struct ls_served ls_find_served(struct ls_scope *scope, const struct ls_evidence *samples,
                                size_t count, double part) {
    struct ls_served served = {0};
    const struct ls_route *route = count ? heaviest_route(scope, samples, count, &served) : NULL;
    uint64_t enough_ns = (uint64_t)((double)served.weight_ns * LS_MIN(part, 0.5));
    if (!route || route->weight_ns <= enough_ns)
        return served;
    served.route = route;

    /* Where none has most of the route's time, the vote's leader is as good as another. */
    struct ls_vote vote = {0};
    uint64_t request_ns = 0;
    EACH_CHOSEN(sample) {
        if (sample->route == route)
            ls_vote_cast(&vote, sample, vote.leader && sample->request == vote.leader->request);
    }
    EACH_CHOSEN(sample) {
        request_ns +=
            vote.leader && sample->request == vote.leader->request ? sample->weight_ns : 0;
    }
    served.request = request_ns > enough_ns ? vote.leader->request : 0;
    return served;
}
