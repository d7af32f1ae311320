#include "node/witness.h"

#include "node/node.h"

/* How many snapshots in a row a GC may spoil before the interrupts are believed again. */
#define MOST_SPOILED 4

void ls_witness_note_answer(struct ls_witness *witness, ls_tagged served_in) {
    witness->served_in[witness->answers++ % LS_COUNTOF(witness->served_in)] = served_in;
}

static void on_snapshot(void *data) {
    struct ls_node *node = data;
    node->stacks.witness.moment = ls_stacks_moment(node);
    node->stacks.witness.gc_count = ls_queues_gc_count(&node->queues);
}

static bool is_unseen(const struct ls_witness *witness, ls_tagged running) {
    bool seen = witness->answers == 0;
    for (size_t i = 0; i < LS_MIN(witness->answers, LS_COUNTOF(witness->served_in)); i++)
        seen |= witness->served_in[i] == running;
    return running && !seen;
}

bool ls_witness_collect(struct ls_node *node, struct ls_stack_copy *scratch,
                        struct ls_walk_start *start) {
    struct ls_witness *witness = &node->stacks.witness;
    const struct ls_snapshot *snapshot = &scratch->snapshot;
    /* A snapshot comes only at a tick on the CPU. Until then the last verdict stands. */
    if (!ls_thread_collect_stack(&witness->request, scratch)) {
        witness->disagrees &= witness->request.ticket != 0;
        return false;
    }
    if (witness->gc_count != ls_queues_gc_count(&node->queues)) {
        witness->disagrees &= ++witness->spoiled < MOST_SPOILED;
        return false;
    }
    witness->spoiled = 0;
    /* Code in Node's own object is the interpreter or a built-in, not the function's. */
    witness->disagrees = !ls_object_holds(&ls_v8.node, snapshot->pc) &&
                         ls_walk_start_at(ls_snapshot_frame_pointer(snapshot), snapshot->sp,
                                          scratch->bytes, scratch->size, start) &&
                         is_unseen(witness, ls_walk_running(start));
    return witness->disagrees;
}

void ls_witness_request(struct ls_node *node) {
    if (node->stacks.witness.needed)
        ls_thread_request_stack(&node->recorder->thread, &node->stacks.witness.request, on_snapshot,
                                node);
}

void ls_witness_reset(struct ls_witness *witness) {
    ls_thread_cancel_stack(&witness->request);
    witness->answers = 0;
    witness->disagrees = false;
}
