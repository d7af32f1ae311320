/* A piece of a larger buffer: not terminated, not owned, and not known to be UTF-8. */
#ifndef LS_SYMBOLS_SLICE_H
#define LS_SYMBOLS_SLICE_H

#include <ctype.h>
#include <string.h>

#include "core/base.h"

struct ls_slice {
    const char *data;
    size_t size;
};

/* NULL gives the empty text. */
static inline struct ls_slice ls_slice_of(const char *string) {
    return (struct ls_slice){string, string ? strlen(string) : 0};
}

static inline struct ls_slice ls_slice_between(const char *start, const char *end) {
    return (struct ls_slice){start, (size_t)(end - start)};
}

static inline bool ls_slice_equal(struct ls_slice a, struct ls_slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool ls_slice_is(struct ls_slice text, const char *string) {
    return ls_slice_equal(text, ls_slice_of(string));
}

/* Takes a prefix, which is not empty, off the front of `text` if it is there. */
static inline bool ls_slice_skip(struct ls_slice *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    text->data += size;
    text->size -= size;
    return true;
}

static inline bool ls_slice_starts_with(struct ls_slice text, const char *prefix) {
    return ls_slice_skip(&text, prefix);
}

static inline bool ls_slice_ends_with(struct ls_slice text, const char *suffix) {
    size_t size = strlen(suffix);
    return text.size >= size && memcmp(text.data + text.size - size, suffix, size) == 0;
}

/* The first place where `part` occurs, or NULL. */
static inline const char *ls_slice_find(struct ls_slice text, const char *part) {
    return text.size ? memmem(text.data, text.size, part, strlen(part)) : NULL;
}

/* What comes before the first `part`; all of the text if there is none. */
static inline struct ls_slice ls_slice_before(struct ls_slice text, const char *part) {
    const char *found = ls_slice_find(text, part);
    return found ? ls_slice_between(text.data, found) : text;
}

/* What follows the last `byte`; all of the text if there is none. */
static inline struct ls_slice ls_slice_after_last(struct ls_slice text, char byte) {
    const char *found = text.size ? memrchr(text.data, byte, text.size) : NULL;
    return found ? ls_slice_between(found + 1, text.data + text.size) : text;
}

static inline struct ls_slice ls_slice_trim(struct ls_slice text) {
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    for (; text.size > 0 && isspace((unsigned char)*text.data); text.size--)
        text.data++;
    return text;
}

/* The value of two hexadecimal digits, or -1. */
static inline int ls_hex_byte(const char *digits) {
    int value = 0;
    for (int i = 0; i < 2; i++) {
        if (!isxdigit((unsigned char)digits[i]))
            return -1;
        value = value * 16 + (digits[i] <= '9' ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10);
    }
    return value;
}

/* For printf's "%.*s". */
#define LS_SLICE_ARGS(text) (int)(text).size, (text).size ? (text).data : ""

#define LS_UTF8_BOM "\xef\xbb\xbf"

#endif
