/* The two ways into Node. Both end in running install.cjs on each thread. Call one of them, once.
 */
#ifndef LS_ENTRY_H
#define LS_ENTRY_H

#include "core/gap.h"
#include "probe/host/object.h"

/* From the preloaded library: enters each Environment that starts from now on, with no help from
 * NODE_OPTIONS. Returns the reason to give for one that turns out not to have been entered. */
enum ls_gap ls_entry_begin(const struct ls_object *node, const struct ls_object *libuv);

/* From the constructor, while process.dlopen is loading the library: makes it an addon. */
void ls_entry_be_addon(const struct ls_object *node);

#endif
