#include "analysis/findings/saturation.h"

#define LEAST_SHARE 0.9
#define LEAST_NS (5 * LS_SECOND)

struct stretch {
    uint64_t start_ns, end_ns;
};

struct search {
    const struct ls_loop_row *loops;
    struct stretch *stretches; /* The latest of each loop. */
    ls_saturation_fn *found;
    void *context;
};

static void finish(const struct search *search, size_t index) {
    const struct stretch *stretch = &search->stretches[index];
    if (stretch->end_ns >= stretch->start_ns + LEAST_NS)
        search->found(&search->loops[index], stretch->start_ns, stretch->end_ns - stretch->start_ns,
                      search->context);
}

static void add_load(const struct search *search, const struct ls_loop_row *loop,
                     const struct ls_load_row *load) {
    if (load->longest_ns >= loop->threshold_ns ||
        (double)load->busy_ns <= LEAST_SHARE * (double)load->wall_ns)
        return;
    size_t index = (size_t)(loop - search->loops);
    struct stretch *stretch = &search->stretches[index];
    /* An iteration counts where it ends, so a very short row may not look busy: it is bridged. */
    if (load->start_ns > stretch->end_ns + LS_SECOND / 2) {
        finish(search, index);
        stretch->start_ns = load->start_ns;
    }
    stretch->end_ns = LS_MAX(stretch->end_ns, load->end_ns);
}

void ls_find_saturation(struct ls_scope *scope, ls_saturation_fn *found, void *context) {
    size_t count = ls_scope_loop_count(scope);
    struct search search = {ls_scope_loops(scope),
                            ls_scope_alloc(scope, count * sizeof(struct stretch)), found, context};
    if (!search.stretches)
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
