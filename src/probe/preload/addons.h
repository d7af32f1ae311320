/* A library that is loaded late stands in front of nothing, so it does not see an addon replace a
 * thread's signal stack. It therefore sends no signals to a thread on which that may happen. */
#ifndef LS_PRELOAD_ADDONS_H
#define LS_PRELOAD_ADDONS_H

#include "probe/host/object.h"

/* For those that Node loads from now on. Calls must not overlap with other patches. */
void ls_addons_watch(const struct ls_object *node);

/* For those that are loaded, on a thread that has just begun to be recorded. */
void ls_addons_examine(const struct ls_object *node);

#endif
