#include "core/size.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

int ls_size_parse(const char *text, uint64_t *bytes, struct ls_error *err) {
    static const char prefixes[] = "kmgt";
    char *unit;
    double size = strtod(text, &unit);
    bool valid = unit > text;
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        bool binary = tolower((unsigned char)*++unit) == 'i';
        unit += binary;
        for (const char *each = prefixes; each <= prefix; each++)
            size *= binary ? 1024 : 1000;
    }
    unit += tolower((unsigned char)*unit) == 'b';
    if (!valid || unit[strspn(unit, " \r\n")] || !(size >= 0 && size <= 1e18))
        return ls_fail(err, -EINVAL, "'%s' is not a size, such as 500MB or 2GiB", text);
    *bytes = (uint64_t)size;
    return 0;
}
