/* Runs, their loops, and what they missed. */
#include <stdio.h>
#include <string.h>

#include "store/read-filter.h"

struct ls_rows ls_read_runs(struct ls_store *store, const struct ls_filter *filter) {
    /* A daemon's one run is as recent as its last pass. */
    return ls_read_filtered(
        store,
        "SELECT id, kind, command, host, timed_out, start_ns, seen_ns, end_ns,"
        " coalesce(exit_status, -1), coalesce(exit_signal, -1) FROM runs"
        " WHERE (?1 = 0 OR id = ?1) AND (?2 = 0 OR id = (SELECT run_id FROM loops WHERE id = ?2))"
        " AND (end_ns IS NULL OR end_ns >= ?3) AND start_ns < ?4"
        " AND (?5 IS NULL OR EXISTS (SELECT 1 FROM loops WHERE run_id = runs.id AND service = ?5))"
        " ORDER BY iif(kind = 'daemon', seen_ns, start_ns) DESC, id DESC",
        filter, LS_TEXT(filter->service));
}

bool ls_next_run(struct ls_rows *rows, struct ls_run_row *run) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (!row)
        return false;
    *run = (struct ls_run_row){
        .id = sqlite3_column_int64(row, 0),
        .kind = ls_sql_text(row, 1),
        .command = ls_sql_text(row, 2),
        .host = ls_sql_text(row, 3),
        .timed_out = sqlite3_column_int(row, 4),
        .start_ns = ls_sql_u64(row, 5),
        .seen_ns = ls_sql_u64(row, 6),
        .end_ns = ls_sql_u64(row, 7),
        .exit_status = sqlite3_column_int(row, 8),
        .exit_signal = sqlite3_column_int(row, 9),
    };
    run->daemon = strcmp(run->kind, "daemon") == 0;
    return true;
}

uint64_t ls_read_loop_count(struct ls_store *store, int64_t run) {
    return (uint64_t)LS_RUN(store, "SELECT count(*) FROM loops WHERE run_id = ?", LS_INT(run));
}

struct ls_rows ls_read_loops(struct ls_store *store, const struct ls_filter *filter) {
    char sql[512];
    snprintf(sql, sizeof(sql),
             "SELECT id, run_id, service, runtime, program, script, note, source, thread, measures,"
             " pid, parent_pid, tid, uid, sample_hz, traced, killed, threshold_ns, start_ns,"
             " end_ns, %s FROM loops WHERE %s AND (end_ns IS NULL OR end_ns >= ?3)"
             " AND start_ns < ?4 AND (?5 IS NULL OR service = ?5) ORDER BY id",
             ls_sql_has_format(store, 2) ? "coalesce(exit_signal, -1), timed_out" : "-1, 0",
             filter->loop ? "id = ?2" : "run_id = ?1");
    return ls_read_filtered(store, sql, filter, LS_TEXT(filter->service));
}

bool ls_next_loop(struct ls_rows *rows, struct ls_loop_row *loop) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (!row)
        return false;
    *loop = (struct ls_loop_row){
        .id = sqlite3_column_int64(row, 0),
        .run = sqlite3_column_int64(row, 1),
        .service = ls_sql_text(row, 2),
        .runtime = ls_sql_text(row, 3),
        .program = ls_sql_text(row, 4),
        .script = ls_sql_text(row, 5),
        .note = ls_sql_text(row, 6),
        .source = (unsigned)ls_sql_u64(row, 7),
        .thread = (unsigned)ls_sql_u64(row, 8),
        .measures = (unsigned)ls_sql_u64(row, 9),
        .pid = (uint32_t)ls_sql_u64(row, 10),
        .parent_pid = (uint32_t)ls_sql_u64(row, 11),
        .tid = (uint32_t)ls_sql_u64(row, 12),
        .uid = (uint32_t)ls_sql_u64(row, 13),
        .sample_hz = (uint32_t)ls_sql_u64(row, 14),
        .traced = ls_sql_u64(row, 15),
        .killed = ls_sql_u64(row, 16),
        .threshold_ns = ls_sql_u64(row, 17),
        .start_ns = ls_sql_u64(row, 18),
        .end_ns = ls_sql_u64(row, 19),
        .exit_signal = sqlite3_column_int(row, 20),
        .timed_out = ls_sql_u64(row, 21),
    };
    return true;
}

struct ls_rows ls_read_notes(struct ls_store *store, const struct ls_filter *filter) {
    enum { MOST = 100 };
    return ls_read_filtered(store,
                            "SELECT min(pid), count(*), program, reason FROM notes"
                            " WHERE run_id = ?1 AND time_ns >= ?3 AND time_ns < ?4"
                            " GROUP BY program, reason ORDER BY min(id) LIMIT ?5",
                            filter, LS_INT(MOST));
}

bool ls_next_note(struct ls_rows *rows, struct ls_note_row *note) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *note = (struct ls_note_row){(uint32_t)ls_sql_u64(row, 0), ls_sql_u64(row, 1),
                                     ls_sql_text(row, 2), ls_sql_text(row, 3)};
    return row;
}

struct ls_rows ls_read_drops(struct ls_store *store, int64_t run) {
    return (struct ls_rows){
        store,
        LS_SQL(store, "SELECT loop_id, what, count FROM drops WHERE run_id = ?", LS_INT(run))};
}

bool ls_next_drop(struct ls_rows *rows, struct ls_drop_row *drop) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        *drop = (struct ls_drop_row){sqlite3_column_int64(row, 0), ls_sql_text(row, 1),
                                     ls_sql_u64(row, 2)};
    return row;
}
