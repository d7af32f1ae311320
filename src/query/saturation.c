#include "query/saturation.h"

#define LEAST_SHARE 0.9
#define LEAST_NS (5 * LS_SECOND)

enum { MOST_ROWS = 20000 };

struct stretch {
    const struct ls_loop_row *loop;
    uint64_t start_ns, end_ns;
};

static bool could_saturate(const struct ls_loop_view *view) {
    return (double)ls_usage_busy_ns(&view->usage) > LEAST_SHARE * (double)LEAST_NS;
}

/* 0 if no loop worked long enough. */
static uint64_t choose_step(const struct ls_overview *overview) {
    bool any = false;
    for (size_t i = 0; i < overview->count; i++)
        any |= could_saturate(&overview->loops[i]);
    unsigned tier = 0;
    while (tier < LS_TIER_COUNT - 1 &&
           ls_usage_wall_ns(&overview->usage) / ls_tiers[tier].step_ns > MOST_ROWS)
        tier++;
    return any ? ls_tiers[tier].step_ns : 0;
}

static void finish(const struct stretch *stretch, ls_saturation_fn *found, void *context) {
    if (stretch->end_ns >= stretch->start_ns + LEAST_NS)
        found(stretch->loop, stretch->start_ns, stretch->end_ns - stretch->start_ns, context);
}

void ls_find_saturation(struct ls_scope *scope, const struct ls_overview *overview,
                        ls_saturation_fn *found, void *context) {
    uint64_t step_ns = choose_step(overview);
    if (!step_ns)
        return;
    UT_array keys;
    ls_sweep_keys(scope, step_ns, false, &keys);
    struct stretch stretch = {0};
    for (const struct ls_interval_key *key = NULL; (key = utarray_next(&keys, key));) {
        const struct ls_loop_row *loop = ls_scope_loop(scope, key->loop);
        struct ls_load_row load;
        if (!could_saturate(&overview->loops[loop - ls_scope_loops(scope)]) ||
            !ls_read_load(scope->store, key->id, &load) || load.longest_ns >= loop->threshold_ns)
            continue;
        /* An iteration counts where it ends, so one may be missing from a short row. */
        uint64_t busy_ns = load.busy_ns + (load.wall_ns < LS_SECOND / 2 ? load.longest_ns : 0);
        if ((double)busy_ns <= LEAST_SHARE * (double)load.wall_ns)
            continue;
        if (loop != stretch.loop || load.start_ns > stretch.end_ns + loop->threshold_ns / 2) {
            finish(&stretch, found, context);
            stretch = (struct stretch){loop, load.start_ns, 0};
        }
        stretch.end_ns = LS_MAX(stretch.end_ns, load.end_ns);
    }
    finish(&stretch, found, context);
    utarray_done(&keys);
}
