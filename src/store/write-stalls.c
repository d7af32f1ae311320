/* Stalls, and the iterations around them. */
#include <string.h>

#include "store/workspace.h"

/* The phase with the most time, and its largest share. */
static struct ls_piece dominant(const struct ls_stall *stall) {
    struct ls_piece best = {.phase = LS_PHASE_POLL};
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        const uint64_t *split = stall->time_ns[phase];
        struct ls_piece here = {.phase = phase};
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            here.ns += split[queue];
            here.queue = split[queue] > split[here.queue] ? queue : here.queue;
        }
        best = here.ns > best.ns ? here : best;
    }
    return best;
}

#define PIECE(piece) LS_INT((piece).ns), LS_INT((piece).phase), LS_INT((piece).queue)
#define IF_KNOWN(value) LS_INT_IF((value) != LS_UNKNOWN, value)

bool ls_store_put_stall(struct ls_store *store, struct ls_origin origin,
                        const struct ls_stall *stall) {
    sqlite3_stmt *row = LS_SQL(store,
                               "SELECT id, state, duration_ns, loading_ns, running_ns, resumed "
                               "FROM stalls WHERE loop_id = ? AND number = ?",
                               LS_INT(origin.loop), LS_INT(stall->id));
    bool known = ls_sql_row(store, row), was_open = known && ls_sql_u64(row, 1) == LS_STALL_OPEN;
    bool is_news = was_open
                       ? stall->state != LS_STALL_OPEN || stall->duration_ns >= ls_sql_u64(row, 2)
                       : !known || (stall->resumed && !ls_sql_u64(row, 5));
    if (!is_news)
        return false;
    int64_t id = known ? sqlite3_column_int64(row, 0) : 0;
    uint64_t loading_ns = known ? ls_sql_u64(row, 3) : 0,
             running_ns = known ? ls_sql_u64(row, 4) : 0;
    sqlite3_reset(row);

    uint8_t split[LS_SPLIT_COUNT * LS_VARINT_MOST_BYTES], *end = split;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++)
        end = ls_numbers_put(end, stall->time_ns[phase], LS_QUEUE_COUNT);
    struct ls_piece most = dominant(stall);
    const struct ls_counts *counts = &stall->counts;
    const struct ls_drain *drain = &stall->drain;
    LS_RUN(store,
           "REPLACE INTO stalls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
           " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, 0, ?, ?, ?, ?, ?, ?, ?, ?,"
           " NULL, NULL)",
           LS_INT_IF(known, id), LS_INT(origin.run), LS_INT(origin.loop), LS_INT(stall->id),
           LS_INT(stall->cause), LS_INT(stall->state), LS_INT(stall->start_ns),
           LS_INT(stall->duration_ns), LS_INT(most.phase), LS_INT(most.queue),
           LS_BLOB(split, end - split), LS_INT(counts->iterations), LS_INT(counts->callbacks),
           LS_INT(counts->ticks), LS_INT(counts->microtasks), LS_INT(counts->yields),
           PIECE(stall->callback), PIECE(stall->gc), LS_INT(drain->tick_ns),
           LS_INT(drain->microtask_ns), LS_INT(drain->ticks), LS_INT(drain->microtasks),
           LS_INT(drain->phase), LS_INT(stall->sampled_ns), PIECE(stall->job),
           IF_KNOWN(stall->cpu_ns), LS_INT(stall->blocked_ns), LS_INT(stall->suspended_ns),
           IF_KNOWN(stall->timer_late_ns), IF_KNOWN(stall->system_ns), LS_INT(stall->queued_ns),
           LS_INT(stall->early != 0), LS_INT(stall->resumed != 0), LS_INT(loading_ns),
           LS_INT(running_ns), LS_INT(stall->long_jobs), LS_INT(stall->other_job_ns));
    return true;
}

int64_t ls_store_find_stall(struct ls_store *store, int64_t loop, uint64_t number) {
    return LS_RUN(store, "SELECT id FROM stalls WHERE loop_id = ? AND number = ?", LS_INT(loop),
                  LS_INT(number));
}

void ls_store_set_victims(struct ls_store *store, int64_t loop, const struct ls_victims *victims) {
    LS_RUN(store, "UPDATE stalls SET io_events = ? WHERE loop_id = ? AND number = ?",
           LS_INT(victims->io_events), LS_INT(loop), LS_INT(victims->stall_id));
}

void ls_store_set_traffic(struct ls_store *store, int64_t loop, const struct ls_traffic *traffic) {
    LS_RUN(store, "UPDATE stalls SET in_flight = ?, waited = ? WHERE loop_id = ? AND number = ?",
           IF_KNOWN(traffic->in_flight), IF_KNOWN(traffic->waited), LS_INT(loop),
           LS_INT(traffic->stall_id));
}

void ls_store_add_job(struct ls_store *store, int64_t loop, const struct ls_long_job *job) {
    const uint64_t *ns = job->time_ns;
    LS_RUN(store, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           LS_INT(loop), LS_INT(job->stall_id), LS_INT(job->number), LS_INT(job->offset_ns),
           LS_INT(job->phase), LS_INT(ns[LS_QUEUE_CALLBACK]), LS_INT(ns[LS_QUEUE_TICK]),
           LS_INT(ns[LS_QUEUE_MICROTASK]), LS_INT(ns[LS_QUEUE_GC]), LS_INT(job->pause_ns),
           LS_INT(job->drain_gc_ns), LS_INT(job->ticks), LS_INT(job->microtasks),
           LS_INT(job->sampled_ns), LS_INT(job->top_ns), LS_INT(job->top_queue),
           LS_INT(job->suspended_ns), LS_INT(job->queued_ns));
}

#define OPEN_STALLS_OF_LOOP "run_id = ?1 AND settled = 0 AND state = 0 AND loop_id = ?2"

void ls_store_end_overtaken_stalls(struct ls_store *store, struct ls_origin origin) {
    LS_RUN(store,
           "UPDATE stalls AS s INDEXED BY stalls_unsettled SET state = 1 WHERE " OPEN_STALLS_OF_LOOP
           " AND EXISTS (SELECT 1 FROM stalls later INDEXED BY stalls_by_time WHERE run_id = ?1"
           "  AND start_ns > s.start_ns AND loop_id = ?2 AND cause = s.cause)",
           LS_INT(origin.run), LS_INT(origin.loop));
}

/* Takes the stall to have gone on as it was last seen. */
static void lengthen(struct ls_stall *stall, uint64_t ns, unsigned phase, unsigned queue) {
    double scale = 1 + (double)ns / (double)LS_MAX(stall->duration_ns, 1);
    stall->duration_ns += ns;
    stall->time_ns[phase][queue] += ns;
    stall->other_job_ns += ns;
    if (stall->cpu_ns != LS_UNKNOWN)
        stall->cpu_ns = (uint64_t)LS_MIN((double)stall->cpu_ns * scale, (double)stall->duration_ns);
    stall->blocked_ns =
        (uint64_t)LS_MIN((double)stall->blocked_ns * scale, (double)stall->duration_ns);

    if (queue == LS_QUEUE_CALLBACK && stall->callback.ns && stall->callback.phase == phase)
        stall->callback.ns =
            (uint64_t)LS_MIN((double)stall->callback.ns * scale, (double)stall->duration_ns);
    else if (queue == LS_QUEUE_TICK && stall->drain.phase == phase)
        stall->drain.tick_ns += ns;
    else if (queue == LS_QUEUE_MICROTASK && stall->drain.phase == phase)
        stall->drain.microtask_ns += ns;
}

void ls_store_cut_stalls(struct ls_store *store, struct ls_origin origin, uint64_t end_ns,
                         unsigned phase, unsigned queue) {
    sqlite3_stmt *row =
        LS_SQL(store,
               "SELECT * FROM stalls INDEXED BY stalls_unsettled WHERE " OPEN_STALLS_OF_LOOP
               " AND cause = 0 ORDER BY start_ns DESC LIMIT 1",
               LS_INT(origin.run), LS_INT(origin.loop));
    if (phase < LS_PHASE_COUNT && ls_sql_row(store, row)) {
        struct ls_stall stall;
        ls_row_stall(store, row, &stall);
        stall.id = ls_sql_u64(row, LS_STALL_ROW_NUMBER);
        sqlite3_reset(row);
        lengthen(&stall, ls_minus(end_ns, stall.start_ns + stall.duration_ns), phase, queue);
        ls_store_put_stall(store, origin, &stall);
    }
    LS_RUN(store,
           "UPDATE stalls INDEXED BY stalls_unsettled SET state = 2 WHERE " OPEN_STALLS_OF_LOOP,
           LS_INT(origin.run), LS_INT(origin.loop));
}

size_t ls_store_list_unsettled(struct ls_store *store, int64_t run, int64_t *stalls, size_t most) {
    sqlite3_stmt *rows = LS_SQL(store,
                                "SELECT id FROM stalls INDEXED BY stalls_unsettled"
                                " WHERE run_id = ? AND settled = 0 AND state <> 0",
                                LS_INT(run));
    size_t count = 0;
    while (count < most && ls_sql_row(store, rows))
        stalls[count++] = sqlite3_column_int64(rows, 0);
    sqlite3_reset(rows);
    return count;
}

void ls_store_settle_stall(struct ls_store *store, int64_t stall) {
    LS_RUN(store, "UPDATE stalls SET settled = 1 WHERE id = ?", LS_INT(stall));
}

/* A real iteration has a few dozen spans at most; a longer one takes several rows. */
enum { ITERATION_MOST_BYTES = 4096 };

struct iteration {
    uint64_t start_ns, end_ns, number;
    uint64_t phase_ns[LS_PHASE_COUNT];
    size_t size;
    uint8_t spans[ITERATION_MOST_BYTES + LS_SPAN_MOST_BYTES];
};

/* Loads the loop's last row if it has this number. */
static void resume(struct ls_store *store, int64_t loop, uint64_t number, struct iteration *it) {
    sqlite3_stmt *row =
        LS_SQL(store, "SELECT * FROM iterations WHERE loop_id = ? ORDER BY start_ns DESC LIMIT 1",
               LS_INT(loop));
    if (ls_sql_row(store, row) && ls_sql_u64(row, 3) == number) {
        struct ls_blob spans = ls_sql_blob(row, 4 + LS_PHASE_COUNT);
        size_t size = (size_t)(spans.end - spans.at);
        if (size > 0 && size < ITERATION_MOST_BYTES) {
            it->start_ns = ls_sql_u64(row, 1);
            it->end_ns = ls_sql_u64(row, 2);
            it->number = number;
            for (int phase = 0; phase < LS_PHASE_COUNT; phase++)
                it->phase_ns[phase] = ls_sql_u64(row, 4 + phase);
            memcpy(it->spans, spans.at, it->size = size);
        }
    }
    sqlite3_reset(row);
}

static void flush(struct ls_store *store, int64_t loop, struct iteration *it) {
    if (!it->size)
        return;
    struct ls_bound row[5 + LS_PHASE_COUNT] = {LS_INT(loop), LS_INT(it->start_ns),
                                               LS_INT(it->end_ns), LS_INT(it->number)};
    for (int phase = 0; phase < LS_PHASE_COUNT; phase++)
        row[4 + phase] = LS_INT(it->phase_ns[phase]);
    row[4 + LS_PHASE_COUNT] = LS_BLOB(it->spans, it->size);
    ls_sql_run(store, ls_sql(store, "REPLACE INTO iterations VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                             row, LS_COUNTOF(row)));
    memset(it, 0, offsetof(struct iteration, spans));
}

void ls_store_add_spans(struct ls_store *store, int64_t loop, const struct ls_span *spans,
                        size_t count) {
    struct iteration it;
    memset(&it, 0, offsetof(struct iteration, spans));
    if (count)
        resume(store, loop, spans->iteration, &it);
    for (const struct ls_span *span = spans; span < spans + count; span++) {
        if (span->iteration != it.number || it.size >= ITERATION_MOST_BYTES)
            flush(store, loop, &it);
        if (!it.size) {
            it.start_ns = it.end_ns = span->start_ns;
            it.number = span->iteration;
        }
        it.size = (size_t)(ls_spans_put(it.spans + it.size, &it.end_ns, span) - it.spans);
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            it.phase_ns[span->phase] += span->time_ns[queue];
    }
    flush(store, loop, &it);
}
