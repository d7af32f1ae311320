/* The `mappings` of a source map. They stay encoded, with the decoder's state saved every so often,
 * which takes a tenth of the memory of a table. */
#ifndef LS_SYMBOLS_MAPPINGS_H
#define LS_SYMBOLS_MAPPINGS_H

#include "core/array.h"
#include "symbols/slice.h"

/* One segment, which is also all that the decoder needs to go on to the next. */
struct ls_mapping {
    uint64_t generated; /* A position. */
    uint32_t source, line, column, name;
    uint32_t fields; /* 1: no original. 4: no name. 5: all of them. */
    uint32_t next;   /* Where the text goes on. */
};

struct ls_mappings {
    struct ls_slice text; /* Borrowed, and below 4 GB. */
    LS_ARRAY(struct ls_mapping) saved;
    bool unsorted; /* The columns of some line go backwards. */
};

/* Checks and indexes `mappings->text`. Returns false if it is broken or memory runs out. */
bool ls_mappings_index(struct ls_mappings *mappings);

/* The segment that starts nearest before `position`, or at it, on the same line. */
bool ls_mappings_find(const struct ls_mappings *mappings, uint64_t position,
                      struct ls_mapping *out);

#endif
