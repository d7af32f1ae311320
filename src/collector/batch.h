/* What one loop's rings have given and the store has yet to take: checked, and with its stacks
 * resolved. Instants are on the loop's clock. For the files of this folder only. */
#ifndef LS_COLLECTOR_BATCH_H
#define LS_COLLECTOR_BATCH_H

#include "core/array.h"
#include "store/write.h"

/* One allocation, with the frames and their strings. */
struct ls_kept_stack {
    struct ls_kept_stack *next;
    int64_t id; /* In the store, once it is there. */
    size_t count;
    struct ls_frame frames[];
};

/* A sample; or a correction, which says that the samples of a stall so far whose outer frames are
 * `replaces` should have had `stack`; or news of one of a stall's requests. */
struct ls_sampling {
    uint64_t stall_id;                      /* The probe's; 0 for a sample of busy time. */
    struct ls_kept_stack *stack, *replaces; /* The batch's own, or NULL. */
    struct ls_stored_sample sample;         /* Without the store's ids. */
    bool is_news;
};

/* Zero-initialised is empty. */
struct ls_batch {
    LS_ARRAY(struct ls_stall) stalls;
    LS_ARRAY(struct ls_long_job) jobs;
    LS_ARRAY(struct ls_victims) victims;
    LS_ARRAY(struct ls_traffic) traffic;
    LS_ARRAY(struct ls_death) deaths;
    LS_ARRAY(struct ls_span) spans;
    LS_ARRAY(struct ls_sampling) samplings; /* In the order that they were written. */
    struct ls_kept_stack *stacks;
    LS_ARRAY(void *) copies; /* The requests and targets of samplings. */
    size_t kept_bytes;
    uint64_t drops[LS_DROP_COUNT];
    bool scripted; /* The loop is Node's. */
};

/* Copies a stack into the batch. Returns NULL when out of memory. */
struct ls_kept_stack *ls_batch_keep_stack(struct ls_batch *batch, const struct ls_stack *stack);

/* The same for any bytes. */
const void *ls_batch_keep(struct ls_batch *batch, const void *bytes, size_t size);

size_t ls_batch_bytes(const struct ls_batch *batch);

/* Stores all but the deaths, which are about other loops, with `to_wall_ns` added to instants.
 * Call it inside a write transaction. After that the batch can only be freed. */
void ls_batch_store(struct ls_batch *batch, struct ls_store *store, struct ls_origin origin,
                    uint64_t to_wall_ns);

/* For one that came from malloc. Accepts NULL. */
void ls_batch_free(struct ls_batch *batch);

#endif
