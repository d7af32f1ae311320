/* Makes valid UTF-8 out of the bytes that programs give as names and paths. */
#ifndef LS_UTF8_H
#define LS_UTF8_H

#include "core/base.h"

/* The length of the valid character that starts `size` bytes, or 0 if none does. */
size_t ls_utf8_length(const char *bytes, size_t size);

/* Writes a code point of at most U+10FFFF, and returns its length. Half of a surrogate pair is
 * written like any other, and is then for ls_utf8_repair to replace. */
size_t ls_utf8_encode(uint32_t code, char out[4]);

/* The length of the character at `text` if it could break a line, drive a terminal or reorder what
 * is shown, and otherwise 0. Gives its code point. */
size_t ls_utf8_control(const char *text, uint32_t *code);

/* Copies `size` bytes, putting U+FFFD for each NUL or invalid one. What does not fit in `capacity`
 * (at least 1) with the closing NUL is left off, by whole characters. Returns the length. */
size_t ls_utf8_repair(char *out, size_t capacity, const char *bytes, size_t size);

#endif
