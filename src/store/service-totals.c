#include "store/service-totals.h"

#include "store/read-filter.h"
#include "store/write.h"

/* A service without totals is new or, if there is a row for those past the limit, one of them. */
#define COUNTED_SERVICE                                                                            \
    "coalesce((SELECT name FROM services WHERE name = l.service), '" LS_OTHER_SERVICES "')"

static struct ls_rows rows_of(struct ls_store *store, const char *sql) {
    return (struct ls_rows){store, ls_sql(store, sql, NULL, 0)};
}

struct ls_rows ls_read_services(struct ls_store *store) {
    return rows_of(store, "SELECT name, measures, totals, value FROM services LEFT JOIN counters"
                          " ON family = 'suspended_ns' AND service = name ORDER BY name");
}

bool ls_next_service(struct ls_rows *rows, struct ls_service_row *service,
                     struct ls_interval *sum) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (!row)
        return false;
    *service = (struct ls_service_row){ls_sql_text(row, 0), (unsigned)ls_sql_u64(row, 1),
                                       ls_sql_u64(row, 3)};
    ls_interval_clear(sum);
    if (ls_interval_unpack(ls_sql_blob(row, 2), sum))
        return true;
    ls_sql_fail(rows->store, SQLITE_CORRUPT);
    return false;
}

struct ls_rows ls_read_counters(struct ls_store *store, const char *family, const char *service) {
    return (struct ls_rows){
        store, LS_SQL(store, "SELECT label, value FROM counters WHERE family = ? AND service = ?",
                      LS_TEXT(family), LS_TEXT(service))};
}

struct ls_rows ls_read_drop_counts(struct ls_store *store) {
    _Static_assert(LS_DROP_COUNT == 6, "the statement has a parameter for each");
    struct ls_bound names[LS_DROP_COUNT];
    for (size_t i = 0; i < LS_DROP_COUNT; i++)
        names[i] = LS_TEXT(ls_drop_names[i]);
    const char *sql =
        "SELECT label, sum(value) FROM ("
        " SELECT label, value FROM counters WHERE family = 'drops' UNION ALL"
        " SELECT value, 0 FROM json_each(json_array(?, ?, ?, ?, ?, ?))) GROUP BY label";
    return (struct ls_rows){store, ls_sql(store, sql, names, LS_DROP_COUNT)};
}

struct ls_rows ls_read_live_loops(struct ls_store *store) {
    return rows_of(store, "SELECT " COUNTED_SERVICE ", count(*) FROM runs r"
                          " CROSS JOIN loops l ON l.run_id = r.id AND l.end_ns IS NULL"
                          " WHERE r.end_ns IS NULL GROUP BY l.service");
}

struct ls_rows ls_read_live_stalls(struct ls_store *store) {
    return rows_of(store,
                   "SELECT " COUNTED_SERVICE ", s.id"
                   " FROM stalls s INDEXED BY stalls_unsettled"
                   " CROSS JOIN runs r ON r.id = s.run_id CROSS JOIN loops l ON l.id = s.loop_id"
                   " WHERE s.settled = 0 AND s.state = 0 AND r.end_ns IS NULL");
}

bool ls_next_tally(struct ls_rows *rows, struct ls_tally_row *tally) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *tally = (struct ls_tally_row){ls_sql_text(row, 0), ls_sql_u64(row, 1)};
    return row;
}
