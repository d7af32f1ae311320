#include "analysis/findings/findings.h"

#include "analysis/causes/cause.h"
#include "analysis/findings/saturation.h"

struct collection {
    struct ls_scope *scope;
    struct ls_finding *findings;
};

static void add(struct collection *collection, const struct ls_judged *judged) {
    const struct ls_class *class = &judged->class;
    const struct ls_site *site = judged->culprit.site;
    struct ls_finding_key key;
    memset(&key, 0, sizeof(key));
    key.loop = judged->loop;
    key.function = site ? site->function : NULL;
    key.kind = class->kind;
    key.standing = class->standing;
    key.line = site && !*site->frame.function ? site->frame.line : 0;
    bool by_phase = class->phase == LS_PHASE_STARTUP || (!site && !ls_kinds[class->kind].note);
    key.phase = by_phase ? class->phase : LS_NO_PHASE;
    struct ls_finding *finding;
    HASH_FIND(hh, collection->findings, &key, sizeof(key), finding);
    uint64_t start_ns = judged->row.stall.start_ns;
    if (!finding) {
        if (!(finding = ls_scope_alloc(collection->scope, sizeof(*finding))))
            return;
        finding->key = key;
        finding->first_ns = start_ns;
        HASH_ADD(hh, collection->findings, key, sizeof(key), finding);
    }
    finding->count++;
    finding->unfinished += !class->ended;
    finding->total_ns += class->length_ns;
    finding->last_ns = start_ns;
    if (class->length_ns >= finding->max_ns) {
        finding->max_ns = class->length_ns;
        finding->worst = (int64_t)judged->row.stall.id;
        finding->worst_start_ns = start_ns;
    }
}

/* A saturated stretch has no record, so it is given one that says what little is known. */
static void judge_saturation(const struct ls_loop_row *loop, uint64_t start_ns, uint64_t ns,
                             struct ls_judged *judged) {
    judged->loop = loop;
    judged->row = (struct ls_stall_row){
        .stall = {.start_ns = start_ns, .cpu_ns = LS_UNKNOWN, .timer_late_ns = LS_UNKNOWN},
        .io_events = LS_UNKNOWN,
    };
    judged->class = (struct ls_class){.kind = LS_KIND_SATURATED,
                                      .phase = LS_NO_PHASE,
                                      .booked_phase = LS_NO_PHASE,
                                      .queue = LS_NO_QUEUE,
                                      .length_ns = ns,
                                      .jobs = LS_UNKNOWN,
                                      .ended = true};
}

static void add_saturation(const struct ls_loop_row *loop, uint64_t start_ns, uint64_t ns,
                           void *context) {
    struct ls_judged judged = {0};
    judge_saturation(loop, start_ns, ns, &judged);
    add(context, &judged);
}

static int compare_findings(const struct ls_finding *a, const struct ls_finding *b) {
    if (a->key.standing != b->key.standing)
        return LS_COMPARE(a->key.standing, b->key.standing);
    return LS_COMPARE(b->total_ns, a->total_ns);
}

static void find_families(struct ls_finding *findings) {
    enum { KEY_SIZE = sizeof(findings->key) - offsetof(struct ls_finding_key, function) };
    struct ls_finding *leaders = NULL, *leader;
    for (struct ls_finding *finding = findings; finding; finding = finding->hh.next) {
        HASH_FIND(family_hh, leaders, &finding->key.function, KEY_SIZE, leader);
        if (!leader) {
            leader = finding;
            HASH_ADD(family_hh, leaders, key.function, KEY_SIZE, leader);
        }
        finding->leader = leader;
        leader->family_loops++;
        leader->family_count += finding->count;
        leader->family_ns += finding->total_ns;
        if (!leader->family_longest || finding->max_ns > leader->family_longest->max_ns)
            leader->family_longest = finding;
    }
    HASH_CLEAR(family_hh, leaders);
}

struct ls_finding *ls_findings(struct ls_scope *scope) {
    struct collection collection = {scope, NULL};
    struct ls_judged judged;
    ls_judged_init(&judged);
    struct ls_rows rows = ls_read_stalls(scope->store, &scope->filter, LS_STALLS_OLDEST_FIRST, 0);
    while (ls_judge_next(scope, &rows, &judged)) {
        ls_judge_blame(scope, &judged);
        add(&collection, &judged);
    }
    ls_judged_done(&judged);
    ls_find_saturation(scope, add_saturation, &collection);
    HASH_SORT(collection.findings, compare_findings);
    find_families(collection.findings);
    return collection.findings;
}

void ls_findings_free(struct ls_finding *findings) {
    HASH_CLEAR(hh, findings);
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

/* Only samples taken at `sample_hz` cover it, and only the first minutes of those are read. */
static void blame_saturation(struct ls_scope *scope, const struct ls_finding *finding,
                             struct ls_judged *judged) {
    uint64_t start_ns = finding->worst_start_ns;
    judge_saturation(finding->key.loop, start_ns, finding->max_ns, judged);
    struct ls_filter stretch = {scope->run.id, finding->key.loop->id, NULL, start_ns,
                                start_ns + LS_MIN(finding->max_ns, 120 * LS_SECOND)};
    struct ls_rows samples = ls_read_profile_samples(scope->store, &stretch);
    ls_judge_blame_from(scope, &samples, judged);
}

static json_t *family_json(const struct ls_finding *leader) {
    const struct ls_finding *longest = leader->family_longest;
    json_t *object = json_object();
    ls_put(object, "loops", ls_json_count(leader->family_loops));
    ls_put(object, "count", ls_json_count(leader->family_count));
    ls_put(object, "total_ms", ls_json_ms((double)leader->family_ns));
    ls_put(object, "max_ms", ls_json_ms((double)longest->max_ns));
    ls_put(object, "stall", longest->worst ? json_integer(longest->worst) : json_null());
    return object;
}

json_t *ls_finding_json(struct ls_scope *scope, const struct ls_finding *finding) {
    struct ls_judged judged;
    ls_judged_init(&judged);
    bool saturated = finding->key.kind == LS_KIND_SATURATED;
    bool found = saturated || ls_judge_one(scope, finding->worst, &judged);
    if (saturated)
        blame_saturation(scope, finding, &judged);
    else if (found)
        ls_judge_blame(scope, &judged);
    json_t *worst = found ? ls_describe_fully(&judged) : NULL;
    ls_judged_done(&judged);

    json_t *object = json_object();
    ls_put(object, "kind", json_string(ls_kinds[finding->key.kind].name));
    ls_put(object, "count", ls_json_count(finding->count));
    ls_put(object, "unfinished", ls_json_count(finding->unfinished));
    ls_put(object, "total_ms", ls_json_ms((double)finding->total_ns));
    ls_put(object, "max_ms", ls_json_ms((double)finding->max_ns));
    ls_put(object, "first_ms", ls_json_instant(finding->first_ns));
    ls_put(object, "last_ms", ls_json_instant(finding->last_ns));
    ls_put(object, "repeat", json_boolean(ls_finding_is_repeat(finding)));
    ls_put(object, "all_loops", family_json(finding->leader));
    ls_put(object, "stall", json_incref(json_object_get(worst, "id")));
    json_object_del(worst, "id");
    json_object_del(worst, "duration_ms");
    json_object_update_new(object, worst);
    return object;
}
