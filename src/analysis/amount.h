/* Figures as they are published. JSON and text both round here, so the two never disagree. What
 * is unknown is NAN, or LS_UNKNOWN for a whole count, and reads "?". */
#ifndef LS_ANALYSIS_AMOUNT_H
#define LS_ANALYSIS_AMOUNT_H

#include <math.h>

#include "core/format.h"
#include "core/segment.h"

/* For a figure that may be of any sort. */
enum ls_unit { LS_UNIT_NS, LS_UNIT_SHARE, LS_UNIT_COUNT };

static inline double ls_rounded_ms(double ns) {
    return round(ns) / (double)LS_MS;
}

static inline double ls_rounded_share(double share) {
    return round(share * 1e4) / 1e4;
}

static inline uint64_t ls_whole_count(double count) {
    return isnan(count) ? LS_UNKNOWN : (uint64_t)count;
}

struct ls_text ls_show_ns(double ns);
struct ls_text ls_show_share(double share);
struct ls_text ls_show_count(uint64_t count);
struct ls_text ls_show_amount(enum ls_unit unit, double amount);

/* Without separators. */
struct ls_text ls_show_id(int64_t id);

/* An instant with its date, and without. One of 0 is unknown. */
struct ls_text ls_show_time(uint64_t wall_ns);
struct ls_text ls_show_clock(uint64_t wall_ns);

#endif
