#include "analysis/findings/saturation.h"

/* Queues grow steeply as a server nears full load, and past this share little is left for a burst.
 * explain.c and docs/findings.md quote it, and ls_read_busy_loads must let such rows through. */
#define LEAST_SHARE 0.9
/* A burst of a second or two is what the spare time is for; one this long is the normal load. */
#define LEAST_NS (5 * LS_SECOND)
/* An iteration counts in the row where it ends, so a very short row may not look busy though the
 * loop was. A gap of up to half a usual row is taken for one of those, and bridged. */
#define MOST_GAP_NS (LS_SECOND / 2)

struct period {
    uint64_t start_ns, end_ns;
};

struct search {
    const struct ls_loop_row *loops;
    struct period *periods; /* The latest of each loop. */
    ls_saturation_fn *found;
    void *context;
};

static void finish(const struct search *search, size_t index) {
    const struct period *period = &search->periods[index];
    if (period->end_ns >= period->start_ns + LEAST_NS)
        search->found(&search->loops[index], period->start_ns, period->end_ns - period->start_ns,
                      search->context);
}

static void add_load(const struct search *search, const struct ls_loop_row *loop,
                     const struct ls_load_row *load) {
    if (load->longest_ns >= loop->threshold_ns ||
        (double)load->busy_ns <= LEAST_SHARE * (double)load->wall_ns)
        return;
    size_t index = (size_t)(loop - search->loops);
    struct period *period = &search->periods[index];
    if (load->start_ns > period->end_ns + MOST_GAP_NS) {
        finish(search, index);
        period->start_ns = load->start_ns;
    }
    period->end_ns = LS_MAX(period->end_ns, load->end_ns);
}

void ls_find_saturation(struct ls_scope *scope, ls_saturation_fn *found, void *context) {
    size_t count = ls_scope_loop_count(scope);
    struct search search = {ls_scope_loops(scope),
                            ls_scope_alloc(scope, count * sizeof(struct period)), found, context};
    if (!search.periods)
        return;
    const struct ls_filter *filter = &scope->filter;
    struct ls_cover cover;
    ls_tiers_cover(scope->store, filter->run, filter->since_ns, filter->until_ns, LS_SECOND,
                   &cover);
    for (size_t i = 0; i < cover.count; i++) {
        struct ls_rows rows = ls_read_busy_loads(scope->store, filter, &cover.pieces[i]);
        for (struct ls_load_row load; ls_next_load(&rows, &load);) {
            const struct ls_loop_row *loop = ls_scope_loop(scope, load.loop);
            if (loop)
                add_load(&search, loop, &load);
        }
    }
    for (size_t i = 0; i < count; i++)
        finish(&search, i);
}
