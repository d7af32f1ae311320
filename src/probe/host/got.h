/* Redirects the calls that one loaded object makes to libc, by patching its global offset table.
 * Unlike LD_PRELOAD this works after the program has started, and touches no other object. */
#ifndef LS_GOT_H
#define LS_GOT_H

#include "probe/host/object.h"

/* Points the object's slots for `function` at `hook`, having first stored in the function pointer
 * `next` what they called before, which may be another interposer. Gives one of the slots, or NULL
 * if there were none. Calls must not overlap. */
#define LS_GOT_PATCH(object, function, hook, next)                                                 \
    ls_got_patch(object, #function, function, hook, &(next))

void **ls_got_patch(const struct ls_object *object, const char *name, void *usual, void *hook,
                    void *next);

/* Puts back what the object's slots held, except where another tool has patched one since. A call
 * that is in a hook goes on. */
void ls_got_restore(const struct ls_object *object);

#endif
