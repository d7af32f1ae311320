/* Stalls, samples and stacks. */
#include "store/read-filter.h"

/* The stalls that differ, by a thousandth or more, from what `busy` has of them. A query must have
 * these very words to use their index, and without "= 1" SQLite takes them apart. */
#define LS_UNEVEN_STALLS "(suspended_ns * 1000 > duration_ns OR resumed OR loading_ns) = 1"

#define COLUMNS_WHERE(columns, index, condition)                                                   \
    "SELECT " columns " FROM stalls " index " WHERE " condition " AND (?2 = 0 OR loop_id = ?2)"    \
    " AND start_ns < ?4 AND (start_ns + duration_ns > ?3 OR state = 0) AND duration_ns >= ?5"
#define STALLS_WHERE(index, condition) COLUMNS_WHERE("*", index, condition)
#define IN_REACH                                                                                   \
    "run_id = ?1 AND start_ns >= ?3 - 2000000000 - (SELECT max(duration_ns) FROM stalls WHERE "    \
    "run_id = ?1)"
#define BY_TIME_AND(index, condition) STALLS_WHERE("INDEXED BY " index, IN_REACH condition)
#define BY_TIME BY_TIME_AND("stalls_by_time", "")
#define BY_DURATION STALLS_WHERE("INDEXED BY stalls_by_duration", "run_id = ?1")
/* For rows that must be sorted, of which only the first few may be wanted. */
#define IDS_BY_TIME COLUMNS_WHERE("id", "INDEXED BY stalls_by_time", IN_REACH)

static const char *stall_sql(struct ls_store *store, const struct ls_filter *filter,
                             enum ls_stall_set set, uint64_t least_ns) {
    /* The index of durations has them in order, but a window may be a small part of it. */
    bool whole = filter->since_ns == 0 || least_ns >= LS_SECOND;
    switch (set) {
    case LS_STALLS_OLDEST_FIRST:
        return BY_TIME " ORDER BY start_ns";
    case LS_STALLS_NEWEST_FIRST:
        return BY_TIME " ORDER BY start_ns DESC";
    case LS_STALLS_LONGEST_FIRST:
        return whole ? BY_DURATION " ORDER BY duration_ns DESC"
                     : IDS_BY_TIME " ORDER BY duration_ns DESC, id DESC";
    case LS_STALLS_UNEVEN:
        return ls_sql_has_format(store, 2) ? BY_TIME_AND("stalls_uneven", " AND " LS_UNEVEN_STALLS)
                                           : BY_TIME_AND("stalls_by_time", " AND suspended_ns");
    case LS_STALLS_LOADING:
        return ls_sql_has_format(store, 2)
                   ? BY_TIME_AND("stalls_uneven", " AND loading_ns AND " LS_UNEVEN_STALLS)
                   : STALLS_WHERE("", "0 AND run_id = ?1");
    case LS_STALLS_OPEN:
        return STALLS_WHERE("INDEXED BY stalls_unsettled",
                            "run_id = ?1 AND settled = 0 AND state = 0");
    default:
        return STALLS_WHERE("", "loop_id = ?2 AND state = 2");
    }
}

struct ls_rows ls_read_stalls(struct ls_store *store, const struct ls_filter *filter,
                              enum ls_stall_set set, uint64_t least_ns) {
    return ls_read_filtered(store, stall_sql(store, filter, set, least_ns), filter,
                            LS_INT(least_ns));
}

static uint64_t count_at(sqlite3_stmt *row, int column) {
    bool known =
        column < sqlite3_column_count(row) && sqlite3_column_type(row, column) != SQLITE_NULL;
    return known ? ls_sql_u64(row, column) : LS_UNKNOWN;
}

static bool take_stall(struct ls_store *store, sqlite3_stmt *row, struct ls_stall_row *stall) {
    ls_row_stall(store, row, &stall->stall);
    stall->run = sqlite3_column_int64(row, LS_STALL_ROW_RUN);
    stall->number = ls_sql_u64(row, LS_STALL_ROW_NUMBER);
    stall->loop = sqlite3_column_int64(row, LS_STALL_ROW_LOOP);
    stall->io_events = count_at(row, LS_STALL_ROW_IO_EVENTS);
    stall->in_flight = count_at(row, LS_STALL_ROW_IN_FLIGHT);
    stall->waited = count_at(row, LS_STALL_ROW_WAITED);
    return true;
}

bool ls_next_stall(struct ls_rows *rows, struct ls_stall_row *stall) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row && sqlite3_column_count(row) == 1)
        return ls_read_stall(rows->store, sqlite3_column_int64(row, 0), stall);
    return row && take_stall(rows->store, row, stall);
}

bool ls_read_stall(struct ls_store *store, int64_t id, struct ls_stall_row *stall) {
    sqlite3_stmt *row = LS_SQL(store, "SELECT * FROM stalls WHERE id = ?", LS_INT(id));
    return ls_sql_row(store, row) && take_stall(store, row, stall);
}

struct ls_rows ls_read_jobs(struct ls_store *store, const struct ls_stall_row *stall) {
    return (struct ls_rows){
        store,
        LS_SQL(store, "SELECT * FROM jobs WHERE loop_id = ? AND stall_number = ? ORDER BY number",
               LS_INT(stall->loop), LS_INT(stall->number))};
}

bool ls_next_job(struct ls_rows *rows, struct ls_long_job *job) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (row)
        ls_row_job(rows->store, row, job);
    return row;
}

uint64_t ls_read_sign_ns(struct ls_store *store, int64_t stall, uint64_t job,
                         enum ls_sample_sign sign) {
    return (uint64_t)LS_RUN(
        store,
        "SELECT sum(weight_ns) FROM stall_samples WHERE stall_id = ? AND job = ? AND sign = ?",
        LS_INT(stall), LS_INT(job), LS_INT(sign));
}

#define SAMPLE_COLUMNS "SELECT stack_id, phase, queue, state, syscall, count, weight_ns"

/* What follows those, in a stall's samples and in those of busy time. */
enum { STALL_JOB = 7, STALL_REQUEST, STALL_ROUTE, STALL_TARGET };
enum { BUSY_LOOP = 7, BUSY_ROUTE, BUSY_STALLED, BUSY_COLUMNS };

struct ls_rows ls_read_stall_samples(struct ls_store *store, int64_t stall) {
    const char *sql = ls_sql_has_format(store, 2) ? SAMPLE_COLUMNS
                          ", job, request, iif(request, (SELECT route FROM requests r"
                          " WHERE r.stall_id = ?1 AND number = request), ''), target"
                          " FROM stall_samples WHERE stall_id = ?1"
                                                  : SAMPLE_COLUMNS
                          ", 0, 0, '', '' FROM stall_samples WHERE stall_id = ?";
    return (struct ls_rows){store, LS_SQL(store, sql, LS_INT(stall))};
}

struct ls_rows ls_read_profile_samples(struct ls_store *store, const struct ls_filter *filter) {
#define PROFILE_WITH(added)                                                                        \
    SAMPLE_COLUMNS ", loop_id, " added " FROM profile_samples WHERE run_id = ?1"                   \
                   " AND time_ns > ?3 - ?5 AND time_ns < ?4 AND (?2 = 0 OR loop_id = ?2)"
    const char *sql =
        ls_sql_has_format(store, 2) ? PROFILE_WITH("route, stalled") : PROFILE_WITH("'', 0");
    return ls_read_filtered(store, sql, filter, LS_INT(LS_SECOND));
}

bool ls_next_sample(struct ls_rows *rows, struct ls_sample_row *sample) {
    sqlite3_stmt *row = ls_read_next(rows);
    if (!row)
        return false;
    *sample = (struct ls_sample_row){
        .stack = sqlite3_column_int64(row, 0),
        .phase = (unsigned)ls_sql_u64(row, 1),
        .queue = (unsigned)ls_sql_u64(row, 2),
        .state = (unsigned)ls_sql_u64(row, 3),
        .count = ls_sql_u64(row, 5),
        .weight_ns = ls_sql_u64(row, 6),
    };
    bool blocked = sample->state == LS_STATE_BLOCKED;
    sample->syscall = blocked ? ls_sql_text(row, 4) : "";
    if (sqlite3_column_count(row) == BUSY_COLUMNS) {
        sample->loop = sqlite3_column_int64(row, BUSY_LOOP);
        sample->route = ls_sql_text(row, BUSY_ROUTE);
        sample->stalled = ls_sql_u64(row, BUSY_STALLED);
        sample->target = "";
    } else {
        sample->job = ls_sql_u64(row, STALL_JOB);
        sample->request = ls_sql_u64(row, STALL_REQUEST);
        sample->route = sample->request ? ls_sql_text(row, STALL_ROUTE) : "";
        sample->target = blocked ? ls_sql_text(row, STALL_TARGET) : "";
    }
    if (sample->phase > LS_PHASE_WAIT || sample->queue >= LS_QUEUE_COUNT)
        ls_sql_fail(rows->store, SQLITE_CORRUPT);
    return !ls_store_failed(rows->store);
}

struct ls_trace_context ls_read_trace_context(struct ls_store *store, int64_t stall,
                                              uint64_t request) {
    sqlite3_stmt *row = LS_SQL(store,
                               "SELECT '00-' || trace_id || '-' || span_id || '-00' FROM requests"
                               " WHERE stall_id = ? AND number = ?",
                               LS_INT(stall), LS_INT(request));
    return ls_trace_context_parse(ls_sql_row(store, row) ? ls_sql_text(row, 0) : "");
}

size_t ls_read_stack(struct ls_store *store, int64_t id, int64_t frames[LS_STACK_MOST_FRAMES]) {
    sqlite3_stmt *row = LS_SQL(store, "SELECT frames FROM stacks WHERE id = ?", LS_INT(id));
    return ls_sql_row(store, row) ? ls_row_frame_ids(ls_sql_text(row, 0), frames) : 0;
}

bool ls_read_frame(struct ls_store *store, int64_t id, struct ls_frame *frame) {
#define FRAME_WITH(added)                                                                          \
    "SELECT kind, function, file, module, line, col, approximate, " added                          \
    " FROM frames WHERE id = ?"
    const char *sql =
        ls_sql_has_format(store, 2) ? FRAME_WITH("ignored, fingerprint") : FRAME_WITH("0, 0");
    sqlite3_stmt *row = LS_SQL(store, sql, LS_INT(id));
    if (!ls_sql_row(store, row) || ls_sql_u64(row, 0) >= LS_FRAME_KIND_COUNT)
        return false;
    *frame = (struct ls_frame){
        .kind = (enum ls_frame_kind)ls_sql_u64(row, 0),
        .function = ls_sql_text(row, 1),
        .file = ls_sql_text(row, 2),
        .module = ls_sql_text(row, 3),
        .line = (uint32_t)ls_sql_u64(row, 4),
        .column = (uint32_t)ls_sql_u64(row, 5),
        .approximate = ls_sql_u64(row, 6),
        .ignored = ls_sql_u64(row, 7),
        .fingerprint = (uint32_t)ls_sql_u64(row, 8),
    };
    return true;
}
