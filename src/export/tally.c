#include "export/tally.h"

#include "analysis/profile/samples.h"

enum { MOST_TALLIES = 32 * 1024 };

struct tallier {
    const struct ls_selector *selector;
    ls_tally_fn *visit;
    void *context;
    struct ls_tally *table, *pool;
    size_t used;
};

static void flush(struct tallier *tallier) {
    for (size_t i = 0; i < tallier->used; i++)
        tallier->visit(&tallier->pool[i], tallier->context);
    tallier->used = 0;
    HASH_CLEAR(hh, tallier->table);
}

static void add(const struct ls_sample_view *sample, void *context) {
    struct tallier *tallier = context;
    if (tallier->selector->has_phase && sample->phase != tallier->selector->phase)
        return;
    if (tallier->used == MOST_TALLIES)
        flush(tallier);

    struct ls_tally *fresh = &tallier->pool[tallier->used], *tally;
    *fresh = (struct ls_tally){
        .key = {
            .trace = sample->trace,
            .loop = sample->loop,
            .phase = sample->phase < LS_PHASE_COUNT ? ls_phase_name(sample->phase) : NULL,
            .queue = ls_queue_name(sample->queue),
            .kind = sample->kind >= 0 ? ls_kinds[sample->kind].name : NULL,
            .route = sample->route ? sample->route->name : NULL,
        }};
    HASH_FIND(hh, tallier->table, &fresh->key, sizeof(fresh->key), tally);
    if (!tally) {
        tally = fresh;
        tallier->used++;
        HASH_ADD(hh, tallier->table, key, sizeof(tally->key), tally);
    }
    tally->count += sample->count;
    tally->weight_ns += sample->weight_ns;
}

static void add_stall(struct ls_scope *scope, int64_t id, struct tallier *tallier) {
    struct ls_judged judged = {0};
    if (ls_judge_one(scope, id, &judged)) {
        ls_judge_read_samples(scope, &judged);
        ls_each_stall_sample(scope, &judged, add, tallier);
    }
    ls_judged_done(&judged);
}

bool ls_tally_samples(struct ls_scope *scope, const struct ls_selector *selector,
                      ls_tally_fn *visit, void *context) {
    struct tallier tallier = {selector, visit, context,
                              .pool =
                                  ls_scope_alloc(scope, MOST_TALLIES * sizeof(struct ls_tally))};
    if (!tallier.pool)
        return false;
    if (selector->stall)
        add_stall(scope, selector->stall, &tallier);
    else
        ls_each_sample(scope, add, &tallier);
    bool any = tallier.used > 0;
    flush(&tallier);
    return any;
}
