#include "collector/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"

_Static_assert(offsetof(struct ls_header, summaries) == offsetof(struct ls_segment, summaries),
               "the header mirrors the segment");

#define RING_MOST_BYTES (UINT64_C(64) << 20)
#define FILE_MOST_BYTES (UINT64_C(1) << 30)
#define SKEW_MOST_NS (INT64_C(1) << 62) /* The kernel's limit, 146 years. */

/* A segment's times may be ahead of our clock: by however long we were held up after reading that
 * clock, and in a sandbox that keeps its own, by its drift since the host started. */
#define AHEAD_MOST_NS (60 * LS_SECOND)
#define DRIFT_PARTS 1000

static bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset) {
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool is_sound_ring(const struct ls_ring *ring) {
    return ring->size >= sizeof(struct ls_record) && ring->size <= RING_MOST_BYTES &&
           ring->offset >= sizeof(struct ls_segment) && ring->offset <= FILE_MOST_BYTES &&
           (ring->size | ring->head | ring->tail) % 8 == 0 &&
           (ring->head | ring->tail | ring->refused) < LS_PLAUSIBLE_MOST;
}

/* `latest_ns` allows for a recorder whose clock runs a little ahead of ours. */
static bool is_sound_activity(const struct ls_activity *activity, uint64_t start_ns,
                              uint64_t latest_ns) {
    uint64_t room_ns = latest_ns - start_ns;
    for (unsigned phase = 0; phase <= LS_PHASE_WAIT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            if (activity->time_ns[phase][queue] > room_ns)
                return false;
            room_ns -= activity->time_ns[phase][queue];
        }
    }
    const struct ls_counts *counts = &activity->counts;
    return activity->phase <= LS_PHASE_WAIT && activity->queue < LS_QUEUE_COUNT &&
           activity->since_ns >= start_ns && activity->since_ns <= latest_ns &&
           (counts->iterations | counts->callbacks | counts->ticks | counts->microtasks |
            counts->yields) < LS_PLAUSIBLE_MOST;
}

static const char *find_fault(const struct ls_header *header, uint64_t host_ns) {
    const struct ls_identity *identity = &header->identity;
    int64_t skew_ns = header->clock_skew_ns;
    uint64_t latest_ns = host_ns + (uint64_t)skew_ns + AHEAD_MOST_NS + host_ns / DRIFT_PARTS;
    if (identity->version == 0 || identity->source > LS_SOURCE_LOOPSCOPE ||
        identity->thread > LS_THREAD_WORKER || identity->threshold_ns >= LS_PLAUSIBLE_MOST)
        return "its identity is damaged";
    /* No clock is negative, and no loop started before the host did. */
    if (skew_ns < -(int64_t)host_ns || skew_ns > SKEW_MOST_NS ||
        identity->start_ns < (uint64_t)LS_MAX(skew_ns, 0))
        return "its clock's skew is damaged";
    if (identity->start_ns > latest_ns || header->status.seen_ns > latest_ns ||
        header->status.end_ns > latest_ns)
        return "its times are in the future: it is damaged, or from another boot or time namespace";
    if (!is_sound_activity(&header->activity, identity->start_ns, latest_ns))
        return "its counters are damaged";
    for (unsigned i = 0; i < LS_RING_COUNT; i++) {
        if (!is_sound_ring(&header->rings[i]))
            return "its rings are damaged";
    }
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (header->summaries[i].max_ns >= LS_PLAUSIBLE_MOST)
            return "its histograms are damaged";
    }
    return NULL;
}

/* A probe of the first release, or one without /proc, says 0 in any namespace, and may be in ours.
 * Its start is on the wall clock too, which no namespace moves, so that tells whether its monotonic
 * clock is nearer to ours or to the host's. */
static bool shares_our_clock(const struct ls_identity *identity, int64_t own_skew_ns) {
    uint64_t ours_ns = ls_wall_ns() - ls_monotonic_ns();
    uint64_t gap_ns = identity->start_wall_ns - identity->start_ns - ours_ns;
    return LS_MIN(gap_ns, -gap_ns) < (uint64_t)llabs(own_skew_ns) / 2;
}

static int refuse_newer(const struct ls_identity *identity, struct ls_error *err) {
    return ls_fail(err, -EPROTO,
                   "it was written by a newer loopscope (format %u; this one has %u), so upgrade "
                   "the one that collects",
                   identity->version, LS_SEGMENT_VERSION);
}

int ls_header_read(int fd, uint64_t host_ns, int64_t own_skew_ns, struct ls_header *header,
                   struct ls_error *err) {
    const struct ls_identity *identity = &header->identity;
    ssize_t size = pread(fd, header, sizeof(*header), 0);
    bool named = size >= (ssize_t)sizeof(*identity) && identity->magic == LS_SEGMENT_MAGIC;
    bool whole = size == (ssize_t)sizeof(*header);
    if (named && ls_header_is_newer(header) &&
        (!whole || identity->oldest_reader > LS_SEGMENT_VERSION))
        return refuse_newer(identity, err);
    if (!whole || !named)
        return ls_fail(err, -EBADMSG,
                       whole ? "it is not a segment" : "it is too short to be a segment");
    if (own_skew_ns && !header->clock_skew_ns && shares_our_clock(&header->identity, own_skew_ns))
        header->clock_skew_ns = own_skew_ns;
    const char *fault = find_fault(header, host_ns);
    /* What looks like damage in a newer segment may be a value that we do not know. */
    if (fault && ls_header_is_newer(header))
        return refuse_newer(identity, err);
    return fault ? ls_fail(err, -EBADMSG, "%s", fault) : 0;
}

bool ls_read_rings(int fd, struct ls_ring rings[LS_RING_COUNT]) {
    return read_exactly(fd, rings, LS_RING_COUNT * sizeof(*rings),
                        offsetof(struct ls_segment, rings));
}

void ls_header_steady(int fd, struct ls_header *header) {
    struct ls_activity *first = &header->activity, again;
    for (int tries = 0; tries < 3; tries++) {
        if (!read_exactly(fd, &again, sizeof(again), offsetof(struct ls_segment, activity)) ||
            !is_sound_activity(&again, header->identity.start_ns,
                               first->since_ns + LS_PLAUSIBLE_MOST))
            return;
        bool same = again.since_ns == first->since_ns && again.phase == first->phase &&
                    again.queue == first->queue;
        *first = again;
        if (same)
            return;
    }
}

static uint64_t buckets_offset(unsigned metric) {
    return offsetof(struct ls_segment, buckets) + metric * sizeof(struct ls_metric_buckets);
}

bool ls_read_counts(int fd, unsigned metric, uint32_t counts[LS_BUCKET_COUNT]) {
    return read_exactly(fd, counts, LS_BUCKET_COUNT * sizeof(*counts),
                        buckets_offset(metric) + offsetof(struct ls_metric_buckets, counts));
}

double ls_read_latest_ns(int fd, unsigned metric, unsigned bucket) {
    float ns;
    uint64_t offset = offsetof(struct ls_metric_buckets, latest_ns) + bucket * sizeof(ns);
    return read_exactly(fd, &ns, sizeof(ns), buckets_offset(metric) + offset) ? ns : 0;
}

/* `size` is no more than the ring's. */
static bool read_ring(const struct ls_ring_copy *copy, uint64_t position, void *out, size_t size) {
    uint64_t at = position % copy->ring.size, first = LS_MIN(size, copy->ring.size - at);
    return read_exactly(copy->fd, out, first, copy->ring.offset + at) &&
           (first == size ||
            read_exactly(copy->fd, (char *)out + first, size - first, copy->ring.offset));
}

/* Whatever was copied from before this position may have been overwritten meanwhile. */
static uint64_t read_tail(const struct ls_ring_copy *copy) {
    uint64_t tail, offset = offsetof(struct ls_segment, rings) + copy->id * sizeof(struct ls_ring) +
                            offsetof(struct ls_ring, tail);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return read_exactly(copy->fd, &tail, sizeof(tail), offset) ? tail : UINT64_MAX;
}

int ls_ring_copy(int fd, const struct ls_header *header, enum ls_ring_id id, uint64_t position,
                 struct ls_ring_copy *copy, struct ls_error *err) {
    const struct ls_ring *ring = &header->rings[id];
    uint64_t start = LS_MIN(LS_MAX(position, ring->tail), ring->head);
    *copy = (struct ls_ring_copy){fd, id, *ring, start, ring->head, start, NULL};
    if (position > ring->head || ring->head - start > ring->size)
        return ls_fail(err, -EBADMSG, "its rings are damaged");
    if (start == ring->head)
        return 0;
    if (!(copy->bytes = malloc(ring->head - start)))
        return ls_fail(err, -ENOMEM, "out of memory");
    if (!read_ring(copy, start, copy->bytes, ring->head - start))
        return ls_fail(err, -EBADMSG, "it is truncated");
    uint64_t tail = read_tail(copy);
    copy->start = LS_MIN(LS_MAX(start, tail), copy->end);
    return 0;
}

const struct ls_record *ls_ring_record(const struct ls_ring_copy *copy, uint64_t position) {
    if (position < copy->start || position % 8 ||
        ls_minus(copy->end, position) < sizeof(struct ls_record))
        return NULL;
    const struct ls_record *record = (const void *)(copy->bytes + (position - copy->base));
    bool whole = record->size <= LS_RECORD_MOST_BYTES &&
                 ls_record_bytes(record->size) <= copy->end - position;
    return whole ? record : NULL;
}

const struct ls_record *ls_ring_fetch(const struct ls_ring_copy *copy, uint64_t position,
                                      enum ls_record_type type, struct ls_record_buffer *buffer) {
    const struct ls_record *record = ls_ring_record(copy, position);
    if (position < copy->start && position >= copy->ring.tail &&
        read_ring(copy, position, &buffer->record, sizeof(buffer->record)) &&
        buffer->record.size <= LS_MIN(LS_RECORD_MOST_BYTES, copy->ring.size) &&
        read_ring(copy, position + sizeof(buffer->record), buffer->payload, buffer->record.size) &&
        read_tail(copy) <= position)
        record = &buffer->record;
    return record && record->type == type ? record : NULL;
}
