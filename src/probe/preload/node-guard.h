/* Decides how a Node process is recorded: by the Node probe where it can enter, and otherwise by
 * following the main loop from its first poll. */
#ifndef LS_NODE_GUARD_H
#define LS_NODE_GUARD_H

#include "probe/host/object.h"

/* For the library's constructor. Returns false if a Node that is running has loaded the library,
 * and is yet to say what for. */
bool ls_node_guard_begin(int argc, char **argv);

/* Finds Node and its libuv, unless it is too old or only looks like Node. */
bool ls_node_find(struct ls_object *node, struct ls_object *its_libuv);

/* Looks for Node among the libraries, and acts on the first sight of it. Returns whether it is
 * here.
 */
bool ls_node_guard(void);

bool ls_node_is_here(void);

#endif
