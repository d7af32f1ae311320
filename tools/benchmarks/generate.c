/* Writes a large, realistic database for timing the readers: busy HTTP servers up to now.
 *
 *     generate FILE daemon|run LOOPS SPAN STALLS
 *
 * A daemon's data has the tiers that retention would have left; a run has every second. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/duration.h"
#include "core/number.h"
#include "store/retention.h"
#include "store/rollup.h"
#include "store/tiers.h"
#include "store/workspace.h"

enum { VARIANTS = 4, SERVICES = 10, STACKS = 400, SAMPLES_PER_STALL = 4, MOST_DRAWS = 200000 };

struct planned_stall {
    uint64_t start_ns, ns;
    uint32_t culprit, phase, queue;
};

struct plan {
    struct ls_store *store;
    bool daemon;
    uint64_t loops, stalls, start_ns, end_ns;
    int64_t run, first_loop;
    struct planned_stall *planned; /* In order of time. The loops take turns. */
    struct ls_interval cells[LS_TIER_COUNT][VARIANTS];
};

/* Values a second, and the median and spread of their log-normal durations. */
static const struct {
    double rate, median_ns, sigma;
} shapes[LS_METRIC_RECORDED] = {
    [LS_PHASE_TIMERS] = {100, 40e3, 1.0},
    [LS_PHASE_PENDING] = {20, 5e3, 0.7},
    [LS_PHASE_POLL] = {2000, 120e3, 1.0},
    [LS_PHASE_CHECK] = {2000, 8e3, 0.9},
    [LS_PHASE_CLOSE] = {50, 15e3, 0.7},
    [LS_METRIC_BUSY] = {2000, 135e3, 1.0},
    [LS_METRIC_CALLBACK] = {8000, 30e3, 1.0},
    [LS_METRIC_TICK] = {4000, 6e3, 0.9},
    [LS_METRIC_MICROTASK] = {4000, 12e3, 1.1},
    [LS_METRIC_GC] = {10, 900e3, 0.6},
    [LS_METRIC_TIMER_LATENESS] = {100, 400e3, 0.9},
    [LS_METRIC_THREADPOOL_WAIT] = {200, 50e3, 0.8},
};

static double draw_ns(double median_ns, double sigma) {
    return median_ns * exp(sigma * sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48()));
}

static void make_cell(struct ls_interval *cell, uint64_t step_ns) {
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        struct ls_histogram *metric = &cell->metrics[i];
        uint64_t count =
            (uint64_t)(shapes[i].rate * (double)step_ns / 1e9 * (0.6 + 0.8 * drand48()));
        uint64_t weight = count / MOST_DRAWS + 1;
        for (uint64_t n = 0; n < count; n += weight) {
            uint64_t ns = (uint64_t)fmin(draw_ns(shapes[i].median_ns, shapes[i].sigma), 45e6);
            metric->buckets[ls_bucket_of(ns)] += weight;
            metric->count += weight;
            metric->sum_ns += ns * weight;
            metric->max_ns = LS_MAX(metric->max_ns, ns);
        }
    }
    static const double shares[LS_QUEUE_COUNT] = {0.75, 0.08, 0.15, 0.02};
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            cell->time_ns[phase][queue] =
                (uint64_t)(shares[queue] * (double)cell->metrics[phase].sum_ns);
    }
    cell->wait_ns = step_ns - ls_interval_wall_ns(cell);
    cell->counts = (struct ls_counts){
        cell->metrics[LS_METRIC_BUSY].count, cell->metrics[LS_METRIC_CALLBACK].count,
        3 * cell->metrics[LS_METRIC_TICK].count, 9 * cell->metrics[LS_METRIC_MICROTASK].count, 0};
}

static void plan_stalls(struct plan *plan) {
    for (uint64_t i = 0; i < plan->stalls; i++) {
        uint32_t culprit = (uint32_t)(pow(drand48(), 3) * STACKS) / 10;
        plan->planned[i] = (struct planned_stall){
            .start_ns = plan->start_ns + (plan->end_ns - plan->start_ns) / (plan->stalls + 1) * i,
            .ns = 50 * LS_MS + (uint64_t)draw_ns(30e6, 1),
            .culprit = culprit,
            .phase = culprit % 3 ? LS_PHASE_POLL : LS_PHASE_TIMERS,
            .queue = culprit % 4 == 1 ? LS_QUEUE_MICROTASK : LS_QUEUE_CALLBACK,
        };
    }
}

/* Its time comes out of the cell's wait, as far as that goes. */
static void count_stall(struct ls_interval *cell, const struct planned_stall *stall) {
    uint64_t ns = LS_MIN(stall->ns, cell->wait_ns);
    cell->wait_ns -= ns;
    cell->time_ns[stall->phase][stall->queue] += ns;
    cell->counts.iterations++;
    cell->counts.callbacks++;
    ls_histogram_add(&cell->metrics[stall->phase], stall->ns);
    ls_histogram_add(&cell->metrics[LS_METRIC_BUSY], stall->ns);
    ls_histogram_add(&cell->metrics[LS_METRIC_CALLBACK], stall->ns);
    ls_histogram_add(&cell->metrics[LS_METRIC_TIMER_LATENESS], stall->ns - LS_MS);
    if (stall->queue == LS_QUEUE_MICROTASK)
        ls_histogram_add(&cell->metrics[LS_METRIC_MICROTASK], stall->ns);
}

static void add_loops(struct plan *plan) {
    uint32_t measures = 2 * LS_MEASURES_STACKS - 1 - LS_MEASURES_TIMERS_EXACTLY;
    for (uint32_t i = 0; i < plan->loops; i++) {
        struct ls_identity identity = {.pid = 1000 + i,
                                       .tid = 1000 + i,
                                       .parent_pid = 1,
                                       .start_wall_ns = plan->start_ns,
                                       .threshold_ns = 50 * LS_MS,
                                       .runtime = "node 22.0.0",
                                       .program = "/usr/bin/node",
                                       .script = "/app/server.js"};
        snprintf(identity.service, sizeof(identity.service), "service-%u", i % SERVICES);
        int64_t loop = ls_store_add_loop(plan->store, plan->run, &identity, 0);
        plan->first_loop = i ? plan->first_loop : loop;
        ls_store_set_measures(plan->store, loop, measures, "");
        ls_store_add_totals(plan->store, identity.service, measures,
                            &plan->cells[LS_TIER_COUNT - 1][0]);
        if (!plan->daemon)
            ls_store_end_loop(plan->store, loop, plan->end_ns, false);
    }
}

/* The finest tier that a daemon would still have there, with a little for retention to delete. */
static unsigned tier_at(const struct plan *plan, uint64_t time_ns) {
    unsigned tier = 0;
    while (plan->daemon && tier + 1 < LS_TIER_COUNT && time_ns % ls_tiers[tier + 1].step_ns == 0 &&
           time_ns + 2 * ls_tiers[tier + 1].step_ns + ls_tiers[tier].keep_ns < plan->end_ns)
        tier++;
    return tier;
}

/* `first` is the first stall of any loop that starts at or after `time_ns`. */
static void add_interval(struct plan *plan, uint64_t loop, unsigned tier, uint64_t time_ns,
                         uint64_t first) {
    static struct ls_interval with_stalls;
    struct ls_interval *cell = &plan->cells[tier][lrand48() % VARIANTS];
    cell->start_ns = time_ns;
    cell->end_ns = time_ns + ls_tiers[tier].step_ns;
    for (uint64_t i = first + (loop + plan->loops - first % plan->loops) % plan->loops;
         i < plan->stalls && plan->planned[i].start_ns < cell->end_ns; i += plan->loops) {
        if (cell != &with_stalls)
            cell = memcpy(&with_stalls, cell, sizeof(*cell));
        count_stall(cell, &plan->planned[i]);
    }
    ls_insert_interval(plan->store, (struct ls_origin){plan->run, plan->first_loop + (int64_t)loop},
                       tier, time_ns, cell);
}

static void add_intervals(struct plan *plan) {
    uint64_t stall = 0;
    for (uint64_t time_ns = plan->start_ns; time_ns < plan->end_ns;) {
        unsigned tier = tier_at(plan, time_ns);
        while (stall < plan->stalls && plan->planned[stall].start_ns < time_ns)
            stall++;
        for (uint64_t loop = 0; loop < plan->loops; loop++)
            add_interval(plan, loop, tier, time_ns, stall);
        time_ns += ls_tiers[tier].step_ns;
        if (time_ns % LS_MINUTE_NS == 0 || time_ns == plan->end_ns)
            ls_store_roll_up(plan->store, plan->run, time_ns, LS_ROLLUP_EVERY_TURN,
                             LS_TIER_COUNT - 1);
    }
}

static int64_t add_stack(struct plan *plan, unsigned number) {
    static struct ls_stack stack;
    char name[32], file[48];
    snprintf(name, sizeof(name), "handler%u", number / 10);
    snprintf(file, sizeof(file), "/app/src/routes/route%u.js", number / 10);
    stack.count = 20;
    stack.frames[0] =
        (struct ls_frame){LS_FRAME_JS, name, file, "", 10 + number % 10, 5, false, false, 0};
    for (uint32_t i = 1; i < stack.count; i++)
        stack.frames[i] =
            (struct ls_frame){LS_FRAME_JS,
                              i < 14 ? "next" : "emit",
                              i < 14 ? "/app/node_modules/router/index.js" : "node:events",
                              "",
                              20 * i,
                              3,
                              false,
                              false,
                              0};
    return ls_store_intern_stack(plan->store, &stack);
}

static void add_stall(struct plan *plan, uint64_t number, const int64_t stacks[STACKS]) {
    struct ls_origin origin = {plan->run, plan->first_loop + (int64_t)(number % plan->loops)};
    const struct planned_stall *planned = &plan->planned[number];
    uint32_t culprit = planned->culprit, phase = planned->phase, queue = planned->queue;
    uint64_t ns = planned->ns;
    struct ls_stall stall = {.id = number + 1,
                             .state = LS_STALL_ENDED,
                             .duration_ns = ns,
                             .counts.callbacks = 1,
                             .start_ns = planned->start_ns,
                             .sampled_ns = ns,
                             .cpu_ns = ns,
                             .timer_late_ns = ns - LS_MS};
    stall.time_ns[phase][queue] = ns;
    if (queue == LS_QUEUE_CALLBACK)
        stall.job = stall.callback = (struct ls_piece){ns, phase, queue};
    else
        stall.drain = (struct ls_drain){
            .microtask_ns = ns, .microtasks = stall.counts.microtasks = ns / 900, .phase = phase};
    ls_store_put_stall(plan->store, origin, &stall);

    int64_t id = ls_store_find_stall(plan->store, origin.loop, stall.id);
    for (int i = 0; i < SAMPLES_PER_STALL; i++)
        ls_store_add_sample(
            plan->store, origin,
            &(struct ls_stored_sample){.stall = id,
                                       .stack = stacks[culprit * 10 + lrand48() % 10],
                                       .time_ns = stall.start_ns,
                                       .weight_ns = ns / SAMPLES_PER_STALL,
                                       .job = number + 1,
                                       .phase = phase,
                                       .queue = queue,
                                       .syscall = ""});
    ls_store_count_stall(plan->store, id, queue ? "microtask-starvation" : "blocked-callback");
    ls_store_settle_stall(plan->store, id);
}

static int generate(struct plan *plan, const char *kind, struct ls_error *err) {
    if (!(plan->planned = calloc(plan->stalls + 1, sizeof(*plan->planned))))
        return ls_fail(err, -ENOMEM, "out of memory");
    plan_stalls(plan);
    for (unsigned i = 0; i < LS_TIER_COUNT * VARIANTS; i++)
        make_cell(&plan->cells[i / VARIANTS][i % VARIANTS], ls_tiers[i / VARIANTS].step_ns);
    ls_store_begin(plan->store, LS_STORE_WRITE);
    plan->run = ls_store_open_run(plan->store, kind, plan->daemon ? "daemon" : "node server.js", "",
                                  plan->start_ns);
    add_loops(plan);
    add_intervals(plan);
    int64_t stacks[STACKS];
    for (unsigned i = 0; i < STACKS; i++)
        stacks[i] = add_stack(plan, i);
    for (uint64_t i = 0; i < plan->stalls; i++)
        add_stall(plan, i, stacks);

    ls_store_touch_run(plan->store, plan->run, plan->end_ns);
    if (plan->daemon) {
        struct ls_retention retention = {.run = plan->run, .retain_ns = LS_HOUR_NS * 24 * 35};
        ls_store_mark_clock(plan->store, &retention, 0, plan->start_ns);
        ls_store_mark_clock(plan->store, &retention, plan->end_ns - plan->start_ns, plan->end_ns);
        ls_store_expire(plan->store, &retention);
    } else {
        ls_store_set_exit(plan->store, plan->run, 0, 0, false);
        ls_store_close_run(plan->store, plan->run, plan->end_ns);
    }
    return ls_store_end(plan->store, err);
}

int main(int argc, char **argv) {
    static struct plan plan;
    struct ls_error err = {"usage: generate FILE daemon|run LOOPS SPAN STALLS"};
    uint64_t span_ns;
    int rc = -1;
    if (argc == 6 && ls_number_parse(argv[3], &plan.loops, &err) == 0 && plan.loops &&
        ls_duration_parse(argv[4], &span_ns, &err) == 0 &&
        ls_number_parse(argv[5], &plan.stalls, &err) == 0 &&
        ls_store_open(argv[1], LS_STORE_WRITE, &plan.store, &err) == 0) {
        plan.daemon = strcmp(argv[2], LS_RUN_KIND_DAEMON) == 0;
        plan.end_ns = ls_round_down(ls_wall_ns(), LS_SECOND);
        plan.start_ns = ls_round_down(plan.end_ns - span_ns, LS_SECOND);
        rc = generate(&plan, argv[2], &err);
    }
    ls_store_close(plan.store);
    free(plan.planned);
    if (rc < 0)
        fprintf(stderr, "generate: %s\n", err.message);
    return rc < 0;
}
