/* A place in a script as one number that sorts: the line, then the column in UTF-16 units. Both
 * count from 0, as in source maps. */
#ifndef LS_SYMBOLS_POSITION_H
#define LS_SYMBOLS_POSITION_H

#include "symbols/slice.h"

static inline uint64_t ls_position(uint32_t line, uint32_t column) {
    return (uint64_t)line << 32 | column;
}

static inline uint32_t ls_position_line(uint64_t position) {
    return (uint32_t)(position >> 32);
}

static inline uint32_t ls_position_column(uint64_t position) {
    return (uint32_t)position;
}

/* What a byte of UTF-8 adds to a length in UTF-16 units. */
static inline unsigned ls_utf16_units(unsigned char byte) {
    return ((byte & 0xc0) != 0x80) + (byte >= 0xf0);
}

/* Without any byte order mark. */
static inline uint64_t ls_utf16_length(struct ls_slice text) {
    uint64_t length = 0;
    ls_slice_skip(&text, LS_UTF8_BOM);
    for (size_t i = 0; i < text.size; i++)
        length += ls_utf16_units((unsigned char)text.data[i]);
    return length;
}

/* Moves past the byte at `at`, in UTF-8 text that stops at `end`. Lines end where JavaScript says:
 * at LF, CR, CRLF, U+2028 and U+2029. */
static inline uint64_t ls_position_after(uint64_t position, const char *at, const char *end) {
    unsigned char byte = (unsigned char)*at;
    if (LS_LIKELY(byte > '\r' && byte < 0x80))
        return position + 1;
    bool separator = byte == 0xe2 && end - at > 2 && at[1] == '\x80' && (at[2] | 1) == '\xa9';
    if (byte == '\n' || separator || (byte == '\r' && (end - at < 2 || at[1] != '\n')))
        return ls_position(ls_position_line(position) + 1, 0);
    return position + ls_utf16_units(byte);
}

#endif
