#include "analysis/findings/findings.h"

#include "analysis/findings/saturation.h"
#include "query/intervals/delay.h"

/* A daemon's loop can be saturated for days. Its first minutes have thousands of samples, which is
 * enough to name a culprit, and reading them all would make the report slow. */
#define MOST_SAMPLED_NS (120 * LS_SECOND)

struct entry {
    struct ls_finding finding;
    bool is_aside;
    UT_hash_handle hh;
};

/* That a finding was seen in a loop. */
struct sighting {
    const void *key[2];
    struct ls_trend trend;
    UT_hash_handle hh;
};

struct collection {
    struct ls_scope *scope;
    enum ls_grouping grouping;
    struct entry *entries;
    struct sighting *sightings;
};

/* One slow page of a framework has its samples in a different function of it each time, and the
 * user can change none of them. What tells such causes apart is the route. */
static void find_key(const struct collection *collection, const struct ls_judged *judged,
                     struct ls_finding_key *key) {
    const struct ls_class *class = &judged->class;
    const struct ls_site *site = judged->culprit.site;
    memset(key, 0, sizeof(*key));
    key->loop = collection->grouping == LS_BY_LOOP ? judged->loop : NULL;
    key->kind =
        collection->grouping == LS_BY_LOOP ? class->kind : ls_kind_to_group_by(class->kind, site);
    key->standing = class->standing;
    if (site && site->role == LS_ROLE_DEPENDENCY && *site->family) {
        key->package = site->family;
    } else if (site) {
        key->function = site->function;
        key->line = *site->frame.function ? 0 : site->frame.line;
    }
    if (!site || site->role != LS_ROLE_APPLICATION) {
        key->route = judged->served.route;
        key->service = ls_hash(0, judged->loop->service, strlen(judged->loop->service));
    }
    bool by_phase =
        class->phase == LS_PHASE_STARTUP || (!site && !key->route && !ls_kinds[class->kind].note);
    key->phase = by_phase ? class->phase : LS_NO_PHASE;
}

static void add_service(struct ls_finding *finding, const char *name) {
    size_t i = 0;
    while (i < LS_FINDING_SERVICES && finding->services[i] &&
           strcmp(finding->services[i], name) != 0)
        i++;
    if (i < LS_FINDING_SERVICES)
        finding->services[i] = name;
}

/* Each process has a leak of its own, so a trend is one loop's. */
static void add_sighting(struct collection *collection, struct ls_finding *finding,
                         const struct ls_judged *judged) {
    const void *key[2];
    memset(key, 0, sizeof(key));
    key[0] = finding;
    key[1] = judged->loop;
    struct sighting *sighting;
    HASH_FIND(hh, collection->sightings, key, sizeof(key), sighting);
    if (!sighting) {
        if (!(sighting = ls_scope_alloc(collection->scope, sizeof(*sighting))))
            return;
        memcpy(sighting->key, key, sizeof(key));
        HASH_ADD(hh, collection->sightings, key, sizeof(key), sighting);
        finding->loops++;
        add_service(finding, judged->loop->service);
    }
    if (judged->class.standing == LS_STANDING_FAULT && judged->class.ended && judged->row.stall.id)
        ls_trend_add(&sighting->trend, judged->work->start_ns, judged->class.own_ns);
}

static void find_growth(struct collection *collection) {
    for (const struct sighting *each = collection->sightings; each; each = each->hh.next) {
        struct ls_finding *finding = (struct ls_finding *)each->key[0];
        struct ls_growth growth = ls_trend_growth(&each->trend);
        if (growth.to_ns - growth.from_ns > finding->growth.to_ns - finding->growth.from_ns)
            finding->growth = growth;
    }
    HASH_CLEAR(hh, collection->sightings);
}

/* A cause that was for one route counts wholly for it, though a few samples may not have known. One
 * that was for several is shared out. */
static void add_routes(struct ls_scope *scope, struct ls_route_times *routes,
                       const struct ls_judged *judged) {
    const struct ls_served *served = &judged->served;
    double length_ns = (double)judged->class.length_ns;
    ls_route_times_add(scope, routes, served->route, 1, served->is_shared ? 0 : length_ns);
    LS_EACH_EVIDENCE(sample, judged) {
        if (served->is_shared && sample->chosen && sample->weight_ns)
            ls_route_times_add(scope, routes, sample->route, 0,
                               length_ns * (double)sample->weight_ns / (double)served->weight_ns);
    }
}

/* NULL if the scope has failed. */
static struct ls_finding *add(struct collection *collection, const struct ls_judged *judged) {
    const struct ls_class *class = &judged->class;
    struct ls_finding_key key;
    find_key(collection, judged, &key);
    struct entry *entry;
    HASH_FIND(hh, collection->entries, &key, sizeof(key), entry);
    uint64_t start_ns = judged->work->start_ns;
    if (!entry) {
        if (!(entry = ls_scope_alloc(collection->scope, sizeof(*entry))))
            return NULL;
        entry->finding.key = key;
        entry->finding.first_ns = start_ns;
        HASH_ADD(hh, collection->entries, finding.key, sizeof(key), entry);
    }
    struct ls_finding *finding = &entry->finding;
    add_sighting(collection, finding, judged);
    finding->toll.count++;
    finding->toll.total_ns += class->length_ns;
    finding->toll.own_total_ns += class->own_ns;
    finding->toll.own_max_ns = LS_MAX(finding->toll.own_max_ns, class->own_ns);
    finding->unfinished += !class->ended;
    if (class->open && class->standing == LS_STANDING_FAULT &&
        class->length_ns >= LS_MAX(LS_HANG_NS, finding->hang.ns))
        finding->hang =
            (struct ls_hang){judged->loop, (int64_t)judged->row.stall.id, class->length_ns};
    finding->last_ns = start_ns;
    if (class->length_ns >= finding->toll.max_ns) {
        finding->toll.max_ns = class->length_ns;
        finding->toll.stall = (int64_t)judged->row.stall.id;
        finding->loop = judged->loop;
        finding->worst_cause = judged->cause;
        finding->worst_ns = start_ns;
    }
    ls_stack_times_add(collection->scope, &finding->times, judged);
    add_routes(collection->scope, &finding->routes, judged);
    finding->is_late |= !judged->row.stall.early;
    return finding;
}

static bool is_ignored(struct ls_scope *scope, const struct ls_judged *judged) {
    const struct ls_site *site = judged->culprit.site;
    if (!ls_route_is_selected(scope, judged->served.route))
        return true;
    bool ignored = scope->ignores && ls_ignores_match(scope->ignores, judged->loop->service,
                                                      site ? site->frame.file : "");
    scope->ignored += ignored;
    return ignored;
}

/* The stall counts once, with its first fault that is left, and without the causes that are not. */
static void add_stall(struct collection *collection, struct ls_judged *judged) {
    struct ls_finding *leader = NULL;
    uint64_t own_ns = judged->works.count ? ls_stall_own_ns(&judged->row.stall) : 0, longest_ns = 0;
    for (size_t i = 0; i < ls_judged_causes(judged); i++) {
        ls_judge_select(judged, i);
        ls_judge_blame(collection->scope, judged);
        if (is_ignored(collection->scope, judged)) {
            own_ns = ls_minus(own_ns, judged->class.own_ns);
            continue;
        }
        struct ls_finding *finding = add(collection, judged);
        longest_ns = LS_MAX(longest_ns, judged->class.own_ns);
        if (finding && (!leader || finding->key.standing < leader->key.standing))
            leader = finding;
    }
    own_ns = LS_MAX(own_ns, longest_ns);
    if (leader && ls_stall_is_busy(&judged->row.stall))
        leader->busy_ns += ls_stall_own_ns(&judged->row.stall);
    if (leader)
        ls_toll_add(&leader->stalls,
                    &(struct ls_toll){.count = 1, .own_total_ns = own_ns, .own_max_ns = own_ns});
}

/* A period of saturation has no record, so it is given one that says what little is known. */
static void judge_saturation(const struct ls_loop_row *loop, uint64_t start_ns, uint64_t ns,
                             struct ls_judged *judged) {
    judged->loop = loop;
    judged->row = (struct ls_stall_row){
        .stall = {.start_ns = start_ns, .cpu_ns = LS_UNKNOWN, .timer_late_ns = LS_UNKNOWN},
        .io_events = LS_UNKNOWN,
        .in_flight = LS_UNKNOWN,
        .waited = LS_UNKNOWN,
    };
    judged->work = &judged->row.stall;
    judged->class = (struct ls_class){.kind = LS_KIND_SATURATED,
                                      .phase = LS_NO_PHASE,
                                      .booked_phase = LS_NO_PHASE,
                                      .queue = LS_NO_QUEUE,
                                      .length_ns = ns,
                                      .own_ns = ns,
                                      .jobs = LS_UNKNOWN,
                                      .ended = true};
}

static void add_saturation(const struct ls_loop_row *loop, uint64_t start_ns, uint64_t ns,
                           void *context) {
    struct ls_judged judged = {0};
    judge_saturation(loop, start_ns, ns, &judged);
    struct collection *collection = context;
    if (!is_ignored(collection->scope, &judged))
        add(collection, &judged);
}

/* `npm start` may compile for seconds before its server starts. That is a stall, but no user
 * waited. */
static void set_builds_aside(struct entry *entries) {
    bool has_server = false;
    for (const struct entry *entry = entries; entry; entry = entry->hh.next)
        has_server |=
            entry->finding.routes.index && entry->finding.key.standing == LS_STANDING_FAULT;
    for (struct entry *entry = entries; entry; entry = entry->hh.next)
        entry->is_aside = has_server && !entry->finding.is_late && !entry->finding.unfinished;
}

static int compare_entries(const struct entry *left, const struct entry *right) {
    const struct ls_finding *a = &left->finding, *b = &right->finding;
    if (a->key.standing != b->key.standing)
        return LS_COMPARE(a->key.standing, b->key.standing);
    if (!a->hang.loop != !b->hang.loop)
        return LS_COMPARE(!a->hang.loop, !b->hang.loop);
    if (left->is_aside != right->is_aside)
        return LS_COMPARE(left->is_aside, right->is_aside);
    return LS_COMPARE(b->toll.total_ns, a->toll.total_ns);
}

void ls_toll_add(struct ls_toll *into, const struct ls_toll *from) {
    if (!into->count || from->max_ns > into->max_ns) {
        into->max_ns = from->max_ns;
        into->stall = from->stall;
    }
    into->count += from->count;
    into->total_ns += from->total_ns;
    into->own_total_ns += from->own_total_ns;
    into->own_max_ns = LS_MAX(into->own_max_ns, from->own_max_ns);
}

struct ls_finding *ls_findings(struct ls_scope *scope, struct ls_overview *overview,
                               enum ls_grouping grouping) {
    struct collection collection = {.scope = scope, .grouping = grouping};
    struct ls_judged judged = {0};
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OLDEST_FIRST, 0);
    while (ls_judge_next(scope, &rows, &judged)) {
        ls_overview_admit(overview, judged.loop, &judged.row.stall);
        add_stall(&collection, &judged);
    }
    ls_judged_done(&judged);
    ls_find_saturation(scope, add_saturation, &collection);
    set_builds_aside(collection.entries);
    HASH_SORT(collection.entries, compare_entries);
    find_growth(&collection);

    struct ls_finding *first = NULL, **end = &first;
    for (struct entry *entry = collection.entries; entry; entry = entry->hh.next) {
        ls_stack_times_close(&entry->finding.times);
        ls_route_times_close(&entry->finding.routes);
        *end = &entry->finding;
        end = &entry->finding.next;
    }
    HASH_CLEAR(hh, collection.entries);
    return first;
}

bool ls_stalls_were_lost(struct ls_scope *scope, const struct ls_overview *overview) {
    struct ls_rows rows = ls_read_drops(scope->store, scope->run.id);
    for (struct ls_drop_row drop; ls_next_drop(&rows, &drop);) {
        const struct ls_loop_row *loop = ls_scope_loop(scope, drop.loop);
        if (loop && strcmp(drop.what, "stalls") == 0 &&
            overview->loops[loop - ls_scope_loops(scope)].lag.max_ns >= (double)loop->threshold_ns)
            return true;
    }
    return false;
}

/* Only samples of busy time cover it. */
static void blame_saturation(struct ls_scope *scope, const struct ls_finding *finding,
                             struct ls_judged *judged) {
    uint64_t start_ns = finding->worst_ns, length_ns = finding->toll.max_ns;
    judge_saturation(finding->loop, start_ns, length_ns, judged);
    struct ls_filter period = {scope->run.id, finding->loop->id, NULL, start_ns,
                               start_ns + LS_MIN(length_ns, MOST_SAMPLED_NS)};
    struct ls_rows samples = ls_read_profile_samples(scope->store, &period);
    ls_judge_blame_from(scope, &samples, judged);
}

bool ls_finding_diagnose(struct ls_scope *scope, struct ls_finding *finding) {
    struct ls_judged judged = {0};
    bool saturated = finding->key.kind == LS_KIND_SATURATED;
    bool found = saturated || ls_judge_one(scope, finding->toll.stall, &judged);
    if (saturated) {
        blame_saturation(scope, finding, &judged);
    } else if (found) {
        ls_judge_select(&judged, finding->worst_cause);
        ls_judge_blame(scope, &judged);
    }
    struct ls_diagnosis *worst = found ? ls_scope_alloc(scope, sizeof(*worst)) : NULL;
    if (worst)
        *worst = ls_diagnose(scope, &judged);
    ls_judged_done(&judged);
    struct ls_breakdown *breakdown = worst ? ls_scope_alloc(scope, sizeof(*breakdown)) : NULL;
    if (breakdown)
        *breakdown = ls_break_down(scope, &finding->times, finding->key.function);
    finding->worst = worst;
    finding->breakdown = breakdown;
    return breakdown;
}
