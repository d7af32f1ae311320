/* Whose code a script is, by its name. A probe asks only to know how far to follow a deep stack. */
#ifndef LS_SCRIPT_ROLE_H
#define LS_SCRIPT_ROLE_H

#include "core/base.h"

/* One of Node's own. Positions in those are not looked up: they cost time and explain nothing. */
bool ls_script_is_nodes(const char *file);

/* Those, and the glue that bundlers add. */
bool ls_script_is_runtime(const char *file);

/* For a script that is not the runtime's. */
bool ls_script_is_dependency(const char *file);

/* Whether it is one of the runtime's that load modules. */
bool ls_script_is_loader(const char *file);

bool ls_script_is_wasm(const char *file);

#endif
