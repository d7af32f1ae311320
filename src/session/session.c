#include "session/session.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "analysis/settle.h"
#include "analysis/stalls.h"
#include "core/clock.h"
#include "launch/files.h"
#include "launch/program.h"
#include "render/text/cause.h"
#include "render/text/report.h"
#include "store/tiers.h"
#include "store/write.h"

/* How often the rings are emptied. A traced loop writes every iteration, and fills its ring sooner.
 */
#define RINGS_PERIOD_NS (100 * LS_MS)
#define TRACED_RINGS_PERIOD_NS (10 * LS_MS)

/* With no loop left, the background collector waits this long, for one program to hand over to the
 * next. */
#define HANDOVER_NS LS_SECOND

enum { MOST_BACKLOG_PASSES = 100 };

static uint64_t wall_ns(const struct ls_session *session) {
    return ls_monotonic_ns() + (uint64_t)session->offset_ns;
}

/* Printing waits for the commit: stderr may block, and others may be waiting to write. */
static void on_long(void *context, int64_t stall) {
    struct ls_session *session = context;
    if (session->alert_count < LS_SESSION_MOST_ALERTS)
        session->alerts[session->alert_count++] = stall;
}

static int open_collector(struct ls_session *session, bool alerts, struct ls_error *err) {
    const struct ls_collector_options options = {
        .store = session->store,
        .run = session->run,
        .spool = session->spool.path,
        .top_tier = LS_TIER_COUNT - 1,
        .context = session,
        .on_long = alerts ? on_long : NULL,
    };
    return *options.spool ? ls_collector_open(&options, &session->collector, err) : 0;
}

int ls_session_open(struct ls_session *session, const struct ls_recording *recording,
                    struct ls_error *err) {
    *session = (struct ls_session){
        .spool.lock = -1, .recording = recording, .offset_ns = ls_clock_offset_ns()};
    if (!ls_path_absolute(session->db, recording->db))
        return ls_fail(err, -errno, "cannot open %s: %s", recording->db, strerror(errno));
    int rc = ls_store_open(recording->db, LS_STORE_WRITE, &session->store, err);
    if (rc == 0)
        rc = ls_listen(&recording->listen, session->db, &session->server, err);
    if (rc < 0)
        return rc;
    /* Without a spool the command still runs, unprobed, and the report says why. */
    if (!recording->is_attached)
        ls_private_spool_create(&session->spool, &session->no_spool);
    session->start_ns = wall_ns(session);
    return 0;
}

static int add_run(struct ls_session *session, struct ls_error *err) {
    const struct ls_recording *recording = session->recording;
    struct ls_program_name name = ls_program_name(recording->argv);
    ls_store_begin(session->store, LS_STORE_WRITE);
    ls_store_close_abandoned(session->store, ls_private_spool_in_use);
    int64_t run = ls_store_open_run(session->store, recording->kind ? recording->kind : "run",
                                    recording->label ? recording->label : name.text,
                                    session->spool.home, session->start_ns);
    int rc = ls_store_end(session->store, err);
    if (rc < 0)
        return rc;
    session->run = run;
    return open_collector(session, !recording->quiet, err);
}

static void schedule(struct ls_session *session) {
    bool traced = ls_collector_census(session->collector).traced;
    uint64_t period_ns =
        traced || session->recording->trace ? TRACED_RINGS_PERIOD_NS : RINGS_PERIOD_NS;
    session->due_ns =
        LS_MIN(ls_monotonic_ns() + period_ns, session->second_ns - (uint64_t)session->offset_ns);
}

static void print_alert(struct ls_session *session, int64_t stall) {
    struct ls_stall_brief brief;
    if (ls_stall_brief_read(session->store, stall, &brief, NULL) < 0)
        return;
    ls_text_alert(stderr, &brief.stall.lead);
    ls_scope_free(&brief.scope);
}

static int collect_and_settle(struct ls_session *session, enum ls_pass pass, struct ls_error *err) {
    struct ls_settling settling = {.store = session->store, .run = session->run};
    if (pass == LS_PASS_INTERVALS)
        ls_settling_list(&settling);
    int rc = ls_collector_pass(session->collector, pass, session->offset_ns, err);
    if (rc < 0)
        return rc;
    return pass == LS_PASS_LAST ? ls_settle_all(&settling, err) : ls_settle_listed(&settling, err);
}

static int pass_once(struct ls_session *session, enum ls_pass pass, struct ls_error *err) {
    if (pass >= LS_PASS_INTERVALS)
        session->second_ns = ls_round_up(wall_ns(session) + 1, LS_SECOND);
    int rc = session->run ? 0 : add_run(session, err);
    if (rc == 0 && session->collector)
        rc = collect_and_settle(session, pass, err);
    ls_server_set_health(session->server, rc < 0 ? err->message : NULL);
    for (size_t i = 0; rc == 0 && i < session->alert_count; i++)
        print_alert(session, session->alerts[i]);
    session->alert_count = 0;
    schedule(session);
    return rc;
}

size_t ls_session_collect(struct ls_session *session, enum ls_pass pass) {
    struct ls_error err;
    pass_once(session, pass, &err);
    return ls_collector_census(session->collector).live;
}

void ls_session_collect_if_due(struct ls_session *session) {
    if (ls_monotonic_ns() >= session->due_ns)
        ls_session_collect(session, wall_ns(session) >= session->second_ns ? LS_PASS_INTERVALS
                                                                           : LS_PASS_RINGS);
}

void ls_session_add_death(struct ls_session *session, pid_t pid, int signal) {
    ls_collector_add_death(session->collector, (uint32_t)pid, signal);
}

/* The pass finds the loops that have died already, which is none of our doing. */
void ls_session_time_out(struct ls_session *session) {
    ls_session_collect(session, LS_PASS_RINGS);
    ls_collector_time_out(session->collector);
}

static int last_pass(struct ls_session *session, struct ls_error *err) {
    int rc, passes = 0;
    do
        rc = pass_once(session, LS_PASS_LAST, err);
    while (rc == 0 && ls_collector_census(session->collector).backlog &&
           ++passes < MOST_BACKLOG_PASSES);
    return rc;
}

static void explain_emptiness(struct ls_session *session) {
    char *program = session->recording->argv[0];
    struct ls_program_name name = ls_program_name((char *[]){program, NULL});
    struct ls_note note = {.name = "", .time_ns = wall_ns(session), .program = name.text};
    note.reason = session->recording->is_attached ? "the process ended, or had no loop running"
                  : *session->spool.path          ? ls_program_diagnose(program)
                                                  : session->no_spool.message;
    ls_store_add_note(session->store, session->run, &note);
}

static int print_report(struct ls_session *session, struct ls_error *err) {
    struct ls_report report;
    int rc =
        ls_report_read(session->store, &(struct ls_selector){.run = session->run}, &report, err);
    if (rc < 0)
        return rc;
    struct ls_terminal out = ls_terminal_of(session->recording->is_attached ? stdout : stderr);
    ls_text_report(&out, &report, ls_store_path(session->store));
    ls_scope_free(&report.scope);
    return 0;
}

int ls_session_finish(struct ls_session *session, struct ls_exit exit, struct ls_error *err) {
    uint64_t end_ns = wall_ns(session);
    int rc = last_pass(session, err);
    if (rc < 0)
        return rc;
    size_t live =
        session->recording->is_attached ? 0 : ls_collector_census(session->collector).live;
    session->unfinished = live > 0;

    ls_store_begin(session->store, LS_STORE_WRITE);
    if (!session->recording->is_attached)
        ls_store_set_exit(session->store, session->run, exit.status, exit.signal, exit.timed_out);
    if (ls_store_run_is_empty(session->store, session->run))
        explain_emptiness(session);
    if (!session->unfinished)
        ls_store_close_run(session->store, session->run, end_ns);
    rc = ls_store_end(session->store, err);
    if (rc < 0 || session->recording->quiet)
        return rc;

    fputc('\n', stderr);
    rc = print_report(session, err);
    if (live)
        ls_complain(
            "still recording %zu loop%s in the background; `loopscope report` shows the rest", live,
            ls_plural(live));
    return rc;
}

void ls_session_close(struct ls_session *session) {
    ls_server_stop(session->server);
    session->server = NULL;
    ls_collector_close(session->collector);
    ls_store_close(session->store);
    session->collector = NULL;
    session->store = NULL;
}

static bool is_told_to_stop(uint64_t until_ns) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    struct timespec timeout = ls_ns_timespec(ls_minus(until_ns, ls_monotonic_ns()));
    return sigtimedwait(&stops, NULL, &timeout) > 0;
}

void ls_session_finish_alone(struct ls_session *session) {
    /* The recording may have been deleted already, and must not come back. */
    if (access(session->db, F_OK) == 0 &&
        ls_store_open(session->db, LS_STORE_WRITE, &session->store, NULL) == 0 &&
        open_collector(session, false, NULL) == 0) {
        uint64_t probed_ns = ls_monotonic_ns();
        while (ls_monotonic_ns() - probed_ns < HANDOVER_NS && access(session->db, F_OK) == 0 &&
               !is_told_to_stop(session->due_ns)) {
            ls_session_collect_if_due(session);
            if (ls_collector_census(session->collector).live)
                probed_ns = ls_monotonic_ns();
        }
        last_pass(session, &(struct ls_error){""});
        ls_store_begin(session->store, LS_STORE_WRITE);
        ls_store_close_run(session->store, session->run, wall_ns(session));
        ls_store_end(session->store, NULL);
    }
    ls_session_close(session);
    ls_private_spool_remove(&session->spool);
}
