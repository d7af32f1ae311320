/* Whether a finding's causes grow longer as its process ages, as they do when a list or a cache
 * leaks. */
#ifndef LS_ANALYSIS_FINDINGS_TREND_H
#define LS_ANALYSIS_FINDINGS_TREND_H

#include "core/base.h"

/* A least-squares line through own time against time. Zero-initialised is empty. */
struct ls_trend {
    double count, first_ns, last_ns;
    uint64_t first_own_ns, last_own_ns;
    double mean_time, mean_length, time_squares, length_squares, products;
};

/* In order of time. */
void ls_trend_add(struct ls_trend *trend, uint64_t start_ns, uint64_t own_ns);

/* The own times of the first cause and the last, or zeroes unless the growth is large and steady.
 */
struct ls_growth {
    uint64_t from_ns, to_ns;
};

struct ls_growth ls_trend_growth(const struct ls_trend *trend);

#endif
