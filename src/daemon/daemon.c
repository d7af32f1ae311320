#include "daemon/daemon.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/settle.h"
#include "collector/collector.h"
#include "core/clock.h"
#include "core/spool.h"
#include "daemon/claim.h"
#include "daemon/log.h"
#include "daemon/upkeep.h"
#include "render/text/terminal.h"
#include "store/tiers.h"
#include "store/write.h"

#define CLOCK_STEP_NS (100 * LS_MS) /* A smaller change is our own imprecision. */
/* For traced loops and a backlog, whose rings would overflow within the usual second. */
#define HURRIED_PERIOD_NS (50 * LS_MS)

enum { MOST_PROBLEMS_A_PASS = 10 };

struct ls_daemon {
    const struct ls_daemon_options *options;
    char spool[PATH_MAX];
    int spool_claim, database_claim;
    struct ls_store *store;
    struct ls_collector *collector;
    struct ls_settling settling;
    struct ls_upkeep upkeep;
    int64_t run, offset_ns;
    uint64_t second; /* Of the last pass that took intervals. */
    struct ls_stall_log log;
    unsigned problems;
    int failure;
    struct ls_error reason;
};

static void log_stall(void *context, int64_t stall) {
    struct ls_daemon *daemon = context;
    ls_stall_log_add(&daemon->log, daemon->store, stall);
}

static void on_problem(void *context, const char *message) {
    struct ls_daemon *daemon = context;
    if (++daemon->problems <= MOST_PROBLEMS_A_PASS)
        ls_complain("%s", message);
}

static uint64_t wall_ns(const struct ls_daemon *daemon) {
    return ls_monotonic_ns() + (uint64_t)daemon->offset_ns;
}

static int claim_spool(struct ls_daemon *daemon, struct ls_error *err) {
    bool shared = daemon->options->shared ||
                  (strcmp(daemon->spool, LS_SPOOL_SHARED) == 0 && access(daemon->spool, F_OK) < 0);
    daemon->spool_claim = ls_claim_spool(daemon->spool, shared, err);
    return LS_MIN(daemon->spool_claim, 0);
}

/* Cleaners of temporary files do delete directories that are in use, and so does logind. The
 * collector goes on reading the segments that it has open. */
static int reclaim_spool(struct ls_daemon *daemon, struct ls_error *err) {
    if (daemon->spool_claim >= 0)
        close(daemon->spool_claim);
    int rc = claim_spool(daemon, err);
    if (rc == 0 && daemon->collector && ls_collector_reopen(daemon->collector) < 0) {
        ls_collector_close(daemon->collector);
        daemon->collector = NULL;
    }
    return rc;
}

static int open_collector(struct ls_daemon *daemon, struct ls_error *err) {
    ls_store_begin(daemon->store, LS_STORE_WRITE);
    int64_t run = ls_store_open_run(daemon->store, LS_RUN_KIND_DAEMON, "daemon", daemon->spool,
                                    wall_ns(daemon));
    int rc = ls_store_end(daemon->store, err);
    if (rc < 0)
        return rc;
    daemon->run = daemon->upkeep.retention.run = run;
    daemon->settling =
        (struct ls_settling){daemon->store, run, .context = daemon,
                             .on_finding = daemon->options->quiet ? NULL : log_stall};
    const struct ls_collector_options options = {
        .store = daemon->store,
        .run = run,
        .spool = daemon->spool,
        .top_tier = ls_retention_top_tier(daemon->options->retain_ns),
        .frugal = true,
        .context = daemon,
        .on_problem = on_problem,
    };
    return ls_collector_open(&options, &daemon->collector, err);
}

static int open_database(struct ls_daemon *daemon, struct ls_error *err) {
    const struct ls_daemon_options *options = daemon->options;
    int rc = ls_store_open(options->db, LS_STORE_WRITE, &daemon->store, err);
    if (rc < 0)
        return rc;
    if ((daemon->database_claim = ls_claim_database(options->db, err)) < 0)
        return daemon->database_claim;
    daemon->upkeep = (struct ls_upkeep){.store = daemon->store,
                                        .retention.retain_ns = options->retain_ns,
                                        .most_bytes = options->most_bytes};
    ls_upkeep_open(&daemon->upkeep);
    return 0;
}

int ls_daemon_open(const struct ls_daemon_options *options, struct ls_daemon **out,
                   struct ls_error *err) {
    struct ls_daemon *daemon = malloc(sizeof(*daemon));
    if (!daemon)
        return ls_fail(err, -ENOMEM, "out of memory");
    *daemon = (struct ls_daemon){.options = options,
                                 .spool_claim = -1,
                                 .database_claim = -1,
                                 .offset_ns = ls_clock_offset_ns()};
    int rc = ls_spool_choose(options->spool, daemon->spool, err);
    if (rc < 0 || (rc = claim_spool(daemon, err)) < 0 || (rc = open_database(daemon, err)) < 0) {
        ls_daemon_close(daemon);
        return rc;
    }
    *out = daemon;
    return 0;
}

const char *ls_daemon_spool(const struct ls_daemon *daemon) {
    return daemon->spool;
}

static void log_pass(struct ls_daemon *daemon, bool committed) {
    uint64_t lost = committed ? ls_stall_log_write(&daemon->log) : 0;
    ls_stall_log_clear(&daemon->log);
    if (lost) {
        ls_store_begin(daemon->store, LS_STORE_WRITE);
        ls_store_add_drops(daemon->store, (struct ls_origin){.run = daemon->run}, LS_DROP_LOG_LINES,
                           lost);
        ls_store_end(daemon->store, NULL);
    }
    if (daemon->problems > MOST_PROBLEMS_A_PASS)
        ls_complain("and %u more files like those", daemon->problems - MOST_PROBLEMS_A_PASS);
    daemon->problems = 0;
}

static int collect(struct ls_daemon *daemon, enum ls_pass pass, struct ls_error *err) {
    int rc = ls_claim_is_stale(daemon->spool_claim, daemon->spool) ? reclaim_spool(daemon, err) : 0;
    if (rc < 0 || (rc = ls_upkeep_admit(&daemon->upkeep, err)) < 0 ||
        (!daemon->collector && (rc = open_collector(daemon, err)) < 0))
        return rc;
    if (pass == LS_PASS_INTERVALS)
        ls_settling_list(&daemon->settling);
    rc = ls_collector_pass(daemon->collector, pass, daemon->offset_ns, err);
    if (rc == 0)
        rc = ls_settle_listed(&daemon->settling, err);
    log_pass(daemon, rc == 0);
    return rc;
}

static void set_health(struct ls_daemon *daemon, int failure, const struct ls_error *reason) {
    if (failure != daemon->failure)
        ls_complain("%s", failure ? reason->message : "collecting normally again");
    daemon->failure = failure;
    daemon->reason = *reason;
}

const char *ls_daemon_problem(const struct ls_daemon *daemon) {
    return daemon->failure ? daemon->reason.message : NULL;
}

bool ls_daemon_lost_database(struct ls_daemon *daemon) {
    if (!ls_store_has_moved(daemon->store))
        return false;
    ls_store_withdraw(daemon->store);
    return true;
}

uint64_t ls_daemon_tick(struct ls_daemon *daemon) {
    int64_t offset_ns = ls_clock_offset_ns();
    if ((uint64_t)llabs(offset_ns - daemon->offset_ns) > CLOCK_STEP_NS)
        daemon->offset_ns = offset_ns;

    struct ls_error err = {""};
    uint64_t second = wall_ns(daemon) / LS_SECOND;
    if (second != daemon->second) {
        daemon->second = second;
        int rc = collect(daemon, LS_PASS_INTERVALS, &err);
        rc = ls_upkeep_tend(&daemon->upkeep, wall_ns(daemon), rc, &err);
        set_health(daemon, rc, &err);
    } else if (!daemon->failure) {
        collect(daemon, LS_PASS_RINGS, &err);
    }

    struct ls_census census = ls_collector_census(daemon->collector);
    uint64_t wait_ns = ls_minus((second + 1) * LS_SECOND, wall_ns(daemon));
    if (census.traced || census.backlog)
        wait_ns = LS_MIN(wait_ns, HURRIED_PERIOD_NS);
    return wait_ns / LS_MS + 1;
}

void ls_daemon_close(struct ls_daemon *daemon) {
    if (!daemon)
        return;
    struct ls_error err;
    if (daemon->collector && !ls_store_has_moved(daemon->store)) {
        if (collect(daemon, LS_PASS_PAUSE, &err) < 0)
            ls_complain("the last second stays in the spool: %s", err.message);
        ls_store_begin(daemon->store, LS_STORE_WRITE);
        ls_store_close_run(daemon->store, daemon->run, wall_ns(daemon));
        ls_store_end(daemon->store, NULL);
    }
    ls_collector_close(daemon->collector);
    if (daemon->spool_claim >= 0)
        close(daemon->spool_claim);
    ls_upkeep_close(&daemon->upkeep);
    ls_store_close(daemon->store);
    if (daemon->database_claim >= 0)
        close(daemon->database_claim);
    ls_stall_log_clear(&daemon->log);
    free(daemon);
}
