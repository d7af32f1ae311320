#include "query/instant.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "core/duration.h"

#define DIGITS "0123456789"

/* Nanoseconds since the epoch fit 63 bits until the year 2262. */
#define LAST_SECOND 9e9

static int not_a_time(const char *text, struct ls_error *err) {
    return ls_fail(err, -EINVAL,
                   "'%s' is not a time such as 15m (ago), +2s (into the run), 10:00 or "
                   "2027-01-02T10:00",
                   text);
}

static int set_epoch(const char *text, long double seconds, struct ls_instant *instant,
                     struct ls_error *err) {
    if (!(seconds >= 0 && seconds < LAST_SECOND))
        return ls_fail(err, -EINVAL, "'%s' is not between 1970 and 2255", text);
    *instant = (struct ls_instant){LS_ANCHOR_EPOCH, (uint64_t)(seconds * 1e6L + 0.5L) * LS_US};
    return 0;
}

/* Reads HH:MM[:SS[.fraction]]. Returns the end, or NULL. */
static const char *read_clock(const char *at, struct tm *time, double *fraction) {
    at = strptime(at, "%H:%M", time);
    if (at && *at == ':')
        at = strptime(at, ":%S", time);
    if (at && *at == '.') {
        double place = 0.1;
        for (at++; isdigit((unsigned char)*at); at++, place /= 10)
            *fraction += (*at - '0') * place;
    }
    return at;
}

/* Reads the rest of the text as a zone, and gives the time's seconds since the epoch. */
static bool apply_zone(const char *zone, struct tm time, time_t *seconds) {
    zone += strspn(zone, " ");
    if (!*zone) {
        time.tm_isdst = -1;
        *seconds = mktime(&time);
        return true;
    }
    struct tm offset = {0};
    if (strcasecmp(zone, "Z") != 0 && strcasecmp(zone, "UTC") != 0) {
        const char *end = strptime(zone, "%z", &offset);
        if (!end || *end)
            return false;
    }
    *seconds = timegm(&time) - offset.tm_gmtoff;
    return true;
}

static int parse_date(const char *text, struct ls_instant *instant, struct ls_error *err) {
    struct tm time = {0};
    double fraction = 0;
    const char *at = strptime(text, "%Y-%m-%d", &time);
    if (at && *at && strchr("Tt ", *at))
        at = read_clock(at + 1, &time, &fraction);
    time_t seconds;
    if (!at || !apply_zone(at, time, &seconds))
        return not_a_time(text, err);

    struct tm normal = {.tm_year = time.tm_year, .tm_mon = time.tm_mon, .tm_mday = time.tm_mday};
    timegm(&normal);
    if (normal.tm_mday != time.tm_mday)
        return ls_fail(err, -EINVAL, "'%s' names a day that its month does not have", text);
    return set_epoch(text, (long double)seconds + fraction, instant, err);
}

static int parse_clock(const char *text, struct ls_instant *instant, struct ls_error *err) {
    time_t now = time(NULL), seconds = 0;
    struct tm time;
    double fraction = 0;
    localtime_r(&now, &time);
    time.tm_sec = 0;
    const char *zone = read_clock(text, &time, &fraction);
    /* In another zone it may be tomorrow already. */
    for (time.tm_mday++; zone && apply_zone(zone, time, &seconds); time.tm_mday--) {
        if (seconds <= now) {
            int rc = set_epoch(text, (long double)seconds + fraction, instant, err);
            if (rc == 0)
                instant->anchor = LS_ANCHOR_CLOCK;
            return rc;
        }
    }
    return not_a_time(text, err);
}

static int parse_relative(const char *text, struct ls_instant *instant, struct ls_error *err) {
    char duration[64];
    const char *from = text + (strncasecmp(text, "now-", 4) == 0 ? 3 : 0);
    enum ls_anchor anchor = *from == '+' ? LS_ANCHOR_START : LS_ANCHOR_NOW;
    from += *from == '+' || *from == '-';
    size_t length = strlen(from);
    if (anchor == LS_ANCHOR_NOW && length > 3 && strcasecmp(from + length - 3, "ago") == 0)
        length -= 3;
    if (length >= sizeof(duration) || !strchr(DIGITS ".", *from) || strpbrk(from, "/-"))
        return not_a_time(text, err);
    *(char *)mempcpy(duration, from, length) = '\0';

    uint64_t ns;
    int rc = ls_duration_parse(duration, &ns, err);
    if (rc == 0)
        *instant = (struct ls_instant){anchor, ns};
    return rc;
}

/* The same time on the next day, which a change to summer time makes other than 24 hours later. */
static uint64_t next_day_ns(uint64_t ns) {
    time_t seconds = (time_t)(ns / LS_SECOND);
    struct tm time;
    localtime_r(&seconds, &time);
    time.tm_mday++;
    time.tm_isdst = -1;
    return (uint64_t)mktime(&time) * LS_SECOND + ns % LS_SECOND;
}

uint64_t ls_instant_end_of_window(uint64_t last_shown_ns, uint64_t since_ns, uint64_t now_ns) {
    uint64_t next_ns = next_day_ns(last_shown_ns);
    if (since_ns)
        return last_shown_ns <= since_ns ? next_ns : last_shown_ns;
    return ls_minus(next_ns, now_ns) < ls_minus(now_ns, last_shown_ns) ? next_ns : last_shown_ns;
}

int ls_instant_parse(const char *text, struct ls_instant *instant, struct ls_error *err) {
    bool indented = *text == ' ';
    text += strspn(text, " \t");
    size_t digits = strspn(text, DIGITS);
    if (strcasecmp(text, "now") == 0) {
        *instant = (struct ls_instant){LS_ANCHOR_NOW, 0};
        return 0;
    }
    if (digits == 4 && text[digits] == '-')
        return parse_date(text, instant, err);
    if (digits > 0 && text[digits] == ':')
        return parse_clock(text, instant, err);
    if (digits >= 10) {
        /* As milliseconds, eleven digits end in 1973; as seconds, twelve begin in 5138. */
        char *end;
        long double number = strtold(text, &end);
        if (!*end)
            return set_epoch(text, digits > 11 ? number / 1000 : number, instant, err);
    }
    /* A URL turns the + of +2s into a space, and "2 s ago" is not what was meant. */
    if (indented && digits > 0)
        return ls_fail(err, -EINVAL, "' %s' starts with a space; in a URL, write + as %%2B", text);
    return *text ? parse_relative(text, instant, err) : not_a_time(text, err);
}
