/* Takes a snapshot beside each interrupt, to see whose machine code is really running: see `struct
 * ls_sample`. Runs under the watchdog's lock. */
#ifndef LS_WITNESS_H
#define LS_WITNESS_H

#include "node/walk.h"
#include "recorder/sampler.h"
#include "recorder/signal.h"

struct ls_node;

struct ls_witness {
    bool needed;
    struct ls_stack_request request;
    uint64_t gc_count; /* At the snapshot. */
    bool has_seen;     /* The rest is yet to be told. */
    uint64_t running, running_name;
};

/* Reads the last snapshot, if it has come, and asks for the next. */
void ls_witness_step(struct ls_node *node, struct ls_stack_copy *scratch,
                     struct ls_walk_start *start);

/* Adds what it has seen since it last told. */
void ls_witness_tell(struct ls_witness *witness, struct ls_observation *observation);

/* The stretch is over. */
void ls_witness_reset(struct ls_witness *witness);

#endif
