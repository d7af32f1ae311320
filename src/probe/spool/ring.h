/* The writing end of one of a segment's rings. One thread writes at a time. */
#ifndef LS_RING_H
#define LS_RING_H

#include "core/segment.h"

struct ls_ring_writer {
    struct ls_ring *ring;
    char *bytes;
    uint64_t size, head, tail, sequence;
    uint64_t backed; /* How much of the ring has pages behind it. */
};

void ls_ring_writer_init(struct ls_ring_writer *writer, struct ls_segment *segment,
                         enum ls_ring_id id);

/* The segment is about to go. */
void ls_ring_writer_close(struct ls_ring_writer *writer);

/* Returns the record's position, or LS_NO_RECORD if the spool is full. Keeps errno. The payload
 * ends with `labels_size` bytes of labels. */
uint64_t ls_ring_write_labelled(struct ls_ring_writer *writer, enum ls_record_type type,
                                const void *payload, size_t size, size_t labels_size);

static inline uint64_t ls_ring_write(struct ls_ring_writer *writer, enum ls_record_type type,
                                     const void *payload, size_t size) {
    return ls_ring_write_labelled(writer, type, payload, size, 0);
}

/* Whether a new record may refer to the one at `position`: it will not be overwritten soon. */
static inline bool ls_ring_is_recent(const struct ls_ring_writer *writer, uint64_t position) {
    return position != LS_NO_RECORD && writer->head - position < writer->size / 4;
}

#endif
