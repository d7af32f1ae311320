#include "core/part.h"

#include <errno.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

const char *const ls_part_names[LS_PART_COUNT] = {"pool",   "signals",  "phases", "queues",
                                                  "stacks", "requests", "node",   "thread"};

static unsigned find(const char *name, size_t length) {
    unsigned part = 0;
    while (part < LS_PART_COUNT &&
           (strncasecmp(name, ls_part_names[part], length) != 0 || ls_part_names[part][length]))
        part++;
    return part;
}

int ls_parts_parse(const char *text, unsigned *parts, struct ls_error *err) {
    int rc = 0;
    *parts = 0;
    for (size_t length; *(text += strspn(text, SEPARATORS)); text += length) {
        length = strcspn(text, SEPARATORS);
        unsigned part = find(text, length);
        if (part < LS_PART_COUNT)
            *parts |= 1U << part;
        else
            rc = ls_fail(err, -EINVAL,
                         "'%.*s' is not one of pool, signals, phases, queues, stacks, requests, "
                         "node or thread",
                         (int)LS_MIN(length, 40U), text);
    }
    return rc;
}
