/* What a process had mapped where, from the text of its /proc/PID/maps. */
#ifndef LS_SYMBOLS_ADDRESS_SPACE_H
#define LS_SYMBOLS_ADDRESS_SPACE_H

#include "symbols/native/module.h"

/* Zero-initialised is empty; free `regions.items` when done. */
struct ls_address_space {
    LS_ARRAY(struct ls_region) regions;
    struct ls_cache *cache;
};

/* An address of the process, in terms of the file mapped there. */
struct ls_place {
    struct ls_slice path;
    uint64_t offset;          /* In the file. */
    struct ls_module *module; /* NULL if that very file cannot be read. */
    uint64_t address;         /* The module's own; the offset when there is no module. */
};

/* Replaces what `space` holds. It borrows `maps`, and is valid for the cache's current round. */
void ls_address_space_read(struct ls_address_space *space, struct ls_cache *cache,
                           struct ls_slice maps);

/* Returns false if no file is mapped there, as for code that a JIT compiler made. */
bool ls_address_space_find(struct ls_address_space *space, uint64_t address,
                           struct ls_place *place);

/* Whether a file's code is mapped there. Opens nothing. */
bool ls_address_space_has_code(const struct ls_address_space *space, uint64_t address);

#endif
