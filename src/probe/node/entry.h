/* The two ways into Node. Both end in running install.cjs on each thread. */
#ifndef LS_ENTRY_H
#define LS_ENTRY_H

#include "core/gap.h"
#include "probe/node/api.h"

/* From the preloaded library: enters each Environment that starts from now on, with no help from
 * NODE_OPTIONS. Returns the reason to give for one that turns out not to have been entered. */
enum ls_gap ls_entry_begin(const struct ls_object *node, const struct ls_object *libuv);

/* Finds Node's functions. Returns false, after leaving a note, if one is missing. Any thread. */
bool ls_entry_load(const struct ls_object *node);

/* From probe.node, on each thread that requires it. */
LS_EXPORT napi_value loopscope_init_addon(napi_env env, napi_value exports);

#endif
