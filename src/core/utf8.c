#include "core/utf8.h"

#include <string.h>

static size_t decode(const char *bytes, size_t size, uint32_t *out) {
    const unsigned char *at = (const unsigned char *)bytes;
    *out = size ? at[0] : 0;
    if (size == 0 || at[0] < 0x80)
        return size > 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (at[0] < 0xc2 || at[0] > 0xf4 || length > size)
        return 0;

    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    *out = code;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t ls_utf8_length(const char *bytes, size_t size) {
    return decode(bytes, size, &(uint32_t){0});
}

/* The NUL that ends the text is no part of a longer character, so nothing beyond it is read. */
size_t ls_utf8_control(const char *text, uint32_t *code) {
    size_t length = decode(text, 4, code);
    uint32_t c = *code;
    bool reorders = c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
                    (c >= 0x2066 && c <= 0x2069);
    return c < ' ' || (c >= 0x7f && c < 0xa0) || reorders ? length : 0;
}

size_t ls_utf8_encode(uint32_t code, char out[4]) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out[0] = (char)(leads[trailing] | code >> 6 * trailing);
    for (unsigned i = 1; i <= trailing; i++)
        out[i] = (char)(0x80 | (code >> 6 * (trailing - i) & 0x3f));
    return trailing + 1;
}

size_t ls_utf8_repair(char *out, size_t capacity, const char *bytes, size_t size) {
    static const char replacement[] = "\xef\xbf\xbd";
    size_t used = 0;
    for (size_t at = 0; at < size;) {
        size_t length = bytes[at] ? ls_utf8_length(bytes + at, size - at) : 0;
        size_t needed = length ? length : sizeof(replacement) - 1;
        if (used + needed >= capacity)
            break;
        memcpy(out + used, length ? bytes + at : replacement, needed);
        used += needed;
        at += length ? length : 1;
    }
    out[used] = '\0';
    return used;
}
