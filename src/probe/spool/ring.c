#include "probe/spool/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe/spool/room.h"

#define SMALLEST_PAGE 4096
/* A ring's first bytes hold its largest record. The rest is spare, and is taken in steps. */
#define ESSENTIAL_BYTES (LS_RECORD_MOST_BYTES + STEP_BYTES)
#define STEP_BYTES ((uint64_t)64 * 1024)

void ls_ring_writer_init(struct ls_ring_writer *writer, struct ls_segment *segment,
                         enum ls_ring_id id) {
    struct ls_ring *ring = &segment->rings[id];
    *writer = (struct ls_ring_writer){
        .ring = ring, .bytes = (char *)segment + ring->offset, .size = ring->size};
}

/* Rings are sparse, and touching a hole on a full file system is SIGBUS. A system call that stores
 * into the page allocates it just the same, but fails with EFAULT. */
static bool grow(struct ls_ring_writer *writer, uint64_t end, enum ls_room_need need) {
    end = LS_MIN((end + SMALLEST_PAGE - 1) / SMALLEST_PAGE * SMALLEST_PAGE, writer->size);
    if (end <= writer->backed)
        return true;
    if (!ls_room_take(end - writer->backed, need))
        return false;
    while (writer->backed < end &&
           syscall(SYS_clock_gettime, CLOCK_MONOTONIC, writer->bytes + writer->backed) == 0)
        writer->backed += SMALLEST_PAGE;
    ls_room_give(end - writer->backed);
    return writer->backed == end;
}

/* A ring that may not grow is cut short. It has not wrapped yet, so every record stays where it is.
 * That is done a step early, and a record that would wrap at once is refused, so that no reader
 * pairs the old size with a head beyond the new. */
static bool back(struct ls_ring_writer *writer, uint64_t end) {
    if (writer->backed == writer->size)
        return true;
    int saved_errno = errno;
    bool needs_spare = end + STEP_BYTES > LS_MAX(writer->backed, ESSENTIAL_BYTES);
    bool backed = grow(writer, needs_spare ? ESSENTIAL_BYTES : end, LS_ROOM_ESSENTIAL);
    if (backed && needs_spare && !grow(writer, end + 2 * STEP_BYTES, LS_ROOM_SPARE)) {
        writer->size = writer->backed;
        LS_STORE(writer->ring->size, writer->size);
        backed = end <= writer->size;
    }
    errno = saved_errno;
    return backed;
}

void ls_ring_writer_close(struct ls_ring_writer *writer) {
    ls_room_give(writer->backed);
}

static void copy_in(struct ls_ring_writer *writer, uint64_t position, const void *from,
                    size_t size) {
    size_t at = position % writer->size, first = LS_MIN(size, writer->size - at);
    memcpy(writer->bytes + at, from, first);
    memcpy(writer->bytes, (const char *)from + first, size - first);
}

uint64_t ls_ring_write_labelled(struct ls_ring_writer *writer, enum ls_record_type type,
                                const void *payload, size_t size, size_t labels_size) {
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

    struct ls_record record = {.size = (uint32_t)size,
                               .type = type,
                               .labels_size = (uint16_t)labels_size,
                               .sequence = writer->sequence++};
    copy_in(writer, position, &record, sizeof(record));
    copy_in(writer, position + sizeof(record), payload, size);
    writer->head = end;
    /* Pairs with the reader's first look at the head. */
    LS_RELEASE(writer->ring->head, end);
    return position;
}
