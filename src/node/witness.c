#include "node/witness.h"

#include <string.h>

#include "node/node.h"

static void on_snapshot(void *data) {
    struct ls_node *node = data;
    node->stacks.witness.gc_count = ls_queues_gc_count(&node->queues);
}

/* Code in Node's own object is the interpreter or a built-in, not the function's. */
static ls_tagged running_in(const struct ls_stack_copy *copy, struct ls_walk_start *start) {
    const struct ls_snapshot *snapshot = &copy->snapshot;
    bool readable = !ls_object_holds(&ls_v8.node, snapshot->pc) &&
                    ls_walk_start_at(ls_snapshot_frame_pointer(snapshot), snapshot->sp, copy->bytes,
                                     copy->size, start);
    return readable ? ls_walk_running(start) : 0;
}

void ls_witness_step(struct ls_node *node, struct ls_stack_copy *scratch,
                     struct ls_walk_start *start) {
    struct ls_witness *witness = &node->stacks.witness;
    if (!witness->needed)
        return;
    uint64_t gc_count = ls_queues_gc_count(&node->queues);
    if (ls_signal_collect_stack(&witness->request, scratch) && witness->gc_count == gc_count &&
        gc_count % 2 == 0) {
        struct ls_heap_function function;
        witness->has_seen = true;
        witness->running = running_in(scratch, start);
        if (ls_heap_read_function(witness->running, &function))
            witness->running_name = ls_function_hash(function.name, strlen(function.name),
                                                     function.file, strlen(function.file));
    }
    ls_native_request(node->recorder, &witness->request, on_snapshot, node);
}

void ls_witness_tell(struct ls_witness *witness, struct ls_observation *observation) {
    observation->witnessed = witness->has_seen;
    observation->running = witness->running;
    observation->running_name = witness->running_name;
    witness->has_seen = false;
}

void ls_witness_reset(struct ls_witness *witness) {
    ls_signal_cancel_stack(&witness->request);
    witness->has_seen = false;
}
