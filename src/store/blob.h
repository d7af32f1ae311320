/* The binary values in the database. All are built from LEB128 varints. Decoders trust nothing:
 * they return false for what no encoder wrote, and their output is then partly filled. */
#ifndef LS_STORE_BLOB_H
#define LS_STORE_BLOB_H

#include "core/segment.h"

/* The unread part of a blob. */
struct ls_blob {
    const uint8_t *at, *end;
};

static inline struct ls_blob ls_blob_of(const void *data, size_t size) {
    const uint8_t *bytes = data;
    return (struct ls_blob){bytes, size ? bytes + size : bytes};
}

enum {
    LS_VARINT_MOST_BYTES = 10,
    LS_BUCKETS_MOST_BYTES = LS_BUCKET_COUNT * LS_VARINT_MOST_BYTES,
    LS_SPAN_MOST_BYTES = (2 + LS_QUEUE_COUNT) * LS_VARINT_MOST_BYTES,
};

/* Encoders return the end of what they wrote. */
static inline uint8_t *ls_varint_put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline bool ls_varint_get(struct ls_blob *blob, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; blob->at < blob->end && shift < 64; shift += 7) {
        uint8_t byte = *blob->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (LS_LIKELY(byte < 0x80))
            return true;
    }
    return false;
}

/* Packed numbers: `count` varints. */
uint8_t *ls_numbers_put(uint8_t *out, const uint64_t *numbers, size_t count);
bool ls_numbers_get(struct ls_blob *blob, uint64_t *numbers, size_t count);

/* Buckets, from the first: an odd token t skips t / 2 empty ones, and an even token gives the next
 * one's count, as t / 2 = the zigzagged difference from the count before it. Counts are below
 * 2^62. */
uint8_t *ls_buckets_put(uint8_t *out, const uint64_t buckets[LS_BUCKET_COUNT]);

/* Adds a whole blob to `histogram`'s buckets and count. */
bool ls_buckets_add(struct ls_blob blob, struct ls_histogram *histogram);

/* An iteration's spans: for each, the gap since the end of the one before, the phase times 16 plus
 * a bit for each queue that has time, and those times. `*clock_ns` starts as the row's `start_ns`
 * and is moved to the span's end. `iteration` is not stored. */
uint8_t *ls_spans_put(uint8_t *out, uint64_t *clock_ns, const struct ls_span *span);

/* False at the end too. */
bool ls_spans_next(struct ls_blob *blob, uint64_t *clock_ns, struct ls_span *span);

#endif
