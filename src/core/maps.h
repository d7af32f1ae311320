/* The lines of /proc/PID/maps. */
#ifndef LS_MAPS_H
#define LS_MAPS_H

#include "core/base.h"

struct ls_mapping {
    uint64_t start, end, offset, inode;
    const char *path; /* In the text, without a NUL; empty for anonymous memory. */
    size_t path_size;
    bool writable, executable, shared;
    bool deleted; /* The kernel's mark for that is not a part of `path`. */
};

/* Takes a line off the front of `*text`, which ends at `end`. Returns false when none is left. A
 * line that makes no sense gives a mapping that does not end after its start. */
bool ls_maps_next(const char **text, const char *end, struct ls_mapping *mapping);

#endif
