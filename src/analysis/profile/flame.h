/* Samples as a tree: the root, then phases, then functions from the outermost in. */
#ifndef LS_FLAME_H
#define LS_FLAME_H

#include <jansson.h>

#include "analysis/causes/judge.h"

/* The tree of one stall whose samples are read or, with NULL, of the whole scope. With a `phase`
 * other than LS_NO_PHASE, only that phase's. */
json_t *ls_flame_json(struct ls_scope *scope, const struct ls_judged *judged, unsigned phase);

#endif
