/* Base64, which source maps use for their numbers and for inlining themselves. */
#ifndef LS_SYMBOLS_BASE64_H
#define LS_SYMBOLS_BASE64_H

#include "symbols/slice.h"

/* Each digit's value plus one, and 0 for any other byte. */
extern const uint8_t ls_base64_digits[256];

/* Decodes up to the first byte that is no digit into `out`, which may be `text.data` or lie before
 * it. Returns the size. */
size_t ls_base64_decode(char *out, struct ls_slice text);

#endif
