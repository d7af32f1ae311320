/* Samples as a tree: the root, then phases, then functions from the outermost in. */
#ifndef LS_ANALYSIS_PROFILE_FLAME_H
#define LS_ANALYSIS_PROFILE_FLAME_H

#include "analysis/causes/judge.h"

struct ls_flame_node {
    /* As it was first seen. The root and the phases have a name but no site. */
    struct ls_named_site frame;
    uint64_t total_ns, self_ns;
    struct ls_flame_node *children, *next; /* Heaviest first. */
};

/* The root of the tree of one stall whose samples are read or, with NULL, of the whole scope, which
 * owns the rest. With a `phase` other than LS_NO_PHASE, only that phase's. */
struct ls_flame_node ls_flame_grow(struct ls_scope *scope, const struct ls_judged *judged,
                                   unsigned phase);

struct ls_flame {
    struct ls_scope scope;
    bool profiled; /* A loop was sampled outside its stalls too. */
    struct ls_flame_node root;
};

/* Of the window, or of the selector's `stall`. Uses `phase`. */
int ls_flame_read(struct ls_store *store, const struct ls_selector *selector,
                  struct ls_flame *flame, struct ls_error *err);

#endif
