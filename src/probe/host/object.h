/* The executable and libraries of this process, read from their own tables. Unlike dlopen and dlsym
 * this keeps no library loaded, leaves dlerror alone, and does not wait for a constructor that may
 * itself be waiting for this thread. Any thread. */
#ifndef LS_OBJECT_H
#define LS_OBJECT_H

#include <link.h>

#include "core/base.h"

struct ls_object {
    uintptr_t base;
    uintptr_t start, end;
    uintptr_t data_start; /* Of its last segment, which is mapped all the way to `end`. */
    uintptr_t relro_start, relro_end;
    const ElfW(Dyn) * dynamic;
};

/* Finds the object that holds `address`. */
bool ls_object_find(const void *address, struct ls_object *object);

/* Finds the first object that defines `name`, apart from the probe itself. */
bool ls_object_defining(const char *name, struct ls_object *object);

/* Whether any object, but that which holds `except`, calls a function of that name in another. */
bool ls_object_is_imported(const char *name, const void *except);

/* A number that changes if `address` comes to lie in an object of another layout. From glibc 2.35
 * this takes no lock. */
uint64_t ls_object_stamp(const void *address);

static inline bool ls_object_holds(const struct ls_object *object, uintptr_t address) {
    return address - object->start < object->end - object->start;
}

/* The address of a function or variable that the object exports, or NULL. */
void *ls_object_symbol(const struct ls_object *object, const char *name);

/* The next of the slots through which it calls a function, or NULL. `*passed` starts at 0. */
void **ls_object_next_slot(const struct ls_object *object, const char *name, size_t *passed);

/* An entry of the object's dynamic section; 0 or NULL if it has none. */
uintptr_t ls_object_value(const struct ls_object *object, ElfW(Sxword) tag);
const void *ls_object_table(const struct ls_object *object, ElfW(Sxword) tag);

#endif
