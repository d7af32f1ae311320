#include "analysis/totals.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/causes/classify.h"
#include "query/intervals/lag.h"
#include "store/service-totals.h"
#include "store/write.h"

bool ls_kind_is_counted(unsigned kind, unsigned measures) {
    static const unsigned needs[LS_KIND_COUNT] = {
        [LS_KIND_TICK_STARVATION] = LS_MEASURES_TICKS,
        [LS_KIND_MICROTASK_STARVATION] = LS_MEASURES_MICROTASKS,
        [LS_KIND_GC] = LS_MEASURES_GC,
        [LS_KIND_THREADPOOL] = LS_MEASURES_THREADPOOL,
    };
    return kind != LS_KIND_SATURATED && (measures & needs[kind]) == needs[kind];
}

/* Unlike ls_lag_to_histogram, nothing here is a difference, since a difference can fall: the time
 * without lag is the wait and the suspensions, and each bucket is rounded alone. */
void ls_totals_derive_lag(struct ls_service_totals *totals) {
    static const struct ls_histogram none;
    struct ls_histogram busy = totals->sum.metrics[LS_METRIC_BUSY];
    struct ls_lag lag = {0};
    /* A maximum that is stored a pass after its bucket could move the top of the lag down. */
    busy.max_ns = 0;
    ls_lag_add_busy(&lag, &busy, &none);
    lag.time_ns[0] += (double)(totals->sum.wait_ns + totals->suspended_ns);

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

/* Numbers by service are kept in JSON objects, which copy their keys. */
static uint64_t number_of(const json_t *numbers, const char *service) {
    return (uint64_t)json_integer_value(json_object_get(numbers, service));
}

static void set_number(json_t *numbers, const char *service, uint64_t number) {
    json_object_set_new_nocheck(numbers, service, json_integer((json_int_t)number));
}

static json_t *count_loops(struct ls_store *store) {
    json_t *loops = json_object();
    struct ls_rows rows = ls_read_live_loops(store);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);)
        set_number(loops, row.name, number_of(loops, row.name) + row.number);
    return loops;
}

static bool read_stall(struct ls_store *store, int64_t id, struct ls_stall_row *row,
                       struct ls_loop_row *loop) {
    if (!ls_read_stall(store, id, row))
        return false;
    struct ls_filter filter = {row->run, row->loop, .until_ns = UINT64_MAX};
    struct ls_rows loops = ls_read_loops(store, &filter);
    return ls_next_loop(&loops, loop);
}

void ls_totals_settle(struct ls_store *store, int64_t stall) {
    struct ls_stall_row row;
    struct ls_loop_row loop;
    if (!read_stall(store, stall, &row, &loop) || !ls_stall_is_busy(&row.stall))
        return;
    bool killed = loop.killed && row.stall.state == LS_STALL_CUT;
    if (!killed && !row.stall.suspended_ns)
        return;
    struct ls_interval interval = {0};
    if (killed)
        ls_histogram_add(&interval.metrics[LS_METRIC_BUSY],
                         ls_minus(row.stall.duration_ns, row.stall.suspended_ns));
    ls_store_add_totals(store, loop.service, loop.measures, &interval);
    ls_store_add_suspension(store, loop.id, row.stall.suspended_ns);
}

/* 0 for a stall that is no fault. */
static uint64_t fault_ns(struct ls_store *store, int64_t id) {
    struct ls_stall_row row;
    struct ls_loop_row loop;
    if (!read_stall(store, id, &row, &loop))
        return 0;
    struct ls_circumstances given = {loop.threshold_ns, loop.measures,
                                     .worker = loop.thread == LS_THREAD_WORKER};
    struct ls_class class = ls_classify(&row.stall, &given);
    return class.standing == LS_STANDING_FAULT ? class.length_ns : 0;
}

static json_t *find_oldest_stalls(struct ls_store *store) {
    json_t *ages = json_object();
    struct ls_rows rows = ls_read_live_stalls(store);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);) {
        uint64_t age_ns = fault_ns(store, (int64_t)row.number);
        if (age_ns > number_of(ages, row.name))
            set_number(ages, row.name, age_ns);
    }
    return ages;
}

static void count_stalls(struct ls_store *store, struct ls_service_totals *totals) {
    memset(totals->stalls, 0, sizeof(totals->stalls));
    struct ls_rows rows = ls_read_stall_counts(store, totals->name);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);) {
        for (unsigned kind = 0; kind < LS_KIND_COUNT; kind++) {
            if (strcmp(ls_kinds[kind].name, row.name) == 0)
                totals->stalls[kind] = row.number;
        }
    }
}

static void visit_services(struct ls_store *store, const struct ls_totals_visitor *visitor,
                           struct ls_service_totals *totals) {
    json_t *loops = count_loops(store), *ages = find_oldest_stalls(store);
    struct ls_rows rows = ls_read_services(store);
    for (struct ls_service_row service; ls_next_service(&rows, &service, &totals->sum);) {
        totals->name = service.name;
        totals->measures = service.measures;
        totals->suspended_ns = service.suspended_ns;
        totals->loops = number_of(loops, service.name);
        totals->open_stall_ns = number_of(ages, service.name);
        count_stalls(store, totals);
        ls_totals_derive_lag(totals);
        visitor->service(totals, visitor->context);
    }
    json_decref(loops);
    json_decref(ages);
}

int ls_query_totals(struct ls_store *store, const struct ls_totals_visitor *visitor,
                    struct ls_error *err) {
    struct ls_service_totals *totals = calloc(1, sizeof(*totals));
    if (!totals)
        return ls_fail(err, -ENOMEM, "out of memory");
    ls_store_begin(store, LS_STORE_READ);
    visit_services(store, visitor, totals);
    struct ls_rows rows = ls_read_drop_counts(store);
    for (struct ls_tally_row row; ls_next_tally(&rows, &row);)
        visitor->drops(row.name, row.number, visitor->context);
    free(totals);
    return ls_store_end(store, err);
}
