/* Finds a function that is running most of the time and yet serves few interrupts, from what the
 * samples of one stall say (see `struct ls_sample`). */
#ifndef LS_COLLECTOR_UNSEEN_H
#define LS_COLLECTOR_UNSEEN_H

#include "core/segment.h"

/* Zero-initialised is empty. */
struct ls_unseen {
    uint64_t stall_id, last_ns;
    unsigned sightings, answers;
    struct ls_unseen_function {
        uint64_t number, name;
        unsigned sightings, answers; /* That found it running, and that it served. */
    } functions[8];
};

/* Counts the sample. If its frames came by an interrupt and there is such a function, returns its
 * ls_function_hash; else 0. */
uint64_t ls_unseen_count(struct ls_unseen *unseen, const struct ls_sample *sample);

#endif
