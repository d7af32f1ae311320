/* The watchdog's ring, in which samples share the stacks and maps that they refer to. Used under
 * the watchdog's lock. Each function returns a record's position, or LS_NO_RECORD. */
#ifndef LS_SAMPLE_RING_H
#define LS_SAMPLE_RING_H

#include "probe/host/thread.h"
#include "probe/spool/frames.h"
#include "probe/spool/ring.h"

struct ls_sample_ring {
    struct ls_ring_writer writer;
    const char *maps_path; /* At first, that of this process. */
    uint64_t maps, maps_read_ns;
    struct {
        uint64_t hash, position;
    } written[128];
};

void ls_sample_ring_init(struct ls_sample_ring *ring, struct ls_segment *segment);

/* Writes a record, unless an equal one is recent. */
uint64_t ls_sample_ring_share(struct ls_sample_ring *ring, enum ls_record_type type,
                              const void *payload, size_t size);

static inline uint64_t ls_sample_ring_frames(struct ls_sample_ring *ring,
                                             const struct ls_frames *frames) {
    return ls_sample_ring_share(ring, LS_RECORD_FRAMES, frames->bytes, frames->size);
}

static inline uint64_t ls_sample_ring_snapshot(struct ls_sample_ring *ring,
                                               const struct ls_stack_copy *copy) {
    return ls_sample_ring_share(ring, LS_RECORD_SNAPSHOT, copy,
                                sizeof(copy->snapshot) + copy->size);
}

/* The process's mapped files, read again when they may have changed. */
uint64_t ls_sample_ring_maps(struct ls_sample_ring *ring);

#endif
