#include "core/number.h"

#include <errno.h>
#include <string.h>

int ls_number_parse(const char *text, uint64_t *number, struct ls_error *err) {
    uint64_t total = 0;
    const char *at = text;
    do {
        bool separator = at > text && (*at == ',' || *at == '_');
        at += separator && strspn(at + 1, "0123456789") == 3;
        if (*at < '0' || *at > '9')
            return ls_fail(err, -EINVAL, "'%s' is not a whole number", text);
        unsigned digit = (unsigned)(*at - '0');
        if (total > ((uint64_t)INT64_MAX - digit) / 10)
            return ls_fail(err, -EINVAL, "'%s' is too large", text);
        total = total * 10 + digit;
    } while (*++at);
    *number = total;
    return 0;
}
