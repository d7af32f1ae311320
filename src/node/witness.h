/* Catches the code that interrupts cannot see. From V8 12 the optimizer drops the interrupt check
 * of a loop with a constant count, and its time then lands on whichever function is called next. So
 * a snapshot is taken beside each interrupt, to see which function's machine code is really
 * running. Runs under the watchdog's lock. */
#ifndef LS_WITNESS_H
#define LS_WITNESS_H

#include "node/walk.h"
#include "recorder/sampler.h"

struct ls_node;

struct ls_witness {
    bool needed;
    struct ls_stack_request request;
    struct ls_moment moment; /* Of the snapshot, like `gc_count`. */
    uint64_t gc_count;
    ls_tagged served_in[3]; /* The functions whose code served the latest interrupts. */
    unsigned answers, spoiled;
    bool disagrees; /* With the interrupts, which are then not samples. */
};

void ls_witness_note_answer(struct ls_witness *witness, ls_tagged served_in);

void ls_witness_request(struct ls_node *node);

/* Returns true, with its stack in `start`, if the snapshot has come and has found a
 * function that has not been serving interrupts. */
bool ls_witness_collect(struct ls_node *node, struct ls_stack_copy *scratch,
                        struct ls_walk_start *start);

/* The stretch is over. */
void ls_witness_reset(struct ls_witness *witness);

#endif
