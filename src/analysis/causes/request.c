#include "analysis/causes/request.h"

static uint64_t route_of(const struct ls_evidence *sample) {
    return (uintptr_t)sample->route;
}

static uint64_t request_of(const struct ls_evidence *sample) {
    return sample->request;
}

/* Returns a sample whose key has over half of the weight, or NULL. */
static const struct ls_evidence *find_majority(const struct ls_evidence *samples, size_t count,
                                               uint64_t (*key_of)(const struct ls_evidence *)) {
    const struct ls_evidence *end = samples + count;
    struct ls_vote vote = {0};
    for (const struct ls_evidence *sample = samples; sample < end; sample++) {
        if (sample->chosen)
            ls_vote_cast(&vote, sample, vote.leader && key_of(sample) == key_of(vote.leader));
    }
    const struct ls_evidence *leader = vote.leader;
    uint64_t leader_ns = 0, total_ns = 0;
    for (const struct ls_evidence *sample = samples; leader && sample < end; sample++) {
        total_ns += sample->chosen ? sample->weight_ns : 0;
        leader_ns += sample->chosen && key_of(sample) == key_of(leader) ? sample->weight_ns : 0;
    }
    return leader_ns > total_ns / 2 ? leader : NULL;
}

struct ls_served ls_find_served(const struct ls_evidence *samples, size_t count) {
    const struct ls_evidence *route = count ? find_majority(samples, count, route_of) : NULL;
    if (!route || !route->route)
        return (struct ls_served){0};
    const struct ls_evidence *request = find_majority(samples, count, request_of);
    return (struct ls_served){route->route, request ? request->request : 0};
}
