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

bool ls_read_has_trace(struct ls_store *store, int64_t stall) {
    return LS_RUN(store, "SELECT 1 FROM requests WHERE stall_id = ? AND trace_id <> '' LIMIT 1",
                  LS_INT(stall));
}

/* A slot is a row in each of three families of `counters`, with its number for a label. */
static void put_in_slot(struct ls_store *store, const struct ls_example_row *example,
                        const char *family, uint64_t value) {
    LS_RUN(store,
           "REPLACE INTO counters SELECT ?, " COUNTED_SERVICE ", ?, ?"
           " FROM stalls s CROSS JOIN loops l ON l.id = s.loop_id WHERE s.id = ?",
           LS_TEXT(family), LS_INT(example->slot), LS_INT(value), LS_INT(example->stall));
}

void ls_store_put_example(struct ls_store *store, const struct ls_example_row *example) {
    int64_t request = LS_RUN(
        store, "SELECT number FROM requests WHERE stall_id = ? AND trace_id = ? AND span_id = ?",
        LS_INT(example->stall), LS_TEXT(example->trace.trace_id), LS_TEXT(example->trace.span_id));
    put_in_slot(store, example, "example_stall", (uint64_t)example->stall);
    put_in_slot(store, example, "example_request", (uint64_t)request);
    put_in_slot(store, example, "example_lag_ns", example->lag_ns);
}

struct ls_rows ls_read_examples(struct ls_store *store, const char *service, uint64_t since_ns) {
    if (!ls_sql_has_format(store, 2))
        return (struct ls_rows){store, NULL};
    const char *sql = "SELECT a.label, s.id, '00-' || trace_id || '-' || span_id || '-00', c.value,"
                      " s.start_ns + s.duration_ns FROM counters a"
                      " CROSS JOIN stalls s ON s.id = a.value AND s.start_ns + s.duration_ns >= ?2"
                      " CROSS JOIN counters b ON b.family = 'example_request' AND b.service = ?1"
                      "  AND b.label = a.label"
                      " CROSS JOIN counters c ON c.family = 'example_lag_ns' AND c.service = ?1"
                      "  AND c.label = a.label"
                      " CROSS JOIN requests r ON r.stall_id = s.id AND r.number = b.value"
                      " WHERE a.family = 'example_stall' AND a.service = ?1";
    return (struct ls_rows){store, LS_SQL(store, sql, LS_TEXT(service), LS_INT(since_ns))};
}

bool ls_next_example(struct ls_rows *rows, struct ls_example_row *example) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *example = (struct ls_example_row){
            (unsigned)ls_sql_u64(row, 0), sqlite3_column_int64(row, 1),
            ls_trace_context_parse(ls_sql_text(row, 2)), ls_sql_u64(row, 3), ls_sql_u64(row, 4)};
    return row;
}
