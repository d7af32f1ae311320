/* Takes a snapshot beside each interrupt, to see whose machine code is really running: see `struct
 * ls_sample`. Runs under the watchdog's lock. */
#ifndef LS_SIGHTING_H
#define LS_SIGHTING_H

#include "probe/node/queues.h"
#include "probe/sampler/sampler.h"
#include "v8/walk.h"

/* Set `queues` and zero the rest. */
struct ls_sighting {
    const struct ls_queues *queues;
    struct ls_stack_request request;
    uint64_t gc_count; /* At the snapshot. */
    bool has_seen;     /* The rest is yet to be told. */
    uint64_t running, running_name;
};

/* Reads the last snapshot, if it has come, and asks for the next. The last two are scratch space.
 */
void ls_sighting_step(struct ls_sighting *sighting, struct ls_sampler *sampler,
                      struct ls_stack_copy *copy, struct ls_walk *walk);

/* Adds what it has seen since it last told. */
void ls_sighting_tell(struct ls_sighting *sighting, struct ls_observation *observation);

/* The stretch is over. */
void ls_sighting_reset(struct ls_sighting *sighting);

#endif
