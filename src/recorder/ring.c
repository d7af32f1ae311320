#include "recorder/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SMALLEST_PAGE 4096

void ls_ring_writer_init(struct ls_ring_writer *writer, struct ls_segment *segment,
                         enum ls_ring_id id) {
    struct ls_ring *ring = &segment->rings[id];
    *writer = (struct ls_ring_writer){
        .ring = ring, .bytes = (char *)segment + ring->offset, .size = ring->size};
}

/* Rings are sparse, and touching a hole on a full file system is SIGBUS. A system call that stores
 * into the page allocates it just the same, but fails with EFAULT. */
static bool back(struct ls_ring_writer *writer, uint64_t end) {
    int saved_errno = errno;
    end = LS_MIN(end, writer->size);
    while (writer->backed < end &&
           syscall(SYS_clock_gettime, CLOCK_MONOTONIC, writer->bytes + writer->backed) == 0)
        writer->backed += SMALLEST_PAGE;
    errno = saved_errno;
    return writer->backed >= end;
}

static void copy_in(struct ls_ring_writer *writer, uint64_t position, const void *from,
                    size_t size) {
    size_t at = position % writer->size, first = LS_MIN(size, writer->size - at);
    memcpy(writer->bytes + at, from, first);
    memcpy(writer->bytes, (const char *)from + first, size - first);
}

uint64_t ls_ring_write(struct ls_ring_writer *writer, enum ls_record_type type, const void *payload,
                       size_t size) {
    uint64_t position = writer->head, end = position + ls_record_bytes(size);
    if (size > LS_RECORD_MOST_BYTES || end - position > writer->size || !back(writer, end)) {
        LS_ADD(writer->ring->refused, 1);
        return LS_NO_RECORD;
    }

    while (end - writer->tail > writer->size) {
        uint32_t oldest_size;
        memcpy(&oldest_size, writer->bytes + writer->tail % writer->size, sizeof(oldest_size));
        writer->tail = LS_MIN(writer->tail + ls_record_bytes(oldest_size), position);
    }
    /* Pairs with the reader's second look at the tail: it moves before the bytes change. */
    LS_STORE(writer->ring->tail, writer->tail);
    __atomic_thread_fence(__ATOMIC_RELEASE);

    struct ls_record record = {
        .size = (uint32_t)size, .type = type, .sequence = writer->sequence++};
    copy_in(writer, position, &record, sizeof(record));
    copy_in(writer, position + sizeof(record), payload, size);
    writer->head = end;
    /* Pairs with the reader's first look at the head. */
    LS_RELEASE(writer->ring->head, end);
    return position;
}
