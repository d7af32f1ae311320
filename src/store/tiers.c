#include "store/tiers.h"

#include "store/sql.h"

const struct ls_tier ls_tiers[LS_TIER_COUNT] = {
    {LS_SECOND, 15 * LS_MINUTE_NS},  {10 * LS_SECOND, 3 * LS_HOUR_NS},
    {LS_MINUTE_NS, 48 * LS_HOUR_NS}, {10 * LS_MINUTE_NS, 72 * LS_HOUR_NS},
    {LS_HOUR_NS, UINT64_MAX},
};

enum { TOP = LS_TIER_COUNT - 1 };

/* From when each tier is complete. Each bound is a multiple of the next tier's step, so that the
 * next tier can take over exactly there, and no bound is later than a finer tier's. */
static void read_bounds(struct ls_store *store, int64_t run_id, uint64_t from_ns[LS_TIER_COUNT]) {
    sqlite3_stmt *rows =
        LS_SQL(store, "SELECT tier, time_ns FROM expired WHERE run_id = ?", LS_INT(run_id));
    while (ls_sql_row(store, rows)) {
        uint64_t tier = ls_sql_u64(rows, 0), time_ns = ls_sql_u64(rows, 1);
        if (tier < TOP)
            from_ns[tier] = LS_MIN(time_ns, LS_END_OF_TIME_NS);
    }
    for (int tier = TOP - 1; tier >= 0; tier--)
        from_ns[tier] =
            ls_round_up(LS_MAX(from_ns[tier], from_ns[tier + 1]), ls_tiers[tier + 1].step_ns);
}

static unsigned finest_at(const uint64_t from_ns[LS_TIER_COUNT], uint64_t time_ns) {
    unsigned tier = 0;
    while (tier < TOP && time_ns < from_ns[tier])
        tier++;
    return tier;
}

void ls_tiers_cover(struct ls_store *store, int64_t run_id, uint64_t since_ns, uint64_t until_ns,
                    uint64_t step_ns, struct ls_cover *cover) {
    *cover = (struct ls_cover){0};
    until_ns = LS_MIN(until_ns, LS_END_OF_TIME_NS);
    if (since_ns >= until_ns)
        return;
    uint64_t from_ns[LS_TIER_COUNT] = {0};
    read_bounds(store, run_id, from_ns);
    cover->from_ns = ls_round_down(since_ns, ls_tiers[finest_at(from_ns, since_ns)].step_ns);
    cover->to_ns = ls_round_up(until_ns, ls_tiers[finest_at(from_ns, until_ns - 1)].step_ns);

    unsigned coarsest = TOP;
    while (coarsest > 0 && step_ns % ls_tiers[coarsest].step_ns)
        coarsest--;

    for (uint64_t at_ns = cover->from_ns; at_ns < cover->to_ns;) {
        unsigned tier = finest_at(from_ns, at_ns);
        while (tier < coarsest && at_ns % ls_tiers[tier + 1].step_ns == 0 &&
               at_ns + ls_tiers[tier + 1].step_ns <= cover->to_ns)
            tier++;
        uint64_t end_ns = ls_round_down(cover->to_ns, ls_tiers[tier].step_ns);
        if (tier < coarsest)
            end_ns = LS_MIN(end_ns, ls_round_up(at_ns + 1, ls_tiers[tier + 1].step_ns));
        else if (tier > coarsest)
            end_ns = LS_MIN(end_ns, from_ns[tier - 1]);

        struct ls_tier_range *last = cover->count ? &cover->pieces[cover->count - 1] : NULL;
        if (last && last->tier == tier)
            last->to_ns = end_ns;
        else
            cover->pieces[cover->count++] = (struct ls_tier_range){tier, at_ns, end_ns};
        at_ns = end_ns;
    }
}
