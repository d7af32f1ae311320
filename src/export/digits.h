/* Formats numbers by the million, where printf would take most of an export's time. Each returns
 * the end of what it wrote, which is not terminated. */
#ifndef LS_EXPORT_DIGITS_H
#define LS_EXPORT_DIGITS_H

#include <string.h>

#include "core/base.h"

enum { LS_NUMBER_MOST_BYTES = 24 };

static inline char *ls_put_integer(char *out, uint64_t value) {
    char digits[LS_NUMBER_MOST_BYTES], *end = digits + sizeof(digits), *first = end;
    do {
        *--first = (char)('0' + value % 10);
    } while (value /= 10);
    return mempcpy(out, first, (size_t)(end - first));
}

/* With no trailing zeros. */
static inline char *ls_put_thousandths(char *out, uint64_t thousandths) {
    out = ls_put_integer(out, thousandths / 1000);
    unsigned rest = (unsigned)(thousandths % 1000);
    if (rest > 0)
        *out++ = '.';
    for (; rest > 0; rest = rest % 100 * 10)
        *out++ = (char)('0' + rest / 100);
    return out;
}

#endif
