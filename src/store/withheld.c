#include "store/withheld.h"

#include "store/sql.h"

enum { OF_WAIT = -1 };

static void add(struct ls_store *store, int64_t loop, int64_t bucket, int64_t amount) {
    LS_RUN(
        store,
        "INSERT INTO withheld VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + ?3",
        LS_INT(loop), LS_INT(bucket), LS_INT(amount));
}

void ls_store_withhold(struct ls_store *store, int64_t loop, const struct ls_stall *stall) {
    if (stall->cause == LS_STALL_OVERSLEPT)
        add(store, loop, OF_WAIT, (int64_t)stall->duration_ns);
    else if (stall->early && stall->state != LS_STALL_OPEN && ls_stall_is_busy(stall))
        add(store, loop, ls_bucket_of(ls_stall_own_ns(stall)), 1);
}

bool ls_store_deduct_withheld(struct ls_store *store, int64_t loop,
                              const struct ls_interval *interval) {
    const struct ls_histogram *busy = &interval->metrics[LS_METRIC_BUSY];
    bool any_left = false;
    for (int64_t bucket = OF_WAIT - 1;;) {
        sqlite3_stmt *row = LS_SQL(store,
                                   "SELECT bucket, amount FROM withheld WHERE loop_id = ? AND "
                                   "bucket > ? AND bucket < ? ORDER BY bucket",
                                   LS_INT(loop), LS_INT(bucket), LS_INT(LS_BUCKET_COUNT));
        if (!ls_sql_row(store, row))
            break;
        bucket = sqlite3_column_int64(row, 0);
        uint64_t owed = ls_sql_u64(row, 1),
                 taken =
                     LS_MIN(owed, bucket == OF_WAIT ? interval->wait_ns : busy->buckets[bucket]);
        sqlite3_reset(row);
        if (bucket == OF_WAIT)
            ls_store_move_to_lag(store, loop, taken);
        for (uint64_t i = 0; bucket != OF_WAIT && i < taken; i++)
            ls_store_correct_lag(store, loop, (uint64_t)ls_bucket_middle_ns((unsigned)bucket), 0);
        add(store, loop, bucket, -(int64_t)taken);
        any_left |= taken < owed;
    }
    LS_RUN(store, "DELETE FROM withheld WHERE loop_id = ? AND amount = 0", LS_INT(loop));
    return any_left;
}
