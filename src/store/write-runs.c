/* Runs, loops, notes and cursors. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "core/utf8.h"
#include "store/workspace.h"

struct host {
    char name[HOST_NAME_MAX + 1];
};

static struct host this_host(void) {
    struct host raw = {""}, host;
    gethostname(raw.name, sizeof(raw.name) - 1);
    ls_utf8_repair(host.name, sizeof(host.name), raw.name, strlen(raw.name));
    return host;
}

int64_t ls_store_open_run(struct ls_store *store, const char *kind, const char *command,
                          const char *spool, uint64_t now_ns) {
    struct host host = this_host();
    int64_t run = 0;
    if (strcmp(kind, LS_RUN_KIND_DAEMON) == 0)
        run = LS_RUN(store,
                     "UPDATE runs SET host = ?, spool = ?, seen_ns = ?, end_ns = NULL"
                     " WHERE kind = ? RETURNING id",
                     LS_TEXT(host.name), LS_TEXT(spool), LS_INT(now_ns), LS_TEXT(kind));
    if (run)
        return run;
    return LS_RUN(store,
                  "INSERT INTO runs (kind, command, host, spool, start_ns, seen_ns)"
                  " VALUES (?1, ?2, ?3, ?4, ?5, ?5) RETURNING id",
                  LS_TEXT(kind), LS_TEXT(command), LS_TEXT(host.name), LS_TEXT(spool),
                  LS_INT(now_ns));
}

void ls_store_touch_run(struct ls_store *store, int64_t run, uint64_t now_ns) {
    /* The clock may have been set back. */
    LS_RUN(store, "UPDATE runs SET seen_ns = ?1, start_ns = min(start_ns, ?1) WHERE id = ?2",
           LS_INT(now_ns), LS_INT(run));
}

void ls_store_set_exit(struct ls_store *store, int64_t run, int status, int signal,
                       bool timed_out) {
    LS_RUN(store, "UPDATE runs SET exit_status = ?, exit_signal = ?, timed_out = ? WHERE id = ?",
           LS_INT_IF(!signal, status), LS_INT_IF(signal, signal), LS_INT(timed_out), LS_INT(run));
}

void ls_store_close_run(struct ls_store *store, int64_t run, uint64_t now_ns) {
    LS_RUN(store,
           "UPDATE runs SET (seen_ns, end_ns) = (SELECT ns, ns FROM (SELECT max(?1, "
           "coalesce(max(end_ns), 0)) AS ns FROM loops WHERE run_id = ?2)) WHERE id = ?2",
           LS_INT(now_ns), LS_INT(run));
}

static bool never(void *context LS_UNUSED, const char *segment LS_UNUSED) {
    return false;
}

void ls_store_close_abandoned(struct ls_store *store, bool (*is_collected)(const char *spool)) {
    struct host host = this_host();
    sqlite3_stmt *runs = LS_SQL(store,
                                "SELECT id, spool, seen_ns FROM runs"
                                " WHERE end_ns IS NULL AND host = ? AND kind <> ?",
                                LS_TEXT(host.name), LS_TEXT(LS_RUN_KIND_DAEMON));
    while (ls_sql_row(store, runs)) {
        if (is_collected(ls_sql_text(runs, 1)))
            continue;
        int64_t run = sqlite3_column_int64(runs, 0);
        uint64_t seen_ns = ls_sql_u64(runs, 2);
        ls_store_close_lost_loops(store, run, never, NULL);
        ls_store_close_run(store, run, seen_ns);
    }
}

bool ls_store_run_is_empty(struct ls_store *store, int64_t run) {
    return LS_RUN(store,
                  "SELECT NOT EXISTS (SELECT 1 FROM loops WHERE run_id = ?1)"
                  " AND NOT EXISTS (SELECT 1 FROM notes WHERE run_id = ?1)",
                  LS_INT(run));
}

int64_t ls_store_add_loop(struct ls_store *store, int64_t run, const struct ls_identity *identity,
                          uint32_t uid) {
    return LS_RUN(store,
                  "INSERT INTO loops (run_id, service, source, thread, pid, parent_pid, tid, uid,"
                  " runtime, program, script, threshold_ns, sample_hz, traced, start_ns, measures,"
                  " note) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, '') RETURNING id",
                  LS_INT(run), LS_TEXT(identity->service), LS_INT(identity->source),
                  LS_INT(identity->thread), LS_INT(identity->pid), LS_INT(identity->parent_pid),
                  LS_INT(identity->tid), LS_INT(uid), LS_TEXT(identity->runtime),
                  LS_TEXT(identity->program), LS_TEXT(identity->script),
                  LS_INT(identity->threshold_ns), LS_INT(identity->sample_hz),
                  LS_INT(identity->traced), LS_INT(identity->start_wall_ns));
}

void ls_store_set_measures(struct ls_store *store, int64_t loop, uint32_t measures,
                           const char *note) {
    LS_RUN(store, "UPDATE loops SET measures = ?, note = ? WHERE id = ?", LS_INT(measures),
           LS_TEXT(note), LS_INT(loop));
}

void ls_store_end_loop(struct ls_store *store, int64_t loop, uint64_t end_ns, bool killed) {
    LS_RUN(store,
           "UPDATE loops SET end_ns = ?1, start_ns = min(start_ns, ?1), killed = ?2"
           " WHERE id = ?3 AND end_ns IS NULL",
           LS_INT(end_ns), LS_INT(killed), LS_INT(loop));
    LS_RUN(store, "DELETE FROM withheld WHERE loop_id = ?", LS_INT(loop));
}

void ls_store_set_exit_signal(struct ls_store *store, int64_t loop, int signal, bool timed_out) {
    LS_RUN(store, "UPDATE loops SET exit_signal = ?, timed_out = ? WHERE id = ?", LS_INT(signal),
           LS_INT(timed_out), LS_INT(loop));
}

void ls_store_add_note(struct ls_store *store, int64_t run, const struct ls_note *note) {
    LS_RUN(store,
           "INSERT OR IGNORE INTO notes (run_id, name, time_ns, pid, program, reason)"
           " VALUES (?, ?, ?, ?, ?, ?)",
           LS_INT(run), LS_TEXT(note->name), LS_INT(note->time_ns), LS_INT(note->pid),
           LS_TEXT(note->program), LS_TEXT(note->reason));
}

bool ls_store_has_note(struct ls_store *store, int64_t run, const char *name) {
    return LS_RUN(store, "SELECT 1 FROM notes WHERE run_id = ? AND name = ?", LS_INT(run),
                  LS_TEXT(name));
}

bool ls_store_find_cursor(struct ls_store *store, int64_t run, const char *segment,
                          struct ls_stored_cursor *cursor) {
    sqlite3_stmt *row = LS_SQL(
        store,
        "SELECT loop_id, position, l.id IS NULL OR end_ns IS NOT NULL,"
        " segment <> ?2 AND l.id IS NOT NULL FROM cursors c LEFT JOIN loops l ON l.id = loop_id"
        " WHERE c.run_id = ?1 AND segment IN (?2, " LS_LOST_MARK " || ?2)",
        LS_INT(run), LS_TEXT(segment));
    if (!ls_sql_row(store, row))
        return false;
    cursor->loop = sqlite3_column_int64(row, 0);
    cursor->position = ls_sql_blob(row, 1);
    cursor->was_lost = sqlite3_column_int(row, 3);
    cursor->ended = sqlite3_column_int(row, 2) && !cursor->was_lost;
    return true;
}

void ls_store_put_cursor(struct ls_store *store, struct ls_origin origin, const char *segment,
                         struct ls_blob position) {
    LS_RUN(store,
           "INSERT INTO cursors VALUES (?1, ?2, ?3, ?4)"
           " ON CONFLICT (loop_id) DO UPDATE SET position = ?4",
           LS_INT(origin.loop), LS_INT(origin.run), LS_TEXT(segment),
           LS_BLOB(position.at, position.end - position.at));
}

void ls_store_delete_cursor(struct ls_store *store, int64_t loop) {
    LS_RUN(store, "DELETE FROM cursors WHERE loop_id = ?", LS_INT(loop));
}

static uint64_t last_seen_ns(struct ls_store *store, struct ls_origin origin) {
    return (uint64_t)LS_RUN(
        store,
        "SELECT max(ns) FROM (SELECT start_ns AS ns FROM loops WHERE id = ?2"
        " UNION ALL SELECT max(end_ns) FROM intervals WHERE loop_id = ?2 AND tier > 0"
        " UNION ALL SELECT max(end_ns) FROM unrolled u CROSS JOIN intervals i"
        "  ON i.id = interval_id WHERE u.run_id = ?1 AND u.tier = 0 AND u.loop_id = ?2)",
        LS_INT(origin.run), LS_INT(origin.loop));
}

void ls_store_close_lost_loops(struct ls_store *store, int64_t run,
                               bool (*exists)(void *context, const char *segment), void *context) {
    sqlite3_stmt *rows = LS_SQL(store,
                                "SELECT loop_id, segment FROM cursors WHERE run_id = ? AND "
                                "substr(segment, 1, 1) <> " LS_LOST_MARK,
                                LS_INT(run));
    while (ls_sql_row(store, rows)) {
        if (exists(context, ls_sql_text(rows, 1)))
            continue;
        struct ls_origin origin = {run, sqlite3_column_int64(rows, 0)};
        ls_store_cut_stalls(store, origin, 0, LS_PHASE_WAIT, LS_QUEUE_CALLBACK);
        if (LS_RUN(store, "SELECT end_ns IS NULL FROM loops WHERE id = ?", LS_INT(origin.loop)))
            LS_RUN(store,
                   "UPDATE OR REPLACE cursors SET segment = " LS_LOST_MARK
                   " || segment WHERE loop_id = ?",
                   LS_INT(origin.loop));
        else
            ls_store_delete_cursor(store, origin.loop);
        ls_store_end_loop(store, origin.loop, last_seen_ns(store, origin), true);
    }
}

void ls_store_revive_loop(struct ls_store *store, int64_t loop, const char *segment) {
    LS_RUN(store, "UPDATE stalls SET state = 0 WHERE loop_id = ? AND state = 2", LS_INT(loop));
    LS_RUN(store, "UPDATE loops SET end_ns = NULL, killed = 0 WHERE id = ?", LS_INT(loop));
    LS_RUN(store, "UPDATE cursors SET segment = ? WHERE loop_id = ?", LS_TEXT(segment),
           LS_INT(loop));
}
