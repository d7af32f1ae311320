/* Decides how a Node process is recorded: by the Node probe where it can enter, and otherwise by
 * following the main loop from its first poll. */
#ifndef LS_NODE_GUARD_H
#define LS_NODE_GUARD_H

#include "core/base.h"

/* For the library's constructor. */
void ls_node_guard_begin(int argc, char **argv);

/* Looks for Node among the libraries, and acts on the first sight of it. Returns whether it is
 * here.
 */
bool ls_node_guard(void);

bool ls_node_is_here(void);

#endif
