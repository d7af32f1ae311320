/* Quantities as people read them. Each result is a value, so a call can be a printf argument:
 * printf("%s", ls_format_ns(lag).text). Nothing here depends on the locale. */
#ifndef LS_FORMAT_H
#define LS_FORMAT_H

#include "core/base.h"

struct ls_text {
    char text[40];
};

/* "0 ms", "0.04 ms", "9.2 ms", "412 ms", "12.4 s", "3.3 min", "2.1 h", "3.2 d". */
struct ls_text ls_format_ns(double ns);

static inline struct ls_text ls_format_ms(double ms) {
    return ls_format_ns(ms * (double)LS_MS);
}

/* "148,212". */
struct ls_text ls_format_count(uint64_t count);

/* "31%" for 0.31. Only exactly none and all read as 0% and 100%. */
struct ls_text ls_format_share(double share);

/* "2027-01-02 10:00:00" in the local time zone, for nanoseconds since the Unix epoch. */
struct ls_text ls_format_time(uint64_t wall_ns);

/* "" for one, else "s". */
static inline const char *ls_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
