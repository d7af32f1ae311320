#include "analysis/totals.h"

#include <string.h>

#include "analysis/stalls.h"
#include "core/clock.h"
#include "query/intervals/delay.h"
#include "query/intervals/lag.h"
#include "store/service-totals.h"
#include "store/write.h"

/* Prometheus takes a series for gone after this long, so it has scraped by then. */
#define EXAMPLE_LIFE_NS (300 * LS_SECOND)

/* The slots below this are the kinds'. It is stored, so it leaves room for more of them. */
enum { FIRST_LAG_SLOT = 100 };

bool ls_kind_is_counted(unsigned kind, unsigned measures) {
    return kind != LS_KIND_SATURATED && ls_kind_is_measured(kind, measures);
}

/* Unlike ls_lag_to_histogram, nothing here is a difference, since a difference can fall: the time
 * without lag is the wait and the suspensions that lag does not have, and each bucket is rounded
 * alone. */
void ls_totals_derive_lag(struct ls_service_totals *totals) {
    static const struct ls_histogram none;
    struct ls_histogram busy = totals->sum.metrics[LS_METRIC_BUSY];
    struct ls_lag lag = {0};
    /* A maximum that is stored a pass after its bucket could move the top of the lag down. */
    busy.max_ns = 0;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        busy.buckets[i] = ls_minus(busy.buckets[i] + totals->lag_added[i], totals->lag_removed[i]);
    ls_lag_add_busy(&lag, &busy, &none);
    lag.time_ns[0] +=
        (double)ls_minus(totals->sum.wait_ns + totals->suspended_ns, totals->lag_moved_ns);

    totals->lag.count = 0;
    totals->lag_sum_ns = 0;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        uint64_t arrivals = (uint64_t)(lag.time_ns[i] / LS_LAG_ARRIVAL_NS + 0.5);
        totals->lag.buckets[i] = arrivals;
        totals->lag.count += arrivals;
        if (i > 0 && arrivals)
            totals->lag_sum_ns += (double)arrivals * ls_bucket_middle_ns(i);
    }
}

/* `judged` then points to `loop`. */
static bool judge(struct ls_store *store, int64_t id, struct ls_loop_row *loop,
                  struct ls_judged *judged) {
    if (!ls_read_stall(store, id, &judged->row))
        return false;
    struct ls_filter filter = {judged->row.run, judged->row.loop, .until_ns = UINT64_MAX};
    struct ls_rows loops = ls_read_loops(store, &filter);
    judged->loop = loop;
    return ls_next_loop(&loops, loop) && ls_judge_row(store, judged);
}

/* What the probe's histograms leave out and lag needs: time off the CPU and outside the loop, and
 * an iteration that was killed. An early one is not in lag yet: see store/withheld.h. */
static void complete_lag(struct ls_store *store, const struct ls_stall *stall,
                         const struct ls_loop_row *loop) {
    bool killed = loop->killed && stall->state == LS_STALL_CUT, busy = ls_stall_is_busy(stall);
    uint64_t busy_ns = busy ? ls_stall_own_ns(stall) : 0;
    if (!killed && !stall->early && !stall->suspended_ns && !stall->resumed)
        return;
    struct ls_interval interval = {0};
    if (killed && busy)
        ls_histogram_add(&interval.metrics[LS_METRIC_BUSY], busy_ns);
    ls_store_add_totals(store, loop->service, loop->measures, &interval);
    if (busy) {
        ls_store_add_suspension(store, loop->id, stall->suspended_ns);
        ls_store_move_to_lag(store, loop->id, stall->suspended_ns);
    }
    ls_store_correct_lag(store, loop->id, stall->early && !killed ? 0 : busy_ns,
                         ls_stall_delay_ns(stall, loop->threshold_ns));
}

/* By the request that the stall goes by in every other output. */
static void keep_example(struct ls_store *store, int64_t id, const struct ls_judged *judged) {
    struct ls_stall_brief brief;
    if (!ls_read_has_trace(store, id) || ls_stall_brief_read(store, id, &brief, NULL) < 0)
        return;
    struct ls_example_row example = {
        .slot = judged->class.kind,
        .stall = id,
        .trace = brief.stall.lead.trace,
        .lag_ns = ls_stall_delay_ns(&judged->row.stall, judged->loop->threshold_ns),
    };
    ls_scope_free(&brief.scope);
    if (!*example.trace.trace_id)
        return;
    ls_store_put_example(store, &example);
    example.slot = FIRST_LAG_SLOT + ls_bucket_of(example.lag_ns) / LS_BUCKETS_PER_OCTAVE;
    if (example.lag_ns)
        ls_store_put_example(store, &example);
}

bool ls_totals_add_stall(struct ls_store *store, int64_t stall) {
    struct ls_judged judged = {0};
    struct ls_loop_row loop;
    bool found = judge(store, stall, &loop, &judged);
    if (found)
        complete_lag(store, &judged.row.stall, &loop);
    found = found && judged.class.standing != LS_STANDING_NONE;
    if (found) {
        ls_store_count_stall(store, stall, ls_kinds[judged.class.kind].name);
        keep_example(store, stall, &judged);
    }
    ls_judged_done(&judged);
    return found;
}

/* 0 for a stall that is no fault. */
static uint64_t fault_ns(struct ls_store *store, int64_t id) {
    struct ls_judged judged = {0};
    struct ls_loop_row loop;
    uint64_t ns = 0;
    if (judge(store, id, &loop, &judged) && judged.class.standing == LS_STANDING_FAULT)
        ns = judged.works.count ? judged.row.stall.duration_ns : judged.class.length_ns;
    ls_judged_done(&judged);
    return ns;
}

/* What is going on in a service that has a loop running. */
struct present {
    uint64_t loops, open_stall_ns;
    UT_hash_handle hh;
};

static struct present *present_of(struct ls_scope *scope, struct present **all, const char *name) {
    struct present *present;
    HASH_FIND_STR(*all, name, present);
    if (!present && (present = ls_scope_alloc(scope, sizeof(*present)))) {
        const char *key = ls_scope_copy(scope, name);
        HASH_ADD_KEYPTR(hh, *all, key, strlen(key), present);
    }
    return present;
}

static struct present *read_present(struct ls_scope *scope) {
    struct present *all = NULL, *present;
    struct ls_tally_row row;
    struct ls_rows rows = ls_read_live_loops(scope->store);
    while (ls_next_tally(&rows, &row) && (present = present_of(scope, &all, row.name)))
        present->loops += row.number;
    rows = ls_read_live_stalls(scope->store);
    while (ls_next_tally(&rows, &row) && (present = present_of(scope, &all, row.name))) {
        uint64_t age_ns = fault_ns(scope->store, (int64_t)row.number);
        present->open_stall_ns = LS_MAX(present->open_stall_ns, age_ns);
    }
    return all;
}

static void count_stalls(struct ls_store *store, struct ls_service_totals *totals) {
    memset(totals->stalls, 0, sizeof(totals->stalls));
    struct ls_rows rows = ls_read_counters(store, "stalls", totals->name);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);) {
        for (unsigned kind = 0; kind < LS_KIND_COUNT; kind++) {
            if (strcmp(ls_kinds[kind].name, row.name) == 0)
                totals->stalls[kind] = row.number;
        }
    }
}

/* A counter's label is its index. */
static void read_numbered(struct ls_store *store, const char *family, const char *service,
                          uint64_t *values, size_t count) {
    memset(values, 0, count * sizeof(*values));
    struct ls_rows rows = ls_read_counters(store, family, service);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);) {
        size_t index = strtoul(row.name, NULL, 10);
        if (index < count)
            values[index] = row.number;
    }
}

static void read_corrections(struct ls_store *store, struct ls_service_totals *totals) {
    read_numbered(store, "lag_added", totals->name, totals->lag_added, LS_BUCKET_COUNT);
    read_numbered(store, "lag_removed", totals->name, totals->lag_removed, LS_BUCKET_COUNT);
    read_numbered(store, "lag_moved_ns", totals->name, &totals->lag_moved_ns, 1);
}

static void read_examples(struct ls_store *store, struct ls_service_totals *totals) {
    memset(totals->stall_examples, 0, sizeof(totals->stall_examples));
    memset(totals->lag_examples, 0, sizeof(totals->lag_examples));
    struct ls_rows rows =
        ls_read_examples(store, totals->name, ls_minus(ls_wall_ns(), EXAMPLE_LIFE_NS));
    for (struct ls_example_row row; ls_next_example(&rows, &row);) {
        struct ls_example example = {row.trace, row.lag_ns, *row.trace.trace_id ? row.end_ns : 0};
        if (row.slot < LS_KIND_COUNT)
            totals->stall_examples[row.slot] = example;
        else if (row.slot >= FIRST_LAG_SLOT && row.slot < FIRST_LAG_SLOT + LS_LAG_EXAMPLES)
            totals->lag_examples[row.slot - FIRST_LAG_SLOT] = example;
    }
}

static void visit_services(struct ls_scope *scope, const struct ls_totals_visitor *visitor,
                           struct ls_service_totals *totals) {
    struct present *all = read_present(scope), *present;
    struct ls_rows rows = ls_read_services(scope->store);
    for (struct ls_service_row service; ls_next_service(&rows, &service, &totals->sum);) {
        HASH_FIND_STR(all, service.name, present);
        totals->name = service.name;
        totals->measures = service.measures;
        totals->suspended_ns = service.suspended_ns;
        totals->loops = present ? present->loops : 0;
        totals->open_stall_ns = present ? present->open_stall_ns : 0;
        count_stalls(scope->store, totals);
        read_corrections(scope->store, totals);
        read_examples(scope->store, totals);
        ls_totals_derive_lag(totals);
        visitor->service(totals, visitor->context);
    }
    HASH_CLEAR(hh, all);
}

int ls_totals_visit(struct ls_store *store, const struct ls_totals_visitor *visitor,
                    struct ls_error *err) {
    struct ls_scope scope;
    ls_scope_begin(store, &scope);
    struct ls_service_totals *totals = ls_scope_alloc(&scope, sizeof(*totals));
    if (totals)
        visit_services(&scope, visitor, totals);
    struct ls_rows rows = ls_read_drop_counts(store);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);)
        visitor->drops(row.name, row.number, visitor->context);
    return ls_scope_close(&scope, err);
}
