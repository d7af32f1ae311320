#include "http/metrics/metrics.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/totals.h"
#include "core/clock.h"
#include "http/metrics/exposition.h"
#include "query/intervals/usage.h"

enum {
    PHASE_TIME,
    WAIT_TIME,
    SUSPENDED_TIME,
    ITERATIONS,
    JOBS,
    STALLS,
    OPEN_STALL,
    LOOPS,
    PHASE_DURATION,
    DROPPED,
    COLLECTING,
    DATABASE,
    BUILD,
    FIRST_METRIC, /* One for each metric that is not a phase. */
    FAMILY_COUNT = FIRST_METRIC + LS_METRIC_COUNT - LS_PHASE_COUNT,
};

static const struct ls_family fixed_families[FIRST_METRIC] = {
    [PHASE_TIME] = {"loopscope_phase_seconds_total", "Time worked in each phase, split by queue.",
                    LS_COUNTER},
    [WAIT_TIME] = {"loopscope_wait_seconds_total", "Time spent waiting for events.", LS_COUNTER},
    [SUSPENDED_TIME] = {"loopscope_suspended_seconds_total",
                        "Time within stalls when the thread was stopped or not scheduled.",
                        LS_COUNTER},
    [ITERATIONS] = {"loopscope_iterations_total", "Turns of the loop.", LS_COUNTER},
    [JOBS] = {"loopscope_jobs_total", "Callbacks, ticks and microtasks run.", LS_COUNTER},
    [STALLS] = {"loopscope_stalls_total", "Stalls that are over, by kind.", LS_COUNTER},
    [OPEN_STALL] = {"loopscope_open_stall_age_seconds",
                    "How long the oldest stall in progress has lasted, or 0.", LS_GAUGE},
    [LOOPS] = {"loopscope_loops", "Loops that are running.", LS_GAUGE},
    [PHASE_DURATION] = {"loopscope_phase_duration_seconds",
                        "Each value is one pass through a phase that had work.", LS_HISTOGRAM},
    [DROPPED] = {"loopscope_dropped_total", "Records that were lost before they were stored.",
                 LS_COUNTER},
    [COLLECTING] = {"loopscope_collector_healthy",
                    "1 while the collector is storing what it reads, else 0.", LS_GAUGE},
    [DATABASE] = {"loopscope_database_bytes", "The size of the database file.", LS_GAUGE},
    [BUILD] = {"loopscope_build_info", "Always 1; the label is the version.", LS_GAUGE},
};

/* Services are read one at a time but a family must be contiguous, so each has its own buffer. */
struct section {
    struct ls_family family;
    char name[64], help[128]; /* For a family that is named after a metric. */
    FILE *stream;
    char *bytes;
    size_t size;
};

struct scrape {
    const struct ls_encoder *encoder;
    struct section sections[FAMILY_COUNT];
    bool failed;
};

static unsigned family_of(unsigned metric) {
    return metric < LS_PHASE_COUNT ? PHASE_DURATION : FIRST_METRIC + metric - LS_PHASE_COUNT;
}

static void name_families(struct scrape *scrape) {
    for (unsigned i = 0; i < FIRST_METRIC; i++)
        scrape->sections[i].family = fixed_families[i];
    for (unsigned metric = LS_PHASE_COUNT; metric < LS_METRIC_COUNT; metric++) {
        struct section *section = &scrape->sections[family_of(metric)];
        snprintf(section->name, sizeof(section->name), "loopscope_%s_seconds",
                 ls_metrics[metric].name);
        for (char *dash = section->name; (dash = strchr(dash, '-'));)
            *dash = '_';
        snprintf(section->help, sizeof(section->help), "Each value is %s.",
                 ls_metrics[metric].summary);
        section->family = (struct ls_family){section->name, section->help, LS_HISTOGRAM};
    }
}

static void add_series(struct scrape *scrape, unsigned family, const struct ls_series *series) {
    struct section *section = &scrape->sections[family];
    if (!section->stream)
        section->stream = open_memstream(&section->bytes, &section->size);
    if (!section->stream || !scrape->encoder->series(section->stream, &section->family, series))
        scrape->failed = true;
}

/* The arguments after `number` are labels. */
#define ADD(scrape, family, number, ...)                                                           \
    add_series(scrape, family, &(struct ls_series){{__VA_ARGS__}, .value = (double)(number)})

static double seconds(double ns) {
    return ns / LS_SECOND;
}

static void add_phase_time(struct scrape *scrape, struct ls_label service,
                           const struct ls_service_totals *totals) {
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        bool merged = !ls_phase_is_measured(phase, totals->measures);
        if (merged && phase != LS_PHASE_POLL)
            continue;
        const char *name = ls_usage_phase_name(merged ? LS_PHASE_MERGED : phase);
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
            if (ls_queue_is_measured(queue, totals->measures))
                ADD(scrape, PHASE_TIME, seconds(totals->sum.time_ns[phase][queue]), service,
                    {"phase", name}, {"queue", ls_queue_name(queue)});
        }
    }
}

static void add_jobs(struct scrape *scrape, struct ls_label service,
                     const struct ls_service_totals *totals) {
    const struct ls_counts *counts = &totals->sum.counts;
    if (totals->measures & LS_MEASURES_CALLBACKS)
        ADD(scrape, JOBS, counts->callbacks, service, {"queue", ls_queue_name(LS_QUEUE_CALLBACK)});
    if (totals->measures & LS_MEASURES_TICKS)
        ADD(scrape, JOBS, counts->ticks, service, {"queue", ls_queue_name(LS_QUEUE_TICK)});
    if (totals->measures & LS_MEASURES_MICROTASKS)
        ADD(scrape, JOBS, counts->microtasks, service,
            {"queue", ls_queue_name(LS_QUEUE_MICROTASK)});
}

static void add_histograms(struct scrape *scrape, struct ls_label service,
                           const struct ls_service_totals *totals) {
    for (unsigned metric = 0; metric < LS_METRIC_RECORDED; metric++) {
        const struct ls_histogram *histogram = &totals->sum.metrics[metric];
        struct ls_series series = {{service}, seconds(histogram->sum_ns), .histogram = histogram};
        bool is_phase = metric < LS_PHASE_COUNT;
        if (is_phase)
            series.labels[1] = (struct ls_label){"phase", ls_phase_name(metric)};
        /* Most programs never use some of the phases, and each would cost 21 series. */
        if (ls_metric_is_measured(metric, totals->measures) && (!is_phase || histogram->count))
            add_series(scrape, family_of(metric), &series);
    }
    if (!ls_metric_is_measured(LS_METRIC_LAG, totals->measures))
        return;
    add_series(scrape, family_of(LS_METRIC_LAG),
               &(struct ls_series){{service},
                                   seconds(totals->lag_sum_ns),
                                   &totals->lag,
                                   true,
                                   totals->lag_examples,
                                   LS_LAG_EXAMPLES});
}

static void add_service(const struct ls_service_totals *totals, void *scrape) {
    struct ls_label service = {"service", totals->name};
    add_phase_time(scrape, service, totals);
    ADD(scrape, WAIT_TIME, seconds(totals->sum.wait_ns), service);
    ADD(scrape, SUSPENDED_TIME, seconds(totals->suspended_ns), service);
    if (!(totals->measures & LS_MEASURES_FROM_OUTSIDE))
        ADD(scrape, ITERATIONS, totals->sum.counts.iterations, service);
    add_jobs(scrape, service, totals);
    /* Zeros too: increase() misses the step with which a series first appears. */
    for (unsigned kind = 0; kind < LS_KIND_COUNT; kind++) {
        if (ls_kind_is_counted(kind, totals->measures))
            add_series(scrape, STALLS,
                       &(struct ls_series){{service, {"kind", ls_kinds[kind].name}},
                                           (double)totals->stalls[kind],
                                           .examples = &totals->stall_examples[kind],
                                           .example_count = 1});
    }
    ADD(scrape, OPEN_STALL, seconds(totals->open_stall_ns), service);
    ADD(scrape, LOOPS, totals->loops, service);
    add_histograms(scrape, service, totals);
}

static void add_drops(const char *what, uint64_t count, void *scrape) {
    ADD(scrape, DROPPED, count, {"what", what});
}

static int collect(struct ls_backend *backend, struct ls_store *store, struct scrape *scrape,
                   struct ls_error *err) {
    enum ls_collecting state = ls_health_get(&backend->health, ls_monotonic_ns(), NULL);
    if (state != LS_NO_COLLECTOR)
        ADD(scrape, COLLECTING, state == LS_COLLECTING, {0});
    struct stat file;
    if (stat(ls_store_path(store), &file) == 0)
        ADD(scrape, DATABASE, file.st_size, {0});
    ADD(scrape, BUILD, 1, {"version", PACKAGE_VERSION});
    return ls_totals_visit(store, &(struct ls_totals_visitor){add_service, add_drops, scrape}, err);
}

/* Frees the sections. Returns NULL if memory ran out, now or earlier. */
static char *join(struct scrape *scrape, size_t *size) {
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, size);
    bool whole = out && !scrape->failed;
    for (struct section *section = scrape->sections; section < scrape->sections + FAMILY_COUNT;
         section++) {
        if (!section->stream)
            continue;
        whole = fclose(section->stream) == 0 && whole &&
                scrape->encoder->head(out, &section->family, section->size) &&
                fwrite(section->bytes, section->size, 1, out) == 1;
        free(section->bytes);
    }
    whole = whole && fputs(scrape->encoder->ending, out) >= 0;
    if (out && fclose(out) == 0 && whole)
        return bytes;
    free(bytes);
    return NULL;
}

static const struct ls_encoder *choose_encoder(const struct ls_request *request) {
    double protobuf = ls_request_weight(request, "Accept", "application/vnd.google.protobuf");
    double open = ls_request_weight(request, "Accept", "application/openmetrics-text");
    double plain = ls_request_weight(request, "Accept", "text/plain");
    if (protobuf > 0 && protobuf >= LS_MAX(open, plain))
        return &ls_protobuf_encoder;
    return open > 0 && open >= plain ? &ls_openmetrics_encoder : &ls_text_encoder;
}

struct ls_reply ls_metrics_reply(const struct ls_request *request) {
    struct ls_readers *readers = &request->backend->lanes[LS_LANE_SCRAPES];
    struct ls_reader *reader;
    struct ls_error err;
    int rc = ls_readers_take(readers, &reader, &err);
    if (rc < 0)
        return ls_reply_failure(rc, &err);

    struct scrape scrape = {.encoder = choose_encoder(request)};
    name_families(&scrape);
    rc = collect(request->backend, reader->store, &scrape, &err);
    size_t size;
    char *bytes = join(&scrape, &size);
    if (rc == 0 && !bytes)
        rc = ls_fail(&err, -ENOMEM, "out of memory");
    struct ls_reply reply =
        rc < 0 ? ls_reply_failure(rc, &err)
               : ls_reply_content(request, scrape.encoder->content_type, bytes, size);
    free(bytes);
    ls_readers_give_back(readers, reader);
    return reply;
}
