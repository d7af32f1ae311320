/* Writes protocol buffers into a buffer that grows. Zero-initialise a writer, add fields, check
 * `failed` once at the end, and free it. A writer belongs to one thread. */
#ifndef LS_EXPORT_PROTOBUF_H
#define LS_EXPORT_PROTOBUF_H

#include "core/base.h"

struct ls_protobuf {
    uint8_t *data;
    size_t size; /* Set to 0, outside any nested message, to reuse the buffer. */
    size_t capacity;
    bool failed; /* Memory ran out, and later writes were ignored. */
};

void ls_protobuf_free(struct ls_protobuf *out);

/* For uint32, uint64, int32, int64, bool and enum fields. */
void ls_protobuf_uint(struct ls_protobuf *out, unsigned field, uint64_t value);
/* For sint32 and sint64 fields. */
void ls_protobuf_sint(struct ls_protobuf *out, unsigned field, int64_t value);
void ls_protobuf_double(struct ls_protobuf *out, unsigned field, double value);
void ls_protobuf_string(struct ls_protobuf *out, unsigned field, const char *value);

/* What is written between these two is a nested message or a packed list. Field 0 gives a length
 * with no tag, which is how a stream delimits its messages. */
size_t ls_protobuf_begin(struct ls_protobuf *out, unsigned field);
void ls_protobuf_end(struct ls_protobuf *out, size_t begun);

/* One element of a packed list; a sint goes through ls_protobuf_zigzag. */
void ls_protobuf_varint(struct ls_protobuf *out, uint64_t value);

static inline uint64_t ls_protobuf_zigzag(int64_t value) {
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

#endif
