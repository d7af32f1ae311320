#include "probe/node/sighting.h"

#include <string.h>

#include "probe/node/api.h"
#include "probe/node/outside.h"

static void on_snapshot(void *data) {
    struct ls_sighting *sighting = data;
    sighting->gc_count = ls_queues_gc_count(sighting->queues);
}

void ls_sighting_step(struct ls_sighting *sighting, struct ls_sampler *sampler,
                      struct ls_stack_copy *copy, struct ls_walk *walk) {
    uint64_t gc_count = ls_queues_gc_count(sighting->queues);
    if (ls_signal_collect_stack(&sighting->request, copy) && sighting->gc_count == gc_count &&
        gc_count % 2 == 0) {
        /* Code in Node's own object is the interpreter or a built-in, not the function's. */
        bool readable = !ls_object_holds(&ls_v8.node, copy->snapshot.pc) &&
                        ls_outside_start_in_copy(copy, walk);
        struct ls_heap_function function;
        sighting->has_seen = true;
        sighting->running = readable ? ls_walk_running(walk) : 0;
        if (sighting->running && ls_heap_read_function(walk->heap, sighting->running, &function))
            sighting->running_name = ls_function_hash(function.name, strlen(function.name),
                                                      function.file, strlen(function.file));
    }
    ls_sampler_request(sampler, &sighting->request, on_snapshot, sighting);
}

void ls_sighting_tell(struct ls_sighting *sighting, struct ls_observation *observation) {
    observation->witnessed = sighting->has_seen;
    observation->running = sighting->running;
    observation->running_name = sighting->running_name;
    sighting->has_seen = false;
}

void ls_sighting_reset(struct ls_sighting *sighting) {
    ls_signal_cancel_stack(&sighting->request);
    sighting->has_seen = false;
}
