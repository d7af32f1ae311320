#include "analysis/causes/culprit.h"

/* The samples under consideration are those marked `chosen`. */
struct inquiry {
    struct ls_scope *scope;
    struct ls_evidence *samples, *end;
    enum ls_role role;
    uint64_t round;
};

#define EACH_CHOSEN_SAMPLE(inquiry)                                                                \
    for (struct ls_evidence *sample = (inquiry)->samples; sample < (inquiry)->end; sample++)       \
        if (sample->chosen)

/* Each is a part of some samples' weight: one in this many. */
enum {
    /* With three slow callbacks in a row, the most that classify.c still calls blocked, each has
     * about a third of the samples. A quarter admits them, with room for the chance of sampling. */
    FAIR_PART = 4,
    /* Between short jobs the thread is mostly in the runtime's queues, and the jobs' own code may
     * be in only a few samples of a hundred. That is believed once it has been seen REPEATED
     * times. One or two samples can be anybody's, so they must be a larger part. */
    SLIGHT_PART = 25,
    CHANCE_PART = 5,
};

enum { REPEATED = 3 };

enum { ANY_QUEUE = (1 << LS_QUEUE_COUNT) - 1, ANY_PHASE = LS_NO_PHASE };

/* The probe sees no source maps, so an awaiter can turn out to be a package's. */
static bool can_be_blamed(const struct ls_site *site) {
    return site->frame.kind != LS_FRAME_QUEUED_BY &&
           (site->role == LS_ROLE_APPLICATION || !ls_frame_is_awaiter(site->frame.kind));
}

static bool is_suspect(const struct ls_site *site, enum ls_role role) {
    return site->role == role && can_be_blamed(site);
}

static enum ls_role best_role(const struct ls_trace *trace) {
    enum ls_role best = LS_ROLE_RUNTIME;
    for (size_t i = 0; i < trace->in_loop && best < LS_ROLE_APPLICATION; i++) {
        if (can_be_blamed(trace->sites[i]))
            best = LS_MAX(best, trace->sites[i]->role);
    }
    return best;
}

/* Sets each function's `shared_ns`, counting a recursive one once a sample, and returns the
 * largest; of equals, the innermost. */
static struct ls_function *weigh_functions(struct inquiry *inquiry) {
    struct ls_function *heaviest = NULL;
    inquiry->round = ls_catalogue_stamp(inquiry->scope);
    EACH_CHOSEN_SAMPLE(inquiry) {
        uint64_t stamp = ls_catalogue_stamp(inquiry->scope);
        for (size_t i = 0; i < sample->trace->in_loop; i++) {
            struct ls_function *function = sample->trace->sites[i]->function;
            if (!is_suspect(sample->trace->sites[i], inquiry->role) || function->sample == stamp)
                continue;
            if (function->round != inquiry->round)
                function->shared_ns = function->innermost_ns = 0;
            function->round = inquiry->round;
            function->sample = stamp;
            function->shared_ns += sample->weight_ns;
            if (!heaviest || function->shared_ns > heaviest->shared_ns)
                heaviest = function;
        }
    }
    return heaviest;
}

/* Say onTimer calls rebuild, which calls now() for a third of its time. The innermost frame alone
 * would blame now(), and the most common one could be onTimer. The user wants rebuild: the deepest
 * function that accounts for most of the time. So, of those in more than half of `whole_ns`, this
 * takes the one most often innermost. */
static struct ls_function *innermost_shared(const struct inquiry *inquiry, uint64_t whole_ns) {
    struct ls_function *best = NULL;
    EACH_CHOSEN_SAMPLE(inquiry) {
        for (size_t i = 0; i < sample->trace->in_loop; i++) {
            struct ls_function *function = sample->trace->sites[i]->function;
            if (!is_suspect(sample->trace->sites[i], inquiry->role) ||
                function->shared_ns <= whole_ns / 2)
                continue;
            function->innermost_ns += sample->weight_ns;
            if (!best || function->innermost_ns > best->innermost_ns)
                best = function;
            break;
        }
    }
    return best;
}

static void keep_those_with(const struct inquiry *inquiry, const struct ls_function *function) {
    EACH_CHOSEN_SAMPLE(inquiry) {
        sample->chosen = ls_trace_index(sample->trace, function) < sample->trace->in_loop;
    }
}

/* Where no function has a majority, as with three slow callbacks, the heaviest is taken if it has
 * a fair part, and its own samples are searched. */
static struct ls_function *choose_function(struct inquiry *inquiry, uint64_t whole_ns) {
    struct ls_function *heaviest = weigh_functions(inquiry);
    if (!heaviest || heaviest->shared_ns < whole_ns / FAIR_PART)
        return NULL;
    if (heaviest->shared_ns <= whole_ns / 2) {
        whole_ns = heaviest->shared_ns;
        keep_those_with(inquiry, heaviest);
        weigh_functions(inquiry);
    }
    return innermost_shared(inquiry, whole_ns);
}

static bool same_line(const struct ls_frame *a, const struct ls_frame *b) {
    return a->line == b->line && a->approximate == b->approximate;
}

typedef LS_ARRAY(struct ls_site *) site_array;

/* Sites that differ only in their column add up to one line. Some samples know just the function,
 * and guess its first line or its one loop; however many they are, that may not be where the time
 * went. So the top bit puts an exact line above them, unless it was hardly seen: in a loop of
 * awaits, such a sample was served as the function began or ended. Of two guesses, the later line
 * is the loop. */
static uint64_t line_weight(const struct ls_site *site, const site_array *sites) {
    uint64_t weight_ns = 0, count = 0, rough_count = 0;
    for (struct ls_site **other = NULL; (other = LS_ARRAY_NEXT(*sites, other));) {
        bool same = same_line(&(*other)->frame, &site->frame);
        weight_ns += same ? (*other)->weight_ns : 0;
        count += same ? (*other)->count : 0;
        rough_count += (*other)->frame.approximate ? (*other)->count : 0;
    }
    if (site->frame.approximate || !site->frame.line)
        return (*site->frame.function ? (uint64_t)site->frame.line << 30 : 0) + count;
    bool seen = rough_count < REPEATED || (count > 1 && count > rough_count / FAIR_PART);
    return seen ? weight_ns | UINT64_C(1) << 63 : 0;
}

/* Sets the line's `share` of the function's samples, among those that are as exact as it is. */
static const struct ls_site *hottest_site(const struct inquiry *inquiry,
                                          const struct ls_function *function, double *share) {
    site_array sites = {0};
    EACH_CHOSEN_SAMPLE(inquiry) {
        struct ls_site *site = sample->trace->sites[ls_trace_index(sample->trace, function)];
        if (site->round != inquiry->round) {
            site->round = inquiry->round;
            site->weight_ns = site->count = 0;
            LS_SCOPE_PUSH(inquiry->scope, sites, site);
        }
        site->weight_ns += sample->weight_ns;
        site->count += sample->count;
    }

    const struct ls_site *hottest = NULL;
    uint64_t most = 0;
    for (struct ls_site **site = NULL; (site = LS_ARRAY_NEXT(sites, site));) {
        uint64_t weight = line_weight(*site, &sites);
        if (!hottest || weight > most ||
            (weight == most && (*site)->weight_ns > hottest->weight_ns))
            hottest = *site;
        most = LS_MAX(most, weight);
    }
    uint64_t line_ns = 0, all_ns = 0;
    for (struct ls_site **site = NULL; (site = LS_ARRAY_NEXT(sites, site));) {
        line_ns += same_line(&(*site)->frame, &hottest->frame) ? (*site)->weight_ns : 0;
        all_ns += (*site)->frame.approximate == hottest->frame.approximate ? (*site)->weight_ns : 0;
    }
    *share = all_ns ? (double)line_ns / (double)all_ns : 1;
    free(sites.items);
    return hottest;
}

/* With a `site`, among the traces in which it is its function's innermost frame. */
static const struct ls_trace *heaviest_trace(const struct inquiry *inquiry,
                                             const struct ls_site *site) {
    const struct ls_evidence *heaviest = NULL;
    EACH_CHOSEN_SAMPLE(inquiry) {
        const struct ls_trace *trace = sample->trace;
        bool fits =
            site ? trace->sites[ls_trace_index(trace, site->function)] == site : trace->count > 0;
        if (fits && (!heaviest || sample->weight_ns > heaviest->weight_ns))
            heaviest = sample;
    }
    return heaviest ? heaviest->trace : NULL;
}

/* The weight of the chosen samples, by the most useful frame that each has. */
struct weights {
    uint64_t total_ns, role_ns[LS_ROLE_COUNT], role_count[LS_ROLE_COUNT];
};

static struct weights choose(const struct inquiry *inquiry, unsigned phase, unsigned queues) {
    struct weights weights = {0};
    for (struct ls_evidence *sample = inquiry->samples; sample < inquiry->end; sample++) {
        sample->chosen = (phase == ANY_PHASE || sample->phase == phase) &&
                         (queues >> sample->queue & 1) && sample->state != LS_STATE_PAUSED;
        if (!sample->chosen)
            continue;
        enum ls_role role = best_role(sample->trace);
        weights.total_ns += sample->weight_ns;
        weights.role_ns[role] += sample->weight_ns;
        weights.role_count[role] += sample->count;
    }
    return weights;
}

/* Whether code of this role can be blamed. One long job is on the stack throughout, so if the
 * application shows in only a few samples, those caught a bystander that ran before or after it.
 * Then the role must be in a fair part of all samples, and in half of those that have any code but
 * the runtime's. In a flood or a drain most samples fall between jobs and have no such code, so
 * much less is enough. */
static bool has_evidence(const struct weights *weights, enum ls_role role, bool one_job) {
    uint64_t own_ns = weights->role_ns[role];
    uint64_t any_ns = weights->role_ns[LS_ROLE_APPLICATION] + weights->role_ns[LS_ROLE_DEPENDENCY];
    if (one_job)
        return own_ns >= any_ns / 2 && own_ns > weights->total_ns / FAIR_PART;
    unsigned part = weights->role_count[role] >= REPEATED ? SLIGHT_PART : CHANCE_PART;
    return own_ns >= any_ns / FAIR_PART && own_ns > weights->total_ns / part;
}

/* In rows.sort((a, b) => a - b) the samples fall in an arrow function without a name, written on
 * the same line as the call that runs it. The caller has the same line and a name, so it is blamed
 * instead. In a minified file everything is on one line, so the two must also be no further apart
 * than a line that a person would write. */
static void prefer_named_line(struct ls_culprit *culprit) {
    enum { MOST_COLUMNS_APART = 120 };
    const struct ls_frame *inner = &culprit->site->frame;
    for (size_t i = culprit->index + 1; !*inner->function && i < culprit->trace->in_loop; i++) {
        const struct ls_frame *outer = &culprit->trace->sites[i]->frame;
        if (strcmp(outer->file, inner->file) != 0)
            continue;
        if (!inner->line || outer->line != inner->line || outer->column > inner->column ||
            inner->column - outer->column > MOST_COLUMNS_APART)
            return;
        if (*outer->function) {
            culprit->site = culprit->trace->sites[culprit->index = i];
            return;
        }
    }
}

static struct ls_culprit search(struct inquiry *inquiry, unsigned phase, unsigned queues,
                                bool one_job) {
    struct weights weights = choose(inquiry, phase, queues);
    struct ls_culprit culprit = {.trace = heaviest_trace(inquiry, NULL),
                                 .is_runtimes =
                                     weights.role_ns[LS_ROLE_RUNTIME] == weights.total_ns};
    bool application = has_evidence(&weights, LS_ROLE_APPLICATION, one_job);
    inquiry->role = application ? LS_ROLE_APPLICATION : LS_ROLE_DEPENDENCY;
    if (!has_evidence(&weights, inquiry->role, one_job))
        return culprit;

    const struct ls_function *function = choose_function(inquiry, weights.role_ns[inquiry->role]);
    if (!function)
        return culprit;
    keep_those_with(inquiry, function);
    culprit.site = hottest_site(inquiry, function, &culprit.line_share);
    if (!culprit.site)
        return culprit;
    culprit.trace = heaviest_trace(inquiry, culprit.site);
    culprit.index = ls_trace_index(culprit.trace, function);
    culprit.share = (double)function->shared_ns / (double)weights.total_ns;
    culprit.line_share *= culprit.share;
    prefer_named_line(&culprit);
    return culprit;
}

struct ls_culprit ls_find_culprit(struct ls_scope *scope, const struct ls_class *class,
                                  struct ls_evidence *samples, size_t count) {
    if (count == 0 || ls_kinds[class->kind].note)
        return (struct ls_culprit){0};
    struct inquiry inquiry = {.scope = scope, .samples = samples, .end = samples + count};
    bool one_job = class->kind == LS_KIND_BLOCKED_CALLBACK;
    unsigned phase = class->booked_phase, gc = 1U << LS_QUEUE_GC;
    if (class->kind == LS_KIND_CALLBACK_FLOOD || class->kind == LS_KIND_SATURATED)
        return search(&inquiry, phase, ANY_QUEUE, false);

    struct ls_culprit culprit = search(&inquiry, phase, 1U << class->queue, one_job);
    if (culprit.site)
        return culprit;
    /* The deciding queue's samples may show nobody. A job that allocates heavily is mostly sampled
     * during GC, a pause is caused by whatever code was allocating around it, and a chain of ticks
     * may be driven from the microtasks between them. So the search widens to those. */
    unsigned wider = one_job                     ? 1U << class->queue | gc
                     : class->kind == LS_KIND_GC ? ANY_QUEUE
                                                 : ANY_QUEUE & ~(1U << LS_QUEUE_CALLBACK);
    return search(&inquiry, phase, wider, one_job);
}
