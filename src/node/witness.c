#include "node/witness.h"

#include <string.h>

#include "node/call-site.h"
#include "node/node.h"

/* The counts start afresh this often, since a long stall moves on. */
#define MOST_SNAPSHOTS 64
/* How many inlined and just entered functions can lie between the answer and the running one. */
#define MOST_FRAMES_BETWEEN 8

static void forget(struct ls_witness *witness) {
    witness->snapshots = witness->answers = 0;
    memset(witness->functions, 0, sizeof(witness->functions));
}

/* NULL for no function, or when the table is full. */
static struct ls_witnessed *entry_for(struct ls_witness *witness, ls_tagged shared) {
    for (size_t i = 0; shared && i < LS_COUNTOF(witness->functions); i++) {
        struct ls_witnessed *entry = &witness->functions[i];
        if (!entry->shared)
            entry->shared = shared;
        if (entry->shared == shared)
            return entry;
    }
    return NULL;
}

void ls_witness_note_answer(struct ls_witness *witness, ls_tagged served_in) {
    struct ls_witnessed *entry = entry_for(witness, served_in);
    witness->answers++;
    if (entry)
        entry->answers++;
}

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
    if (witness->snapshots == MOST_SNAPSHOTS)
        forget(witness);
    uint64_t gc_count = ls_queues_gc_count(&node->queues);
    if (ls_signal_collect_stack(&witness->request, scratch) && witness->gc_count == gc_count &&
        gc_count % 2 == 0) {
        struct ls_witnessed *entry = entry_for(witness, running_in(scratch, start));
        witness->snapshots++;
        if (entry)
            entry->snapshots++;
    }
    ls_native_request(node->recorder, &witness->request, on_snapshot, node);
}

static ls_tagged unseen_function(const struct ls_witness *witness) {
    for (size_t i = 0; i < LS_COUNTOF(witness->functions); i++) {
        const struct ls_witnessed *entry = &witness->functions[i];
        if (entry->snapshots >= 2 && entry->snapshots > witness->snapshots / 2 &&
            entry->answers * 4 < witness->answers)
            return entry->shared;
    }
    return 0;
}

static bool is_in(const struct ls_raw_frame *frame, const struct ls_heap_function *function) {
    return frame->name_size == strlen(function->name) &&
           frame->file_size == strlen(function->file) &&
           memcmp(ls_raw_frame_name(frame), function->name, frame->name_size) == 0 &&
           memcmp(ls_raw_frame_file(frame), function->file, frame->file_size) == 0;
}

bool ls_witness_correct(const struct ls_witness *witness, const struct ls_frames *answer,
                        struct ls_frames *better) {
    struct ls_heap_function running;
    if (!ls_heap_read_function(unseen_function(witness), &running))
        return false;

    /* The loop is in the running function or in one inlined into it, before the call. */
    const struct ls_raw_frame *frame = NULL, *owner = NULL;
    struct ls_call_site loop = {0};
    for (int depth = 0;; depth++) {
        frame = ls_frames_next(answer, frame);
        if (!frame || depth > MOST_FRAMES_BETWEEN)
            return false;
        if (!owner && (loop = ls_call_site_loop_before(frame)).line)
            owner = frame;
        if (is_in(frame, &running))
            break;
    }
    if (!owner && ls_js_file_is_nodes(running.file))
        return false;

    frame = owner ? owner : frame;
    struct ls_raw_frame first = *frame;
    if (owner) {
        first.line = loop.line;
        first.column = loop.column;
    }
    ls_frames_clear(better);
    ls_frames_add(better, &first, ls_raw_frame_name(frame), ls_raw_frame_file(frame));
    while ((frame = ls_frames_next(answer, frame)))
        ls_frames_append(better, frame);
    return true;
}

void ls_witness_reset(struct ls_witness *witness) {
    ls_signal_cancel_stack(&witness->request);
    forget(witness);
}
