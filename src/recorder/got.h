/* Redirects the calls that one loaded object makes to libc, by patching its global offset table.
 * Unlike LD_PRELOAD this works after the program has started, and touches no other object. */
#ifndef LS_GOT_H
#define LS_GOT_H

#include <link.h>

#include "core/base.h"

struct ls_object {
    uintptr_t base;
    uintptr_t start, end;
    uintptr_t data_start; /* Of its last segment, which is mapped all the way to `end`. */
    uintptr_t relro_start, relro_end;
    const ElfW(Dyn) * dynamic;
};

/* Finds the executable or library that holds `address`. */
bool ls_object_find(const void *address, struct ls_object *object);

static inline bool ls_object_holds(const struct ls_object *object, uintptr_t address) {
    return address - object->start < object->end - object->start;
}

/* Points the object's slots for `name` at `hook`, having first stored in the function pointer at
 * `next` what they called before, which may be another interposer. Returns whether there were any.
 */
bool ls_got_patch(const struct ls_object *object, const char *name, void *hook, void *next);

#endif
