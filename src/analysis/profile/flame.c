#include "analysis/profile/flame.h"

#include <utlist.h>

#include "analysis/causes/cause.h"
#include "analysis/profile/samples.h"
#include "render/json/values.h"

/* A frame narrower than this part of the whole could not be drawn, and is left in its caller. */
enum { NARROWEST = 2000 };

struct node {
    struct node_key {
        const struct node *parent;
        const struct ls_function *function; /* NULL for the root and the phases. */
        uint64_t detail;                    /* A phase, or an anonymous function's line. */
    } key;
    const struct ls_trace *trace; /* Where it was first seen. */
    size_t index;
    uint64_t total_ns;
    struct node *children, *next;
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
        LL_PREPEND(parent->children, node);
    }
    node->total_ns += leaf->weight_ns;
    return node;
}

static void add_leaf(struct flame *flame, const struct leaf *leaf) {
    const struct ls_trace *trace = leaf->key.trace;
    flame->root.total_ns += leaf->weight_ns;
    struct node *node = descend(flame, &flame->root, leaf, NULL, leaf->key.phase);
    for (size_t i = trace->count; node && i-- > 0;) {
        const struct ls_site *site = trace->sites[i];
        node = descend(flame, node, leaf, site->function,
                       *site->frame.function ? 0 : site->frame.line);
        if (node && !node->trace) {
            node->trace = trace;
            node->index = i;
        }
    }
}

static int compare_nodes(const struct node *a, const struct node *b) {
    return LS_COMPARE(b->total_ns, a->total_ns);
}

static json_t *node_json(struct node *node, uint64_t least_ns) {
    json_t *object;
    if (node->trace)
        object = ls_describe_frame(node->trace, node->index);
    else if (node->key.parent)
        object = json_pack("{ss ss}", "function", ls_phase_name((unsigned)node->key.detail), "kind",
                           "phase");
    else
        object = json_pack("{ss ss}", "function", "all", "kind", "root");

    json_t *children = json_array();
    uint64_t self_ns = node->total_ns;
    LL_SORT(node->children, compare_nodes);
    for (struct node *child = node->children; child && child->total_ns >= least_ns;
         child = child->next) {
        self_ns -= child->total_ns;
        ls_append(children, node_json(child, least_ns));
    }
    ls_put(object, "total_ms", ls_json_ms((double)node->total_ns));
    ls_put(object, "self_ms", ls_json_ms((double)self_ns));
    ls_put(object, "children", children);
    return object;
}

json_t *ls_flame_json(struct ls_scope *scope, const struct ls_judged *judged, unsigned phase) {
    struct flame flame = {.scope = scope, .phase = phase};
    if (judged)
        ls_each_stall_sample(judged, add_sample, &flame);
    else
        ls_each_sample(scope, add_sample, &flame);
    for (const struct leaf *leaf = flame.leaves; leaf; leaf = leaf->hh.next)
        add_leaf(&flame, leaf);
    HASH_CLEAR(hh, flame.leaves);
    HASH_CLEAR(hh, flame.nodes);
    return node_json(&flame.root, flame.root.total_ns / NARROWEST);
}

static int build_flame(struct ls_scope *scope, const struct ls_selector *selector, json_t *document,
                       LS_UNUSED struct ls_error *err) {
    struct ls_judged judged;
    ls_judged_init(&judged);
    bool one = selector->stall && ls_judge_one(scope, selector->stall, &judged), profiled = false;
    if (one)
        ls_judge_read_samples(scope, &judged);
    for (size_t i = 0; i < ls_scope_loop_count(scope) && !one; i++)
        profiled |= ls_scope_loops(scope)[i].sample_hz > 0;
    ls_put(document, "source", json_string(profiled ? "profile" : "stalls"));
    ls_put(document, "flame",
           ls_flame_json(scope, one ? &judged : NULL,
                         selector->has_phase ? selector->phase : LS_NO_PHASE));
    ls_judged_done(&judged);
    return 0;
}

int ls_query_flame(struct ls_store *store, const struct ls_selector *selector, json_t **out,
                   struct ls_error *err) {
    return ls_document(store, selector, build_flame, out, err);
}
