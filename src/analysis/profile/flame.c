#include "analysis/profile/flame.h"

#include <utlist.h>

#include "analysis/profile/samples.h"

/* A frame narrower than this part of the whole could not be drawn, and is left in its caller. */
enum { NARROWEST = 2000 };

struct node {
    struct node_key {
        const struct node *parent;
        const struct ls_function *function; /* NULL for the root and the phases. */
        uint64_t detail;                    /* A phase, or an anonymous function's line. */
    } key;
    struct ls_flame_node shown;
    UT_hash_handle hh;
};

/* Many samples share a stack, so they are added up before any walks the tree. */
struct leaf {
    struct leaf_key {
        const struct ls_trace *trace;
        uint64_t phase;
    } key;
    uint64_t weight_ns;
    UT_hash_handle hh;
};

struct flame {
    struct ls_scope *scope;
    unsigned phase;
    struct leaf *leaves;
    struct node root, *nodes;
};

static void add_sample(const struct ls_sample_view *sample, void *context) {
    struct flame *flame = context;
    if (flame->phase != LS_NO_PHASE && sample->phase != flame->phase)
        return;
    struct leaf_key key;
    memset(&key, 0, sizeof(key));
    key.trace = sample->trace;
    key.phase = sample->phase;
    struct leaf *leaf;
    HASH_FIND(hh, flame->leaves, &key, sizeof(key), leaf);
    if (!leaf) {
        if (!(leaf = ls_scope_alloc(flame->scope, sizeof(*leaf))))
            return;
        leaf->key = key;
        HASH_ADD(hh, flame->leaves, key, sizeof(key), leaf);
    }
    leaf->weight_ns += sample->weight_ns;
}

/* Adds the leaf's weight to a child of `parent`, and returns that. */
static struct node *descend(struct flame *flame, struct node *parent, const struct leaf *leaf,
                            const struct ls_function *function, uint64_t detail) {
    struct node_key key;
    memset(&key, 0, sizeof(key));
    key.parent = parent;
    key.function = function;
    key.detail = detail;
    struct node *node;
    HASH_FIND(hh, flame->nodes, &key, sizeof(key), node);
    if (!node) {
        if (!(node = ls_scope_alloc(flame->scope, sizeof(*node))))
            return NULL;
        node->key = key;
        HASH_ADD(hh, flame->nodes, key, sizeof(key), node);
        LL_PREPEND(parent->shown.children, &node->shown);
    }
    node->shown.total_ns += leaf->weight_ns;
    return node;
}

static void add_leaf(struct flame *flame, const struct leaf *leaf) {
    const struct ls_trace *trace = leaf->key.trace;
    flame->root.shown.total_ns += leaf->weight_ns;
    struct node *node = descend(flame, &flame->root, leaf, NULL, leaf->key.phase);
    if (node)
        node->shown.frame.name = ls_phase_name((unsigned)leaf->key.phase);
    for (size_t i = trace->count; node && i-- > 0;) {
        const struct ls_site *site = trace->sites[i];
        node = descend(flame, node, leaf, site->function,
                       *site->frame.function ? 0 : site->frame.line);
        if (node && !node->shown.frame.site)
            node->shown.frame = ls_trace_at(trace, i);
    }
}

static int compare_nodes(const struct ls_flame_node *a, const struct ls_flame_node *b) {
    return LS_COMPARE(b->total_ns, a->total_ns);
}

static void sort_and_prune(struct ls_flame_node *node, uint64_t least_ns) {
    LL_SORT(node->children, compare_nodes);
    node->self_ns = node->total_ns;
    struct ls_flame_node **child = &node->children;
    for (; *child && (*child)->total_ns >= least_ns; child = &(*child)->next) {
        node->self_ns -= (*child)->total_ns;
        sort_and_prune(*child, least_ns);
    }
    *child = NULL;
}

struct ls_flame_node ls_flame_grow(struct ls_scope *scope, const struct ls_judged *judged,
                                   unsigned phase) {
    struct flame flame = {.scope = scope, .phase = phase, .root.shown.frame.name = "all"};
    if (judged)
        ls_each_stall_sample(scope, judged, add_sample, &flame);
    else
        ls_each_sample(scope, add_sample, &flame);
    for (const struct leaf *leaf = flame.leaves; leaf; leaf = leaf->hh.next)
        add_leaf(&flame, leaf);
    HASH_CLEAR(hh, flame.leaves);
    HASH_CLEAR(hh, flame.nodes);
    sort_and_prune(&flame.root.shown, flame.root.shown.total_ns / NARROWEST);
    return flame.root.shown;
}

int ls_flame_read(struct ls_store *store, const struct ls_selector *selector,
                  struct ls_flame *flame, struct ls_error *err) {
    *flame = (struct ls_flame){0};
    struct ls_scope *scope = &flame->scope;
    int rc = ls_scope_open(store, selector, scope, err);
    if (rc < 0)
        return rc;
    struct ls_judged judged = {0};
    bool one = selector->stall && ls_judge_one(scope, selector->stall, &judged);
    if (one)
        ls_judge_read_samples(scope, &judged);
    for (size_t i = 0; i < ls_scope_loop_count(scope) && !one; i++)
        flame->profiled |= ls_scope_loops(scope)[i].sample_hz > 0 ||
                           ls_scope_loops(scope)[i].measures & LS_MEASURES_HOT;
    flame->root = ls_flame_grow(scope, one ? &judged : NULL,
                                selector->has_phase ? selector->phase : LS_NO_PHASE);
    ls_judged_done(&judged);
    return ls_scope_finish(scope, 0, err);
}
