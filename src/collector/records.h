/* Reads the new records of a segment's rings into a batch: checks them, and resolves their stacks.
 * It writes nothing to the store. For the files of this folder only. */
#ifndef LS_COLLECTOR_RECORDS_H
#define LS_COLLECTOR_RECORDS_H

#include "collector/stacks.h"
#include "collector/unseen.h"

/* Stored with every pass that moves it. All members are uint64_t. */
struct ls_cursor {
    uint64_t segment_id;
    uint64_t spans_end_ns;
    struct ls_ring_cursor {
        uint64_t position, sequence, refused;
    } rings[LS_RING_COUNT];
};

struct ls_reading {
    int fd;
    const struct ls_header *header;
    uint64_t now_ns; /* On the loop's clock, from before the header was read. */
    bool final;      /* No more records will come. */
    bool drop_spans;
    bool only_stalls;  /* Just that ring, which is quick: it has no stacks. */
    size_t room_bytes; /* Once the batch has grown by this much, each ring gives only a little. */

    struct ls_store *store; /* In a transaction. It is asked which stalls it has. */
    int64_t loop;           /* 0 if the store does not have it yet. */
    struct ls_stack_cache *stacks;
    struct ls_stack_source source; /* Without its ring. */

    /* These are updated. */
    struct ls_cursor *cursor;
    struct ls_unseen *unseen;
    struct ls_batch *batch;
};

/* Whether the cursor has accounted for all that was written to the rings. */
bool ls_cursor_is_at_end(const struct ls_cursor *cursor, const struct ls_ring rings[LS_RING_COUNT]);

/* Returns 1 if it left records for want of room, else 0. Fails with -ENOMEM, or with -EBADMSG when
 * the segment cannot be right; the batch then has what came before the damage. */
int ls_records_read(const struct ls_reading *reading, struct ls_error *err);

#endif
