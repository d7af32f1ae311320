#include "core/duration.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define MINUTE (60 * LS_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define LONGEST_NS (36525 * DAY)

static const struct unit {
    uint64_t ns;
    const char *names[6];
} units[] = {
    {1, {"ns"}},
    {LS_US, {"us", "\u00b5s", "\u03bcs", "usec"}},
    {LS_MS, {"ms", "msec", "millisecond", "milliseconds"}},
    {LS_SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {DAY, {"d", "day", "days"}},
    {7 * DAY, {"w", "week", "weeks"}},
};

static const char blanks[] = " \t\r\n";

static uint64_t unit_ns(const char *name, size_t length) {
    for (size_t i = 0; i < LS_COUNTOF(units); i++) {
        for (const char *const *known = units[i].names; *known; known++) {
            if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
                return units[i].ns;
        }
    }
    return 0;
}

/* Reads digits with an optional fraction. Returns the end, or NULL if there is no digit. */
static const char *read_number(const char *at, long double *number) {
    long double place = 1;
    bool fraction = false, any = false;
    for (*number = 0;; at++) {
        if (*at == '.' && !fraction) {
            fraction = true;
        } else if (*at >= '0' && *at <= '9') {
            any = true;
            *number = *number * 10 + (*at - '0');
            place *= fraction ? 10 : 1;
        } else {
            *number /= place;
            return any ? at : NULL;
        }
    }
}

int ls_duration_parse(const char *text, uint64_t *ns, struct ls_error *err) {
    const char *first = text + strspn(text, blanks), *at = first;
    long double total = 0;
    do {
        long double number;
        const char *start = at;
        at = read_number(at, &number);
        if (!at)
            return ls_fail(err, -EINVAL, "'%s' is not a duration such as 50ms, 1.5s or 15m", text);
        at += strspn(at, blanks);
        if (*at == ',')
            return ls_fail(err, -EINVAL, "the comma in '%s' is ambiguous: write 1.5s or 1500ms",
                           text);
        if (!*at && number == 0 && start == first)
            break;
        size_t length = strcspn(at, "0123456789. \t\r\n");
        if (length == 0)
            return ls_fail(err, -EINVAL, "'%s' needs a unit: ms, s, m, h or d", text);
        if (length == 1 && *at == 'M')
            return ls_fail(err, -EINVAL,
                           "the M in '%s' could be minutes or months: write 1m or 30d", text);
        uint64_t unit = unit_ns(at, length);
        if (!unit)
            return ls_fail(err, -EINVAL, "'%s' has an unknown unit: use us, ms, s, m, h or d",
                           text);
        total += number * unit;
        at += length + strspn(at + length, blanks);
    } while (*at);

    if (!(total <= LONGEST_NS))
        return ls_fail(err, -EINVAL, "'%s' is longer than 100 years", text);
    *ns = (uint64_t)(total + 0.5L);
    return 0;
}
