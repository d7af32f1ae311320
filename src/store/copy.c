/* A copy is made to be handed to someone else, so it takes only what the selection refers to: no
 * other stacks, and none of the counters and cursors that span all runs. */
#include "store/copy.h"

#include "store/sql.h"

struct copier {
    struct ls_store *from, *to;
    const struct ls_copy *copy;
    char *loops; /* Their ids, as JSON. */
};

#define CHOSEN "(SELECT value FROM json_each(?2))"
#define CHOSEN_LOOP "+loop_id IN " CHOSEN

/* In `sql`, ?1 is the run, ?2 the loops, ?3 and ?4 a window, and ?5 `extra`. */
static sqlite3_stmt *select_rows(struct copier *copier, const char *sql, uint64_t from_ns,
                                 uint64_t to_ns, int64_t extra) {
    sqlite3_stmt *rows = ls_sql(copier->from, sql, NULL, 0);
    if (!rows)
        return NULL;
    /* A statement that stops short of ?5 refuses the rest, which does no harm. */
    sqlite3_bind_int64(rows, 1, copier->copy->filter.run);
    sqlite3_bind_text(rows, 2, copier->loops, -1, SQLITE_STATIC);
    sqlite3_bind_int64(rows, 3, (int64_t)LS_MIN(from_ns, LS_END_OF_TIME_NS));
    sqlite3_bind_int64(rows, 4, (int64_t)LS_MIN(to_ns, LS_END_OF_TIME_NS));
    sqlite3_bind_int64(rows, 5, extra);
    return rows;
}

/* `rows` has the columns of `table`, by name. Those that an older format lacks get their default.
 */
static void insert_rows(struct copier *copier, const char *table, sqlite3_stmt *rows) {
    int columns = sqlite3_column_count(rows);
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT INTO %s (", table);
    for (int i = 0; i < columns; i++)
        sqlite3_str_appendf(text, "%s\"%w\"", i ? "," : "", sqlite3_column_name(rows, i));
    sqlite3_str_appendall(text, ") VALUES (?");
    for (int i = 1; i < columns; i++)
        sqlite3_str_appendall(text, ",?");
    sqlite3_str_appendall(text, ")");
    char *sql = sqlite3_str_finish(text);
    if (!sql)
        ls_sql_fail(copier->to, SQLITE_NOMEM);
    sqlite3_stmt *insert = rows && sql ? ls_sql(copier->to, sql, NULL, 0) : NULL;
    sqlite3_free(sql);

    while (insert && !ls_store_failed(copier->to) && ls_sql_row(copier->from, rows)) {
        for (int i = 0; i < columns; i++)
            sqlite3_bind_value(insert, i + 1, sqlite3_column_value(rows, i));
        ls_sql_run(copier->to, insert);
        sqlite3_reset(insert);
    }
}

static void copy_window(struct copier *copier) {
    static const char *const tables[][2] = {
        {"runs", "SELECT * FROM runs WHERE id = ?1"},
        {"expired", "SELECT * FROM expired WHERE run_id = ?1"},
        {"loops", "SELECT * FROM loops WHERE id IN " CHOSEN},
        {"notes",
         "SELECT * FROM notes WHERE run_id = ?1 AND time_ns >= ?3 AND time_ns < ?4 AND ?5"},
        {"drops",
         "SELECT * FROM drops WHERE run_id = ?1 AND (" CHOSEN_LOOP " OR loop_id = 0 AND ?5)"},
        {"stalls", "SELECT * FROM stalls WHERE run_id = ?1 AND " CHOSEN_LOOP
                   " AND start_ns < ?4 AND (start_ns + duration_ns > ?3 OR state = 0)"},
        {"profile_samples", "SELECT * FROM profile_samples WHERE run_id = ?1 AND " CHOSEN_LOOP
                            " AND time_ns > ?3 - 1000000000 AND time_ns < ?4"},
        {"iterations",
         "SELECT * FROM iterations WHERE loop_id IN " CHOSEN " AND start_ns < ?4 AND end_ns > ?3"},
    };
    const struct ls_filter *filter = &copier->copy->filter;
    bool whole_run = !filter->loop && !filter->service;
    for (size_t i = 0; i < LS_COUNTOF(tables); i++)
        insert_rows(
            copier, tables[i][0],
            select_rows(copier, tables[i][1], filter->since_ns, filter->until_ns, whole_run));
}

/* Coarser rows than a piece's own would reach outside the window. They are left out, so the piece's
 * rows count as not yet rolled up. */
static void copy_piece(struct copier *copier, const struct ls_tier_range *piece) {
#define IN_PIECE                                                                                   \
    " WHERE run_id = ?1 AND tier = ?5 AND time_ns >= ?3 AND time_ns < ?4 AND " CHOSEN_LOOP
    for (unsigned tier = 0; tier <= piece->tier; tier++) {
        insert_rows(copier, "intervals",
                    select_rows(copier,
                                "SELECT * FROM intervals INDEXED BY intervals_by_time" IN_PIECE,
                                piece->from_ns, piece->to_ns, tier));
        const char *unrolled = tier < piece->tier ? "SELECT * FROM unrolled" IN_PIECE
                                                  : "SELECT run_id, tier, time_ns, loop_id, id AS "
                                                    "interval_id FROM intervals" IN_PIECE;
        if (tier < LS_TIER_COUNT - 1)
            insert_rows(copier, "unrolled",
                        select_rows(copier, unrolled, piece->from_ns, piece->to_ns, tier));
    }
}

/* Copies the rows that those already copied refer to. */
static void copy_references(struct copier *copier) {
    static const struct {
        const char *table, *ids, *rows;
    } references[] = {
        {"stall_samples", "SELECT id FROM stalls",
         "SELECT * FROM stall_samples WHERE stall_id = ?"},
        {"requests", "SELECT DISTINCT stall_id FROM stall_samples WHERE request",
         "SELECT * FROM requests WHERE stall_id = ?"},
        {"jobs", "SELECT id FROM stalls WHERE long_jobs",
         "SELECT j.* FROM stalls s CROSS JOIN jobs j ON (j.loop_id, stall_number) = (s.loop_id, "
         "s.number) WHERE s.id = ?"},
        {"stacks", "SELECT stack_id FROM stall_samples UNION SELECT stack_id FROM profile_samples",
         "SELECT * FROM stacks WHERE id = ?"},
        {"frames", "SELECT DISTINCT e.value FROM stacks, json_each(stacks.frames) e",
         "SELECT * FROM frames WHERE id = ?"},
    };
    for (size_t i = 0; i < LS_COUNTOF(references); i++) {
        sqlite3_stmt *ids = ls_sql(copier->to, references[i].ids, NULL, 0);
        while (ls_sql_row(copier->to, ids))
            insert_rows(copier, references[i].table,
                        LS_SQL(copier->from, references[i].rows, LS_INT(ls_sql_u64(ids, 0))));
    }
}

static char *loop_ids(const struct ls_copy *copy) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "[");
    for (size_t i = 0; i < copy->loop_count; i++)
        sqlite3_str_appendf(text, "%s%lld", i ? "," : "", (long long)copy->loops[i].id);
    sqlite3_str_appendall(text, "]");
    return sqlite3_str_finish(text);
}

int ls_store_copy(struct ls_store *from, const struct ls_copy *copy, const char *path,
                  struct ls_error *err) {
    struct copier copier = {.from = from, .copy = copy};
    int rc = ls_store_open(path, LS_STORE_WRITE, &copier.to, err);
    if (rc < 0)
        return rc;
    /* Nobody else has the file yet, and a log would write it all twice. */
    ls_sql_script(copier.to, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
    ls_store_begin(copier.to, LS_STORE_WRITE);
    copier.loops = loop_ids(copy);
    if (!copier.loops)
        ls_sql_fail(copier.to, SQLITE_NOMEM);

    copy_window(&copier);
    struct ls_cover cover;
    ls_tiers_cover(from, copy->filter.run, copy->filter.since_ns, copy->filter.until_ns, 0, &cover);
    for (size_t i = 0; i < cover.count; i++)
        copy_piece(&copier, &cover.pieces[i]);
    copy_references(&copier);
    /* No collector will ever add to the copy. */
    LS_RUN(copier.to,
           "UPDATE runs SET spool = '', seen_ns = min(seen_ns, ?1), end_ns = min(coalesce(end_ns, "
           "?1), ?1)",
           LS_INT(copy->to_ns));

    sqlite3_free(copier.loops);
    rc = ls_store_end(copier.to, err);
    ls_store_close(copier.to);
    return rc;
}
