#include "store/rows.h"

/* Takes a row's columns in order. */
struct columns {
    struct ls_store *store;
    sqlite3_stmt *row;
    int next;
};

static uint64_t take(struct columns *columns) {
    return ls_sql_u64(columns->row, columns->next++);
}

static uint64_t take_or_unknown(struct columns *columns) {
    bool known = sqlite3_column_type(columns->row, columns->next) != SQLITE_NULL;
    uint64_t value = take(columns);
    return known ? value : LS_UNKNOWN;
}

static uint32_t take_below(struct columns *columns, uint32_t limit) {
    uint64_t value = take(columns);
    if (value < limit)
        return (uint32_t)value;
    ls_sql_fail(columns->store, SQLITE_CORRUPT);
    return 0;
}

static void add_counts(struct columns *columns, struct ls_counts *counts) {
    counts->iterations += take(columns);
    counts->callbacks += take(columns);
    counts->ticks += take(columns);
    counts->microtasks += take(columns);
    counts->yields += take(columns);
}

/* Fetching columns is most of what a row costs, so those that say nothing are passed over. */
static bool skip_unless(struct columns *columns, bool needed, int count) {
    columns->next += needed ? 0 : count;
    return needed;
}

static void take_drain(struct columns *columns, struct ls_drain *drain) {
    drain->tick_ns = take(columns);
    drain->microtask_ns = take(columns);
    if (!skip_unless(columns, drain->tick_ns || drain->microtask_ns, 3))
        return;
    drain->ticks = take(columns);
    drain->microtasks = take(columns);
    drain->phase = take_below(columns, LS_PHASE_COUNT);
}

static void take_piece(struct columns *columns, struct ls_piece *piece) {
    piece->ns = take(columns);
    if (!skip_unless(columns, piece->ns, 2))
        return;
    piece->phase = take_below(columns, LS_PHASE_COUNT);
    piece->queue = take_below(columns, LS_QUEUE_COUNT);
}

void ls_row_add_interval(struct ls_store *store, sqlite3_stmt *row, unsigned metrics,
                         struct ls_interval *into) {
    struct columns columns = {store, row, LS_INTERVAL_START};
    uint64_t start_ns = take(&columns), end_ns = take(&columns);
    into->start_ns = into->end_ns ? LS_MIN(into->start_ns, start_ns) : start_ns;
    into->end_ns = LS_MAX(into->end_ns, end_ns);
    columns.next = LS_INTERVAL_WAIT;
    into->wait_ns += take(&columns);
    into->suspended_ns += ls_sql_u64(row, sqlite3_column_count(row) - 1);
    add_counts(&columns, &into->counts);
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            into->time_ns[phase][queue] += take(&columns);
    }

    for (int i = 0; i < LS_METRIC_RECORDED; i++) {
        int first = LS_INTERVAL_METRICS + i * LS_CELL_COLUMNS;
        if (!(metrics >> i & 1) || !ls_sql_u64(row, first + LS_CELL_COUNT))
            continue;
        struct ls_histogram *metric = &into->metrics[i];
        uint64_t max_ns = ls_sql_u64(row, first + LS_CELL_MAX);
        metric->sum_ns += ls_sql_u64(row, first + LS_CELL_SUM);
        metric->max_ns = LS_MAX(metric->max_ns, max_ns);
        if (!ls_buckets_add(ls_sql_blob(row, first + LS_CELL_BUCKETS), metric))
            ls_sql_fail(store, SQLITE_CORRUPT);
    }
}

void ls_row_stall(struct ls_store *store, sqlite3_stmt *row, struct ls_stall *stall) {
    *stall = (struct ls_stall){.id = ls_sql_u64(row, LS_STALL_ROW_ID)};
    struct columns columns = {store, row, LS_STALL_ROW_CAUSE};
    stall->cause = take_below(&columns, LS_STALL_OVERSLEPT + 1);
    stall->state = take_below(&columns, LS_STALL_CUT + 1);
    stall->start_ns = take(&columns);
    stall->duration_ns = take(&columns);

    columns.next = LS_STALL_ROW_SPLIT;
    struct ls_blob split = ls_sql_blob(row, columns.next++);
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        if (!ls_numbers_get(&split, stall->time_ns[phase], LS_QUEUE_COUNT))
            ls_sql_fail(store, SQLITE_CORRUPT);
    }
    add_counts(&columns, &stall->counts);
    take_piece(&columns, &stall->callback);
    take_piece(&columns, &stall->gc);
    take_drain(&columns, &stall->drain);
    stall->sampled_ns = take(&columns);
    take_piece(&columns, &stall->job);
    stall->cpu_ns = take_or_unknown(&columns);
    stall->blocked_ns = take(&columns);
    stall->suspended_ns = take(&columns);
    stall->timer_late_ns = take_or_unknown(&columns);

    stall->system_ns = LS_UNKNOWN;
    if (sqlite3_column_count(row) <= LS_STALL_ROW_SYSTEM)
        return;
    columns.next = LS_STALL_ROW_SYSTEM;
    stall->system_ns = take_or_unknown(&columns);
    if (skip_unless(&columns, stall->suspended_ns, 1))
        stall->queued_ns = take(&columns);
    stall->early = take_below(&columns, 2);
    stall->resumed = take_below(&columns, 2);
    if (skip_unless(&columns, stall->early || stall->resumed, 2)) {
        stall->loading_ns = take(&columns);
        stall->running_ns = take(&columns);
    }
    stall->long_jobs = take(&columns);
    stall->other_job_ns = stall->long_jobs ? take(&columns) : 0;
}

void ls_row_job(struct ls_store *store, sqlite3_stmt *row, struct ls_long_job *job) {
    struct columns columns = {store, row, 1};
    job->stall_id = take(&columns);
    job->number = take(&columns);
    job->offset_ns = take(&columns);
    job->phase = take_below(&columns, LS_PHASE_COUNT);
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        job->time_ns[queue] = take(&columns);
    job->pause_ns = take(&columns);
    job->drain_gc_ns = take(&columns);
    job->ticks = take(&columns);
    job->microtasks = take(&columns);
    job->sampled_ns = take(&columns);
    job->top_ns = take(&columns);
    job->top_queue = take_below(&columns, LS_QUEUE_COUNT);
    job->suspended_ns = take(&columns);
    job->queued_ns = take(&columns);
}

size_t ls_row_frame_ids(const char *json, int64_t ids[LS_STACK_MOST_FRAMES]) {
    size_t count = 0;
    while (count < LS_STACK_MOST_FRAMES && (*json == '[' || *json == ',')) {
        const char *start = ++json;
        uint64_t id = 0;
        for (; *json >= '0' && *json <= '9'; json++)
            id = id * 10 + (uint64_t)(*json - '0');
        ids[count] = (int64_t)id;
        count += json > start;
    }
    return count;
}
