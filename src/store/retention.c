#include "store/retention.h"

#include <stdio.h>
#include <sys/stat.h>

#include "store/sql.h"
#include "store/tiers.h"

/* What is kept for a time of its own. The tiers come first. */
enum { ITERATIONS = LS_TIER_COUNT, PROFILES, STALLS, EVERYTHING, SHELF_COUNT };

/* The order in which room is made: each step shortens one shelf, down to a floor. */
static const struct {
    unsigned shelf;
    enum ls_sacrifice sacrifice;
    uint64_t floor_ns;
} sacrifices[] = {
    {ITERATIONS, LS_SACRIFICE_DETAIL, 2 * LS_SECOND},
    {PROFILES, LS_SACRIFICE_DETAIL, LS_MINUTE_NS},
    {0, LS_SACRIFICE_DETAIL, 2 * LS_MINUTE_NS},
    {1, LS_SACRIFICE_DETAIL, 20 * LS_MINUTE_NS},
    {2, LS_SACRIFICE_DETAIL, 2 * LS_HOUR_NS},
    {3, LS_SACRIFICE_DETAIL, 6 * LS_HOUR_NS},
    {STALLS, LS_SACRIFICE_HISTORY, 24 * LS_HOUR_NS},
    {0, LS_SACRIFICE_HISTORY, 20 * LS_SECOND},
    {1, LS_SACRIFICE_HISTORY, 2 * LS_MINUTE_NS},
    {2, LS_SACRIFICE_HISTORY, 20 * LS_MINUTE_NS},
    {STALLS, LS_SACRIFICE_HISTORY, LS_HOUR_NS},
    {EVERYTHING, LS_SACRIFICE_HISTORY, 2 * LS_HOUR_NS},
    {STALLS, LS_SACRIFICE_HISTORY, 2 * LS_SECOND},
    {EVERYTHING, LS_SACRIFICE_HISTORY, 2 * LS_SECOND},
};

enum {
    /* A cell expires whole, so a tier is used only if that costs at most a tenth of the history. */
    LEAST_CELLS_RETAINED = 10,
    /* Making room takes this part off a shelf's age at a time: a smaller one would measure the
     * file more often, and a larger one delete more than is needed. */
    SHRINK_PARTS = 5,
};

unsigned ls_retention_top_tier(uint64_t retain_ns) {
    unsigned tier = LS_TIER_COUNT - 1;
    while (tier > 0 && ls_tiers[tier].step_ns > retain_ns / LEAST_CELLS_RETAINED)
        tier--;
    return tier;
}

uint64_t ls_store_uptime_ns(struct ls_store *store) {
    return (uint64_t)ls_sql_number(store, "SELECT max(uptime_ns) FROM clock_marks");
}

/* The two clocks are read one after the other, so their difference wavers without any step. */
#define CLOCK_STEP_LEAST_NS (100 * LS_MS)

/* While the clock keeps pace, only the first mark and the latest are kept. */
void ls_store_mark_clock(struct ls_store *store, struct ls_retention *retention, uint64_t uptime_ns,
                         uint64_t now_ns) {
    LS_RUN(store,
           "DELETE FROM clock_marks WHERE uptime_ns = (SELECT max(uptime_ns) FROM clock_marks) AND"
           " (SELECT count(*) = 2 AND max(abs(wall_ns - uptime_ns - ?1)) < ?2"
           "  FROM (SELECT * FROM clock_marks ORDER BY uptime_ns DESC LIMIT 2))",
           LS_INT(now_ns - uptime_ns), LS_INT(CLOCK_STEP_LEAST_NS));
    LS_RUN(store, "REPLACE INTO clock_marks VALUES (?, ?)", LS_INT(uptime_ns), LS_INT(now_ns));
    retention->uptime_ns = uptime_ns;
    retention->now_ns = now_ns;
}

/* The earliest that the wall clock has read within the last `age_ns` of uptime. */
static uint64_t horizon_ns(struct ls_store *store, const struct ls_retention *retention,
                           uint64_t age_ns) {
    int64_t horizon =
        LS_RUN(store,
               "WITH base (ns) AS (SELECT coalesce("
               "  (SELECT max(uptime_ns) FROM clock_marks WHERE uptime_ns <= ?1),"
               "  (SELECT min(uptime_ns) FROM clock_marks)))"
               " SELECT min(wall_ns + iif(uptime_ns = ns, ?1 - ns, 0)) FROM base, clock_marks"
               " WHERE uptime_ns >= ns",
               LS_INT((int64_t)retention->uptime_ns - (int64_t)age_ns));
    return (uint64_t)LS_MAX(horizon, 0);
}

/* Unless `wholly`, spares the rows that no coarser tier holds yet. */
static void expire_tier(struct ls_store *store, int64_t run, unsigned tier, uint64_t before_ns,
                        bool wholly) {
    const struct ls_bound old[] = {LS_INT(run), LS_INT(tier),
                                   LS_INT(ls_round_down(before_ns, ls_tiers[tier].step_ns))};
    if (wholly)
        ls_sql_run(store,
                   ls_sql(store,
                          "DELETE FROM unrolled WHERE run_id = ? AND tier = ? AND time_ns < ?", old,
                          LS_COUNTOF(old)));
    ls_sql_run(
        store,
        ls_sql(store,
               "DELETE FROM intervals AS i WHERE run_id = ?1 AND tier = ?2 AND time_ns < ?3"
               " AND NOT EXISTS (SELECT 1 FROM unrolled u WHERE u.run_id = ?1 AND u.tier = ?2"
               "  AND u.time_ns = i.time_ns AND u.loop_id = i.loop_id AND interval_id = i.id)",
               old, LS_COUNTOF(old)));
    if (!wholly && sqlite3_changes(store->db))
        ls_sql_run(store, ls_sql(store,
                                 "INSERT INTO expired VALUES (?1, ?2, ?3)"
                                 " ON CONFLICT DO UPDATE SET time_ns = max(time_ns, ?3)",
                                 old, LS_COUNTOF(old)));
}

#define OLD_STALLS "run_id = ?1 AND start_ns < ?2 AND start_ns + duration_ns < ?2 AND settled"
#define OLD_LOOPS                                                                                  \
    "run_id = ?1 AND end_ns < ?2 AND NOT EXISTS (SELECT 1 FROM stalls WHERE loop_id = loops.id)"   \
    " AND NOT EXISTS (SELECT 1 FROM intervals WHERE loop_id = loops.id AND tier > 0)"

/* Each takes the run and the horizon. */
static const struct {
    unsigned shelf;
    const char *sql;
} deletions[] = {
    {ITERATIONS, "DELETE FROM iterations WHERE start_ns < ?2 AND loop_id IN"
                 " (SELECT id FROM loops WHERE run_id = ?1 AND start_ns < ?2)"},
    {PROFILES, "DELETE FROM profile_samples WHERE run_id = ?1 AND time_ns < ?2"},
    {STALLS,
     "DELETE FROM stall_samples WHERE stall_id IN (SELECT id FROM stalls WHERE " OLD_STALLS ")"},
    {STALLS, "DELETE FROM requests WHERE stall_id IN (SELECT id FROM stalls WHERE " OLD_STALLS ")"},
    {STALLS, "DELETE FROM jobs WHERE (loop_id, stall_number) IN (SELECT loop_id, number FROM "
             "stalls WHERE " OLD_STALLS ")"},
    {STALLS, "DELETE FROM stalls WHERE " OLD_STALLS},
    {EVERYTHING, "DELETE FROM notes WHERE run_id = ?1 AND time_ns < ?2"},
    {EVERYTHING,
     "DELETE FROM drops WHERE run_id = ?1 AND loop_id IN (SELECT id FROM loops WHERE " OLD_LOOPS
     ")"},
    {EVERYTHING, "DELETE FROM jobs WHERE loop_id IN (SELECT id FROM loops WHERE " OLD_LOOPS ")"},
    {EVERYTHING, "DELETE FROM cursors WHERE substr(segment, 1, 1) = " LS_LOST_MARK " AND loop_id IN"
                 " (SELECT id FROM loops WHERE " OLD_LOOPS ")"},
    {EVERYTHING, "DELETE FROM loops WHERE " OLD_LOOPS},
};

static void expire_shelf(struct ls_store *store, int64_t run, unsigned shelf, uint64_t before_ns) {
    for (unsigned tier = 0; tier < LS_TIER_COUNT; tier++) {
        if (shelf == tier || shelf == EVERYTHING)
            expire_tier(store, run, tier, before_ns, shelf == EVERYTHING);
    }
    for (size_t i = 0; i < LS_COUNTOF(deletions); i++) {
        if (shelf == deletions[i].shelf || shelf == EVERYTHING)
            LS_RUN(store, deletions[i].sql, LS_INT(run), LS_INT(before_ns));
    }
}

static uint64_t usual_age_ns(unsigned shelf) {
    if (shelf < LS_TIER_COUNT)
        return ls_tiers[shelf].keep_ns;
    return shelf == ITERATIONS || shelf == PROFILES ? 48 * LS_HOUR_NS : UINT64_MAX;
}

void ls_store_expire(struct ls_store *store, const struct ls_retention *retention) {
    for (unsigned shelf = 0; shelf < SHELF_COUNT; shelf++) {
        uint64_t age_ns = shelf == EVERYTHING ? retention->retain_ns : usual_age_ns(shelf);
        if (shelf == EVERYTHING || age_ns < retention->retain_ns)
            expire_shelf(store, retention->run, shelf, horizon_ns(store, retention, age_ns));
    }
    /* After the clock is set back, what is written next has all its detail. */
    LS_RUN(store, "UPDATE expired SET time_ns = ?1 WHERE run_id = ?2 AND time_ns > ?1",
           LS_INT(retention->now_ns), LS_INT(retention->run));
    LS_RUN(store,
           "DELETE FROM clock_marks WHERE uptime_ns <"
           " (SELECT max(uptime_ns) FROM clock_marks WHERE uptime_ns <= ?)",
           LS_INT((int64_t)retention->uptime_ns - (int64_t)retention->retain_ns));
}

void ls_store_prune_stacks(struct ls_store *store) {
    ls_sql_number(store, "DELETE FROM stacks WHERE id NOT IN (SELECT stack_id FROM stall_samples)"
                         " AND id NOT IN (SELECT stack_id FROM profile_samples)");
    if (!store->failure && sqlite3_changes(store->db))
        ls_sql_number(store, "DELETE FROM frames WHERE id NOT IN"
                             " (SELECT value FROM stacks CROSS JOIN json_each(stacks.frames))");
}

uint64_t ls_store_used_bytes(struct ls_store *store) {
    int64_t pages =
        ls_sql_number(store, "PRAGMA page_count") - ls_sql_number(store, "PRAGMA freelist_count");
    return (uint64_t)(pages * ls_sql_number(store, "PRAGMA page_size"));
}

bool ls_store_shrink(struct ls_store *store, const struct ls_retention *retention, uint64_t bytes,
                     enum ls_sacrifice sacrifice) {
    for (size_t i = 0; i < LS_COUNTOF(sacrifices) && sacrifices[i].sacrifice <= sacrifice; i++) {
        unsigned shelf = sacrifices[i].shelf;
        uint64_t age_ns = LS_MIN(usual_age_ns(shelf), retention->retain_ns);
        while (age_ns > sacrifices[i].floor_ns) {
            if (ls_store_used_bytes(store) <= bytes)
                return true;
            age_ns = LS_MAX(age_ns - age_ns / SHRINK_PARTS, sacrifices[i].floor_ns);
            int64_t changes = sqlite3_total_changes64(store->db);
            expire_shelf(store, retention->run, shelf, horizon_ns(store, retention, age_ns));
            if (shelf >= PROFILES && sqlite3_total_changes64(store->db) > changes)
                ls_store_prune_stacks(store);
        }
    }
    return ls_store_used_bytes(store) <= bytes;
}

void ls_store_trim(struct ls_store *store, uint64_t bytes) {
    int64_t page_bytes = ls_sql_number(store, "PRAGMA page_size");
    int64_t excess =
        page_bytes ? ls_sql_number(store, "PRAGMA page_count") - (int64_t)bytes / page_bytes : 0;
    if (excess <= 0)
        return;
    /* Moved pages go through the log, so only so many at a time. */
    char sql[64];
    snprintf(sql, sizeof(sql), "PRAGMA incremental_vacuum(%d)", (int)LS_MIN(excess, 500));
    ls_sql_script(store, sql);
}

static uint64_t log_bytes(const struct ls_store *store) {
    struct stat status;
    const char *log = sqlite3_filename_wal(sqlite3_db_filename(store->db, "main"));
    return stat(log, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool ls_store_limit_log(struct ls_store *store, uint64_t bytes) {
    if (log_bytes(store) <= bytes)
        return true;
    ls_log_empty(&store->log);
    return log_bytes(store) <= bytes;
}
