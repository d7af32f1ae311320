/* Reads a segment with pread. The file may be changing, truncated or hostile. */
#ifndef LS_COLLECTOR_READER_H
#define LS_COLLECTOR_READER_H

#include "core/error.h"
#include "core/segment.h"

/* `struct ls_segment` without its buckets. */
struct ls_header {
    struct ls_identity identity;
    struct ls_status status;
    struct ls_ring rings[LS_RING_COUNT];
    int64_t clock_skew_ns;
    uint64_t suspended_ns, born_wall_ns;
    _Alignas(64) struct ls_activity activity;
    struct ls_metric_summary summaries[LS_METRIC_RECORDED];
};

static inline bool ls_header_is_newer(const struct ls_header *header) {
    return header->identity.version > LS_SEGMENT_VERSION;
}

/* No duration or count in a segment reaches this, so that sums of a few dozen cannot overflow. */
#define LS_PLAUSIBLE_MOST (UINT64_C(1) << 58)

/* Fails with -EBADMSG unless the header could be a recorder's at `host_ns`, which is the monotonic
 * clock outside any time namespace. `own_skew_ns` is what this process's namespace adds to that.
 * Enumerations, rings and the skew are then in range; strings are still raw.
 * Fails with -EPROTO if only a newer collector can tell, and `identity` is then as it was read. */
int ls_header_read(int fd, uint64_t host_ns, int64_t own_skew_ns, struct ls_header *header,
                   struct ls_error *err);

/* Only the rings, unchecked. */
bool ls_read_rings(int fd, struct ls_ring rings[LS_RING_COUNT]);

/* Reads the activity again until two copies are at the same boundary, or it gives up. */
void ls_header_steady(int fd, struct ls_header *header);

bool ls_read_counts(int fd, unsigned metric, uint32_t counts[LS_BUCKET_COUNT]);

/* The last value in a bucket, or 0. */
double ls_read_latest_ns(int fd, unsigned metric, unsigned bucket);

/* A private copy of the part of a ring from `start` to `end`. */
struct ls_ring_copy {
    int fd;
    enum ls_ring_id id;
    struct ls_ring ring;
    uint64_t start, end;
    uint64_t base; /* The position of bytes[0]. */
    uint8_t *bytes;
};

/* Copies what is left of the records from `position` on. Fails with -EBADMSG or -ENOMEM. The caller
 * frees `bytes` either way. */
int ls_ring_copy(int fd, const struct ls_header *header, enum ls_ring_id id, uint64_t position,
                 struct ls_ring_copy *copy, struct ls_error *err);

/* The record at `position`, followed by its payload; NULL unless all of it is in the copy. */
const struct ls_record *ls_ring_record(const struct ls_ring_copy *copy, uint64_t position);

struct ls_record_buffer {
    struct ls_record record;
    _Alignas(8) uint8_t payload[LS_RECORD_MOST_BYTES];
};

/* The same for a record that may lie before the copy, which is then read into `buffer`. NULL if it
 * has been overwritten or is not of `type`. */
const struct ls_record *ls_ring_fetch(const struct ls_ring_copy *copy, uint64_t position,
                                      enum ls_record_type type, struct ls_record_buffer *buffer);

#endif
