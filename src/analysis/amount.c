#include "analysis/amount.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct ls_text unknown = {"?"};

struct ls_text ls_show_ns(double ns) {
    return isfinite(ns) ? ls_format_ms(ls_rounded_ms(ns)) : unknown;
}

struct ls_text ls_show_share(double share) {
    return isfinite(share) ? ls_format_share(ls_rounded_share(share)) : unknown;
}

struct ls_text ls_show_count(uint64_t count) {
    return count == LS_UNKNOWN ? unknown : ls_format_count(count);
}

struct ls_text ls_show_amount(enum ls_unit unit, double amount) {
    if (unit == LS_UNIT_COUNT)
        return ls_show_count(ls_whole_count(amount));
    return unit == LS_UNIT_SHARE ? ls_show_share(amount) : ls_show_ns(amount);
}

struct ls_text ls_show_id(int64_t id) {
    struct ls_text result;
    snprintf(result.text, sizeof(result.text), "%" PRId64, id);
    return result;
}

struct ls_text ls_show_time(uint64_t wall_ns) {
    return wall_ns && wall_ns <= INT64_MAX ? ls_format_time(wall_ns) : unknown;
}

struct ls_text ls_show_clock(uint64_t wall_ns) {
    struct ls_text time = ls_show_time(wall_ns);
    const char *space = strchr(time.text, ' ');
    if (space)
        memmove(time.text, space + 1, strlen(space));
    return time;
}
