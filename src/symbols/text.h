/* A piece of a larger buffer: not terminated, not owned, and not known to be UTF-8. */
#ifndef LS_SYMBOLS_TEXT_H
#define LS_SYMBOLS_TEXT_H

#include <string.h>

#include "core/base.h"

struct ls_text {
    const char *data;
    size_t size;
};

/* NULL gives the empty text. */
static inline struct ls_text ls_text_of(const char *string) {
    return (struct ls_text){string, string ? strlen(string) : 0};
}

static inline struct ls_text ls_text_between(const char *start, const char *end) {
    return (struct ls_text){start, (size_t)(end - start)};
}

static inline bool ls_text_equal(struct ls_text a, struct ls_text b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool ls_text_is(struct ls_text text, const char *string) {
    return ls_text_equal(text, ls_text_of(string));
}

/* Takes a prefix, which is not empty, off the front of `text` if it is there. */
static inline bool ls_text_skip(struct ls_text *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    text->data += size;
    text->size -= size;
    return true;
}

#endif
