/* The tiers of `intervals`, and which of them answer for a window. schema.sql has the rule. */
#ifndef LS_STORE_TIERS_H
#define LS_STORE_TIERS_H

#include "store/store.h"

#define LS_MINUTE_NS (60 * LS_SECOND)
#define LS_HOUR_NS (60 * LS_MINUTE_NS)

enum { LS_TIER_COUNT = 5 };

struct ls_tier {
    uint64_t step_ns;
    uint64_t keep_ns; /* How long a daemon keeps it, at most. */
};

extern const struct ls_tier ls_tiers[LS_TIER_COUNT];

/* Later than any recording, and safe to round up. */
#define LS_END_OF_TIME_NS (UINT64_C(9000000000) * LS_SECOND)

/* The rows of `tier`, and the unrolled rows of finer tiers, with from_ns <= time_ns < to_ns. */
struct ls_tier_range {
    unsigned tier;
    uint64_t from_ns, to_ns;
};

/* Pieces in order of time, without gaps or overlaps. They reach from `from_ns` to `to_ns`: the
 * window, rounded outwards to the finest cells that are still kept at its two ends. */
struct ls_cover {
    uint64_t from_ns, to_ns;
    size_t count;
    struct ls_tier_range pieces[2 * LS_TIER_COUNT];
};

/* Covers a run's window with as few rows as it can. 0 and UINT64_MAX are open ends.
 *
 * With `step_ns` 0 any tier will do. Otherwise only tiers whose step divides it are used, except
 * where they have expired, so that each row falls inside one step of a series. */
void ls_tiers_cover(struct ls_store *store, int64_t run_id, uint64_t since_ns, uint64_t until_ns,
                    uint64_t step_ns, struct ls_cover *cover);

static inline uint64_t ls_round_down(uint64_t value, uint64_t step) {
    return value - value % step;
}

static inline uint64_t ls_round_up(uint64_t value, uint64_t step) {
    return ls_round_down(value + step - 1, step);
}

#endif
