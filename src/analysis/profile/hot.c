#include "analysis/profile/hot.h"

#include <utlist.h>

enum {
    MOST_SPOTS = 20,
    /* A day of a hundred loops has millions of samples. This many seconds of one loop, spread
     * evenly over the window, give each share to within a point or two. */
    MOST_LOOP_SECONDS = 3000,
    /* However many loops there are, so that the seconds are not all of one moment. */
    LEAST_SECONDS = 20,
};

struct spot {
    struct spot_key {
        const void *what; /* A function or a package; NULL for GC. */
        uint64_t line;    /* Only of an anonymous function. */
    } key;
    struct ls_hot_spot shown;
    uint64_t heaviest_ns;
    UT_hash_handle hh;
};

struct survey {
    struct ls_scope *scope;
    struct ls_hot hot;
    struct spot *spots;
};

/* Of the runtime's frames, a script's name says more than that of the C++ under it. */
static unsigned rank_of(const struct ls_site *site) {
    if (site->frame.kind == LS_FRAME_QUEUED_BY)
        return 0;
    if (site->role != LS_ROLE_RUNTIME)
        return 2 + site->role;
    return *site->frame.function ? 1 + (site->frame.kind == LS_FRAME_JS) : 0;
}

/* Without a site if the stack says nothing. */
static struct ls_named_site find_frame(const struct ls_trace *trace) {
    size_t best = 0;
    for (size_t i = 1; i < trace->in_loop; i++)
        best = rank_of(trace->sites[i]) > rank_of(trace->sites[best]) ? i : best;
    return trace->in_loop && rank_of(trace->sites[best]) ? ls_trace_at(trace, best)
                                                         : (struct ls_named_site){0};
}

static void add_to_spot(struct survey *survey, struct ls_named_site frame, uint64_t weight_ns,
                        double ns) {
    const struct ls_site *site = frame.site;
    bool is_package = site && site->role == LS_ROLE_DEPENDENCY && *site->package;
    struct spot_key key;
    memset(&key, 0, sizeof(key));
    key.what = !site ? NULL : is_package ? (const void *)site->package : site->function;
    key.line = site && !is_package && !*site->frame.function ? site->frame.line : 0;
    struct spot *spot;
    HASH_FIND(hh, survey->spots, &key, sizeof(key), spot);
    if (!spot) {
        if (!(spot = ls_scope_alloc(survey->scope, sizeof(*spot))))
            return;
        spot->key = key;
        spot->shown.is_package = is_package;
        HASH_ADD(hh, survey->spots, key, sizeof(key), spot);
        LL_PREPEND(survey->hot.spots, &spot->shown);
    }
    spot->shown.ns += ns;
    if (weight_ns >= spot->heaviest_ns) {
        spot->heaviest_ns = weight_ns;
        spot->shown.frame = frame;
    }
}

static void add_samples(struct survey *survey, const struct ls_filter *filter, double scale) {
    struct ls_scope *scope = survey->scope;
    struct ls_rows rows = ls_read_profile_samples(scope->store, filter);
    for (struct ls_sample_row row; ls_next_sample(&rows, &row);) {
        const struct ls_loop_row *loop = ls_scope_loop(scope, row.loop);
        const struct ls_route *route = ls_catalogue_route(scope, row.route);
        if (!loop || !(loop->measures & LS_MEASURES_HOT) || row.stalled ||
            row.phase >= LS_PHASE_OUTSIDE || !ls_route_is_selected(scope, route))
            continue;
        double ns = scale * (double)row.weight_ns;
        survey->hot.samples += row.count;
        survey->hot.total_ns += ns;
        ls_route_times_add(scope, &survey->hot.routes, route, 0, ns);
        struct ls_named_site frame = {NULL, "(garbage collection)"};
        if (row.queue != LS_QUEUE_GC)
            frame = find_frame(ls_catalogue_trace(scope, loop, row.stack));
        if (frame.name)
            add_to_spot(survey, frame, row.weight_ns, ns);
    }
}

static void survey_window(struct survey *survey) {
    const struct ls_scope *scope = survey->scope;
    uint64_t first = scope->from_ns / LS_SECOND, seconds = scope->to_ns / LS_SECOND - first + 1;
    double loop_seconds = 0;
    for (const struct ls_loop_row *loop = NULL; (loop = LS_ARRAY_NEXT(scope->loops, loop));) {
        uint64_t end_ns = loop->end_ns ? LS_MIN(loop->end_ns, scope->to_ns) : scope->to_ns;
        loop_seconds +=
            (double)ls_minus(end_ns, LS_MAX(loop->start_ns, scope->from_ns)) / LS_SECOND;
    }
    uint64_t stride = LS_MIN((uint64_t)(loop_seconds / MOST_LOOP_SECONDS), seconds / LEAST_SECONDS);
    if (stride <= 1) {
        add_samples(survey, &scope->filter, 1);
        return;
    }
    for (uint64_t at = 0; at < seconds; at += stride) {
        /* Not the same second of each, which could keep step with a job that runs every minute. */
        uint64_t length = LS_MIN(stride, seconds - at);
        struct ls_filter second = scope->filter;
        second.since_ns = (first + at + (ls_hash_word(0, at) >> 32) % length) * LS_SECOND;
        second.until_ns = second.since_ns + LS_SECOND;
        add_samples(survey, &second, (double)length);
    }
}

static int compare_spots(const struct ls_hot_spot *a, const struct ls_hot_spot *b) {
    return LS_COMPARE(b->ns, a->ns);
}

static void scale_to(struct ls_hot *hot, double total_ns) {
    for (struct ls_hot_spot *spot = hot->spots; spot; spot = spot->next)
        spot->ns *= total_ns / hot->total_ns;
    for (struct ls_route_time *time = hot->routes.first; time; time = time->next)
        time->ns *= total_ns / hot->total_ns;
    hot->total_ns = total_ns;
}

struct ls_hot ls_hot_find(struct ls_scope *scope, uint64_t busy_ns) {
    struct survey survey = {scope, {.is_measured = scope->measures & LS_MEASURES_HOT}, NULL};
    if (survey.hot.is_measured)
        survey_window(&survey);
    HASH_CLEAR(hh, survey.spots);
    ls_route_times_close(&survey.hot.routes);
    LL_SORT(survey.hot.spots, compare_spots);
    struct ls_hot_spot **end = &survey.hot.spots;
    for (size_t kept = 0; *end && kept < MOST_SPOTS; kept++)
        end = &(*end)->next;
    *end = NULL;
    if (busy_ns && survey.hot.total_ns > 0)
        scale_to(&survey.hot, (double)busy_ns);
    return survey.hot;
}
