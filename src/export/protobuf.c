#include "export/protobuf.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "store/blob.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_LENGTH = 2 };

void ls_protobuf_free(struct ls_protobuf *out) {
    free(out->data);
    *out = (struct ls_protobuf){0};
}

static bool reserve(struct ls_protobuf *out, size_t size) {
    if (!out->failed && out->capacity - out->size < size) {
        size_t capacity = LS_MAX(2 * (out->size + size), 256);
        uint8_t *data = realloc(out->data, capacity);
        out->failed = !data;
        if (data) {
            out->data = data;
            out->capacity = capacity;
        }
    }
    return !out->failed;
}

static void append(struct ls_protobuf *out, const void *bytes, size_t size) {
    if (size > 0 && reserve(out, size)) {
        memcpy(out->data + out->size, bytes, size);
        out->size += size;
    }
}

void ls_protobuf_varint(struct ls_protobuf *out, uint64_t value) {
    if (reserve(out, LS_VARINT_MOST_BYTES))
        out->size = (size_t)(ls_varint_put(out->data + out->size, value) - out->data);
}

static void tag(struct ls_protobuf *out, unsigned field, unsigned wire) {
    ls_protobuf_varint(out, (uint64_t)field << 3 | wire);
}

void ls_protobuf_uint(struct ls_protobuf *out, unsigned field, uint64_t value) {
    tag(out, field, WIRE_VARINT);
    ls_protobuf_varint(out, value);
}

void ls_protobuf_sint(struct ls_protobuf *out, unsigned field, int64_t value) {
    ls_protobuf_uint(out, field, ls_protobuf_zigzag(value));
}

void ls_protobuf_double(struct ls_protobuf *out, unsigned field, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    tag(out, field, WIRE_FIXED64);
    append(out, &bits, sizeof(bits));
}

void ls_protobuf_string(struct ls_protobuf *out, unsigned field, const char *value) {
    size_t size = strlen(value);
    tag(out, field, WIRE_LENGTH);
    ls_protobuf_varint(out, size);
    append(out, value, size);
}

size_t ls_protobuf_begin(struct ls_protobuf *out, unsigned field) {
    if (field != 0)
        tag(out, field, WIRE_LENGTH);
    return out->size;
}

void ls_protobuf_end(struct ls_protobuf *out, size_t begun) {
    if (!reserve(out, LS_VARINT_MOST_BYTES))
        return;
    uint8_t length[LS_VARINT_MOST_BYTES];
    size_t size = (size_t)(ls_varint_put(length, out->size - begun) - length);
    memmove(out->data + begun + size, out->data + begun, out->size - begun);
    memcpy(out->data + begun, length, size);
    out->size += size;
}
