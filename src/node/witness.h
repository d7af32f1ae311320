/* Corrects for code that serves no interrupts. From V8 12 the optimizer drops the check from a loop
 * with a constant count, and the loop's time then lands on whichever function is called next. So
 * snapshots are taken beside the interrupts, to see whose machine code is really running. Runs
 * under the watchdog's lock. */
#ifndef LS_WITNESS_H
#define LS_WITNESS_H

#include "node/walk.h"
#include "recorder/signal.h"

struct ls_node;

struct ls_witness {
    bool needed;
    struct ls_stack_request request;
    uint64_t gc_count; /* At the snapshot. */
    unsigned snapshots, answers;
    struct ls_witnessed {
        ls_tagged shared;
        unsigned snapshots, answers; /* That found it running, and that it served. */
    } functions[8];
};

/* Counts the last snapshot, if it has come, and asks for the next. */
void ls_witness_step(struct ls_node *node, struct ls_stack_copy *scratch,
                     struct ls_walk_start *start);

void ls_witness_note_answer(struct ls_witness *witness, ls_tagged served_in);

/* If a function is running most of the time and yet serves few interrupts, and `answer` has gone on
 * into what it calls, sets `better` to the stack at the loop that took the time and returns true.
 * The frames' addresses must still be their scripts' texts. */
bool ls_witness_correct(const struct ls_witness *witness, const struct ls_frames *answer,
                        struct ls_frames *better);

/* The stretch is over. */
void ls_witness_reset(struct ls_witness *witness);

#endif
