#include "store/rollup.h"

#include "store/tiers.h"
#include "store/workspace.h"

#define DUE "run_id = ?1 AND tier = ?2 AND time_ns < ?3 AND (?4 < 0 OR loop_id % ?5 = ?4)"

/* A row that comes late gets a second row in its cell. Adding it to the first would be wrong once
 * that has itself been rolled up. */
static void roll_tier(struct ls_store *store, int64_t run, unsigned tier, uint64_t now_ns,
                      int turn) {
    uint64_t step_ns = ls_tiers[tier + 1].step_ns;
    const struct ls_bound due[] = {LS_INT(run), LS_INT(tier),
                                   LS_INT(ls_round_down(now_ns, step_ns)), LS_INT(turn),
                                   LS_INT(LS_ROLLUP_TURNS)};
    sqlite3_stmt *listed = ls_sql(store,
                                  "SELECT loop_id, time_ns, interval_id FROM unrolled WHERE " DUE
                                  " ORDER BY loop_id, time_ns",
                                  due, LS_COUNTOF(due));
    bool more = ls_sql_row(store, listed);
    if (!more)
        return;

    struct ls_interval *sum = &store->workspace->sum;
    while (more) {
        struct ls_origin origin = {run, sqlite3_column_int64(listed, 0)};
        uint64_t cell_ns = ls_round_down(ls_sql_u64(listed, 1), step_ns);
        ls_interval_clear(sum);
        do {
            sqlite3_stmt *row = LS_SQL(store, "SELECT * FROM intervals WHERE id = ?",
                                       LS_INT(sqlite3_column_int64(listed, 2)));
            if (ls_sql_row(store, row))
                ls_row_add_interval(store, row, LS_EVERY_METRIC, sum);
            sqlite3_reset(row);
            more = ls_sql_row(store, listed);
        } while (more && sqlite3_column_int64(listed, 0) == origin.loop &&
                 ls_sql_u64(listed, 1) < cell_ns + step_ns);
        ls_insert_interval(store, origin, tier + 1, cell_ns, sum);
    }
    ls_sql_run(store, ls_sql(store, "DELETE FROM unrolled WHERE " DUE, due, LS_COUNTOF(due)));
}

void ls_store_roll_up(struct ls_store *store, int64_t run, uint64_t now_ns, int turn,
                      unsigned top_tier) {
    for (unsigned tier = 0; tier < top_tier; tier++)
        roll_tier(store, run, tier, now_ns, turn);
}
