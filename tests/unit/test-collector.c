/* The collector, on segments that the recorder's own code creates and these tests fill. */
#include "store-support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/settle.h"
#include "collector/collector.h"
#include "core/clock.h"
#include "core/spool.h"
#include "probe/ledger/ledger.h"
#include "probe/spool/segment-file.h"

/* One for all tests: the recorder looks for its spool once. */
static char spool[] = "/tmp/loopscope-test-XXXXXX";

/* Beyond any real pid. The first is that of the loop that every test has. */
enum { PARENT = 5000000, CHILD };

static struct {
    struct ls_test_store *test;
    struct ls_collector *collector;
    struct ls_segment *segment;
    struct ls_ledger ledger;
    struct ls_ring_writer stalls, samples;
    uint64_t start_ns;
    unsigned problems;
} the;

static void on_problem(void *context LS_UNUSED, const char *message LS_UNUSED) {
    the.problems++;
}

static void restart(void) {
    ls_collector_close(the.collector);
    struct ls_collector_options options = {the.test->store, the.test->run,
                                           spool,           .top_tier = 4,
                                           .frugal = true,  .on_problem = on_problem};
    assert_int_equal(ls_collector_open(&options, &the.collector, NULL), 0);
}

static void pass(enum ls_pass kind) {
    struct ls_error err;
    struct ls_settling settling = {.store = the.test->store, .run = the.test->run};
    if (kind == LS_PASS_INTERVALS)
        ls_settling_list(&settling);
    if (ls_collector_pass(the.collector, kind, 0, &err) < 0 ||
        (kind == LS_PASS_LAST ? ls_settle_all : ls_settle_listed)(&settling, &err) < 0)
        fail_msg("%s", err.message);
}

static int64_t number(const char *sql) {
    return ls_test_number(the.test->store, sql);
}

static void unmap(struct ls_segment *segment) {
    ls_segment_unmap(segment, ls_segment_size(segment->identity.traced));
}

static void kill_loop(void) {
    if (the.segment)
        unmap(the.segment);
    the.segment = NULL;
}

static void write_job(struct ls_ledger *ledger LS_UNUSED, struct ls_long_job *job LS_UNUSED) {}

/* The loop started 2 s ago. */
static int setup(void **state) {
    memset(&the, 0, sizeof(the));
    mkdir(spool, 0700);
    the.start_ns = ls_monotonic_ns() - 2 * LS_SECOND;
    the.segment = ls_segment_create(&(struct ls_identity){.pid = PARENT,
                                                          .start_ns = the.start_ns,
                                                          .threshold_ns = 50 * LS_MS,
                                                          .script = "/app/caf\xe9.js"});
    if (!the.segment || ls_test_store_setup(state) < 0)
        return -1;
    the.test = *state;
    ls_ledger_init(&the.ledger, the.segment, write_job);
    ls_ring_writer_init(&the.stalls, the.segment, LS_RING_STALLS);
    ls_ring_writer_init(&the.samples, the.segment, LS_RING_SAMPLES);
    restart();
    return 0;
}

static int teardown(void **state) {
    kill_loop();
    ls_collector_close(the.collector);
    ls_remove_tree(spool);
    return ls_test_store_teardown(state);
}

static void write_stall(struct ls_ring_writer *ring, uint64_t id, unsigned state, uint64_t ns) {
    struct ls_stall stall = {
        .id = id, .state = state, .start_ns = the.start_ns + id, .duration_ns = ns};
    stall.time_ns[LS_PHASE_TIMERS][LS_QUEUE_CALLBACK] = ns;
    ls_ring_write(ring, LS_RECORD_STALL, &stall, sizeof(stall));
}

static uint64_t write_frame(uint32_t line) {
    struct {
        struct ls_raw_frame frame;
        char text[8];
    } raw = {{.line = line, .name_size = 1, .file_size = 5}, "f/a.js"};
    return ls_ring_write(&the.samples, LS_RECORD_FRAMES, &raw, sizeof(raw));
}

static void write_sample(uint64_t stall, uint64_t frames) {
    struct ls_sample sample = {stall,        ls_monotonic_ns(), LS_MS,        frames,
                               LS_NO_RECORD, LS_NO_RECORD,      .syscall = -1};
    ls_ring_write(&the.samples, LS_RECORD_SAMPLE, &sample, sizeof(sample));
}

static void values_are_stored_once_across_restarts_and_wraps(void **state LS_UNUSED) {
    uint64_t seed = 5, count = 0, sum_ns = 0;
    for (int round = 0; round < 60; round++) {
        uint64_t longest_ns = 0;
        for (uint64_t left = 1 + ls_test_random(&seed) % 300; left; left--, count++) {
            uint64_t ns = 1 + ls_test_duration_ns(&seed) % LS_SECOND;
            ls_ledger_measure(&the.ledger, LS_METRIC_BUSY, ns);
            sum_ns += ns;
            longest_ns = LS_MAX(longest_ns, ns);
        }
        the.segment->buckets[LS_METRIC_BUSY].counts[0] += 900000000;
        count += 900000000;
        if (round % 3 == 0)
            restart();
        pass(LS_PASS_INTERVALS);
        uint64_t max_ns =
            (uint64_t)number("SELECT busy_max_ns FROM intervals WHERE tier = 0 ORDER BY id DESC");
        assert_in_range(max_ns, longest_ns - longest_ns / 45, longest_ns + longest_ns / 90);
    }
    assert_int_equal(number("SELECT sum(busy_count) FROM history"), count);
    assert_int_equal(number("SELECT sum(busy_sum_ns) FROM history"), sum_ns);
    assert_int_equal(number("SELECT count(*) FROM loops WHERE service = 'caf\xef\xbf\xbd.js'"), 1);
}

static void time_adds_up_when_work_in_progress_is_booked_elsewhere(void **state LS_UNUSED) {
    pass(LS_PASS_INTERVALS);
    ls_ledger_set_phase(&the.ledger, LS_PHASE_WAIT);
    ls_ledger_advance(&the.ledger, ls_monotonic_ns());
    pass(LS_PASS_INTERVALS);
    the.segment->status.end_ns = ls_monotonic_ns();
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT sum(wall_ns) FROM history"),
                     the.segment->status.end_ns - the.start_ns);
    assert_int_equal(number("SELECT end_ns - start_ns FROM loops WHERE NOT killed"),
                     the.segment->status.end_ns - the.start_ns);
    assert_int_equal(number("SELECT count(*) FROM cursors"), 0);
    assert_int_equal(rmdir(spool), 0);
}

static void a_killed_loops_stall_ends_at_its_last_heartbeat(void **state LS_UNUSED) {
    ls_ledger_set_phase(&the.ledger, LS_PHASE_TIMERS);
    write_stall(&the.samples, 1, LS_STALL_OPEN, LS_SECOND);
    the.segment->status.seen_ns = the.start_ns + 1 + 1500 * LS_MS;
    kill_loop();
    pass(LS_PASS_LAST);
    assert_int_equal(number("SELECT duration_ns FROM stalls WHERE state = 2"), 1500 * LS_MS);
    assert_int_equal(number("SELECT sum(timers_callback_ns) FROM history"), 1 + 1500 * LS_MS);
    assert_int_equal(number("SELECT killed FROM loops"), 1);
    assert_int_equal(number("SELECT count(*) FROM stalls WHERE settled"), 1);
}

static void a_late_open_record_does_not_reopen_a_stall(void **state LS_UNUSED) {
    write_stall(&the.samples, 1, LS_STALL_OPEN, 60 * LS_MS);
    pass(LS_PASS_RINGS);
    write_stall(&the.stalls, 1, LS_STALL_ENDED, 90 * LS_MS);
    write_stall(&the.samples, 1, LS_STALL_OPEN, 80 * LS_MS);
    for (int i = 0; i < 3; i++)
        pass(LS_PASS_INTERVALS);
    assert_int_equal(number("SELECT duration_ns FROM stalls WHERE id = 1 AND state = 1"),
                     90 * LS_MS);
    assert_int_equal(number("SELECT count(*) FROM stalls WHERE settled"), 1);
}

static void samples_wait_for_their_stall_and_are_refined(void **state LS_UNUSED) {
    the.segment->identity.threshold_ns = 60 * LS_SECOND;
    uint64_t rough = write_frame(3);
    write_sample(1, rough);
    pass(LS_PASS_RINGS);
    write_stall(&the.stalls, 1, LS_STALL_ENDED, 90 * LS_MS);
    write_sample(1, rough);
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT line FROM worst_stalls"), 3);

    restart();
    struct ls_refine refine = {1, rough, write_frame(7)};
    ls_ring_write(&the.samples, LS_RECORD_REFINE, &refine, sizeof(refine));
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT line FROM worst_stalls"), 7);
    assert_int_equal(number("SELECT sum(count) FROM stall_samples"), 2);
}

/* {"version":3,"sources":["a.ts"],"mappings":"AAIA"} */
static const char script[] = "f()\n//# sourceMappingURL=data:application/json;base64,"
                             "eyJ2ZXJzaW9uIjozLCJzb3VyY2VzIjpbImEudHMiXSwibWFwcGluZ3MiOiJBQUlBIn0=";

static void a_script_from_an_earlier_pass_gives_its_inline_map(void **state LS_UNUSED) {
    uint64_t position = ls_ring_write(&the.samples, LS_RECORD_SCRIPT, script, strlen(script));
    write_stall(&the.stalls, 1, LS_STALL_ENDED, 90 * LS_MS);
    pass(LS_PASS_RINGS);
    struct {
        struct ls_raw_frame frame;
        char text[8];
    } raw = {{position + 1, .line = 1, .column = 1, .name_size = 1, .file_size = 5}, "f/a.ts"};
    write_sample(1, ls_ring_write(&the.samples, LS_RECORD_FRAMES, &raw, sizeof(raw)));
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT line FROM worst_stalls"), 5);
}

/* The line of a stall in a script that only the segment's group can read: 5 if its map was. */
static int64_t line_in_a_script_of_the_group(mode_t spool_mode) {
    enum { USER = 1234, GROUP = 4321 };
    if (geteuid() != 0 || chown(spool, 0, GROUP) < 0)
        skip();
    struct {
        struct ls_raw_frame frame;
        char path[PATH_MAX];
    } raw = {.frame = {.line = 1, .column = 1}};
    char segment[PATH_MAX];
    ls_path_format(raw.path, "%s/a.js", the.test->folder);
    ls_path_format(segment, "%s/%d-%016" PRIx64 LS_SEGMENT_SUFFIX, spool, getpid(),
                   the.segment->identity.id);
    int fd = open(raw.path, O_WRONLY | O_CREAT, 0600);
    assert_true(write(fd, script, strlen(script)) > 0 && fchown(fd, 0, GROUP) == 0 &&
                fchmod(fd, 0640) == 0);
    close(fd);
    assert_true(chown(segment, USER, GROUP) == 0 && chmod(the.test->folder, 0755) == 0 &&
                chmod(spool, spool_mode) == 0);

    raw.frame.file_size = (uint16_t)strlen(raw.path);
    write_stall(&the.stalls, 1, LS_STALL_ENDED, 90 * LS_MS);
    write_sample(
        1, ls_ring_write(&the.samples, LS_RECORD_FRAMES, &raw, ls_raw_frame_bytes(&raw.frame)));
    pass(LS_PASS_RINGS);
    return number("SELECT line FROM frames");
}

static void files_are_read_with_the_rights_of_the_programs_group(void **state LS_UNUSED) {
    assert_int_equal(line_in_a_script_of_the_group(01733), 5);
}

static void a_setgid_spool_does_not_lend_its_group(void **state LS_UNUSED) {
    assert_int_equal(line_in_a_script_of_the_group(03733), 1);
}

static void what_a_ring_loses_is_counted(void **state LS_UNUSED) {
    write_stall(&the.samples, 1, LS_STALL_OPEN, LS_MS);
    uint64_t overwritten = write_frame(1);
    pass(LS_PASS_RINGS);
    for (uint64_t id = 1; id <= 5000; id++)
        write_stall(&the.stalls, id, LS_STALL_ENDED, LS_MS);
    while (the.samples.tail <= overwritten)
        write_frame(2);
    write_sample(5000, overwritten);
    pass(LS_PASS_RINGS);
    int64_t lost = number("SELECT count FROM drops WHERE what = 'stalls'");
    assert_true(lost > 0);
    assert_int_equal(number("SELECT count(*) FROM stalls WHERE state = 1"), 5000 - lost + 1);
    assert_int_equal(number("SELECT value FROM counters WHERE label = 'stacks'"), 1);
}

static void in_a_storm_each_stack_is_kept_or_counted(void **state LS_UNUSED) {
    write_stall(&the.stalls, 1, LS_STALL_ENDED, LS_SECOND);
    for (uint32_t line = 1; line <= 10000; line++)
        write_sample(1, write_frame(line));
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT sum(count) FROM stall_samples"), 10000);
    assert_int_equal(number("SELECT count(*) FROM stacks") +
                         number("SELECT count FROM drops WHERE what = 'stacks'"),
                     10000);
}

static void an_iteration_that_spans_two_passes_is_one_row(void **state LS_UNUSED) {
    for (unsigned phase = LS_PHASE_POLL; phase <= LS_PHASE_CHECK; phase++) {
        struct ls_span span = {
            the.start_ns + phase * 100, {70, 30}, .iteration = 9, .phase = phase};
        ls_ring_write(&the.ledger.span_ring, LS_RECORD_SPANS, &span, sizeof(span));
        pass(LS_PASS_RINGS);
    }
    assert_int_equal(number("SELECT count(*) FROM iterations"), 1);
    assert_int_equal(
        number("SELECT end_ns - start_ns FROM iterations WHERE poll_ns = 100 AND check_ns = 100"),
        200);
}

static void a_pass_that_fails_loses_nothing(void **state LS_UNUSED) {
    pass(LS_PASS_INTERVALS);
    ls_ledger_measure(&the.ledger, LS_METRIC_BUSY, LS_MS);
    write_stall(&the.stalls, 1, LS_STALL_ENDED, LS_MS);
    kill_loop();
    ls_sql_script(
        the.test->store,
        "CREATE TEMP TRIGGER refuse BEFORE UPDATE ON runs BEGIN SELECT raise(ABORT, 'no'); END");
    assert_true(ls_collector_pass(the.collector, LS_PASS_INTERVALS, 0, NULL) < 0);
    ls_sql_script(the.test->store, "DROP TRIGGER refuse");
    pass(LS_PASS_INTERVALS);
    assert_int_equal(number("SELECT sum(busy_count) FROM history"), 1);
    assert_int_equal(number("SELECT count(*) FROM stalls"), 1);
}

static void a_loop_whose_segment_is_gone_is_ended(void **state LS_UNUSED) {
    write_stall(&the.samples, 1, LS_STALL_OPEN, LS_SECOND);
    pass(LS_PASS_INTERVALS);
    ls_remove_tree(spool);
    mkdir(spool, 0700);
    restart();
    pass(LS_PASS_INTERVALS);
    assert_int_equal(number("SELECT end_ns FROM loops"), number("SELECT max(end_ns) FROM history"));
    assert_int_equal(number("SELECT state FROM stalls"), LS_STALL_CUT);
}

static void scribbled_buckets_end_the_loop_and_keep_its_past(void **state LS_UNUSED) {
    ls_ledger_measure(&the.ledger, LS_METRIC_BUSY, LS_MS);
    pass(LS_PASS_INTERVALS);
    memset(&the.segment->buckets[LS_METRIC_BUSY], 0xa5, sizeof(the.segment->buckets[0]));
    ls_ledger_measure(&the.ledger, LS_METRIC_BUSY, LS_MS);
    pass(LS_PASS_INTERVALS);
    pass(LS_PASS_INTERVALS);
    assert_int_equal(the.problems, 1);
    assert_int_equal(number("SELECT sum(busy_count) FROM history"), 1);
    assert_int_equal(number("SELECT count(*) FROM loops WHERE end_ns AND note LIKE '%damaged%'"),
                     1);
}

/* Makes the loop's clock read `now_ns`, and returns its start on ours. */
static uint64_t move_clock(uint64_t now_ns) {
    uint64_t start_ns = the.start_ns, ahead_ns = now_ns - ls_monotonic_ns();
    the.start_ns += ahead_ns;
    the.segment->clock_skew_ns = ls_clock_skew_ns() + (int64_t)ahead_ns;
    the.segment->identity.start_ns = the.start_ns;
    the.segment->activity.since_ns = the.segment->status.seen_ns = the.start_ns;
    return start_ns;
}

static void assert_times_are_converted(uint64_t now_ns) {
    uint64_t start_ns = move_clock(now_ns);
    struct ls_span span = {the.start_ns + 7, {100}, .iteration = 1};
    struct ls_sample sample = {
        1, the.start_ns + 9, LS_MS, LS_NO_RECORD, LS_NO_RECORD, LS_NO_RECORD, .syscall = -1};
    write_stall(&the.samples, 1, LS_STALL_OPEN, LS_SECOND);
    ls_ring_write(&the.samples, LS_RECORD_SAMPLE, &sample, sizeof(sample));
    ls_ring_write(&the.ledger.span_ring, LS_RECORD_SPANS, &span, sizeof(span));
    pass(LS_PASS_INTERVALS);
    assert_int_equal(the.problems, 0);
    assert_in_range(number("SELECT max(end_ns) FROM history"), start_ns + 2 * LS_SECOND,
                    ls_monotonic_ns());

    restart();
    uint64_t length_ns = ls_monotonic_ns() - start_ns;
    the.segment->status.seen_ns = the.start_ns + length_ns;
    kill_loop();
    pass(LS_PASS_LAST);
    assert_int_equal(number("SELECT start_ns FROM loops"), start_ns);
    assert_int_equal(number("SELECT end_ns FROM loops"), start_ns + length_ns);
    assert_int_equal(number("SELECT min(start_ns) FROM history"), start_ns);
    assert_int_equal(number("SELECT start_ns FROM stalls"), start_ns + 1);
    assert_int_equal(number("SELECT duration_ns FROM stalls"), length_ns - 1);
    assert_int_equal(number("SELECT start_ns FROM iterations"), start_ns + 7);
    assert_int_equal(number("SELECT first_ns FROM stall_samples"), start_ns + 9);
}

static void a_clock_that_is_a_century_ahead_is_converted(void **state LS_UNUSED) {
    assert_times_are_converted(LS_SECOND * 3600 * 24 * 365 * 100);
}

static void a_clock_that_is_behind_is_converted(void **state LS_UNUSED) {
    assert_times_are_converted(3 * LS_SECOND);
}

static void a_skew_that_cannot_be_right_condemns_its_segment(void **state LS_UNUSED) {
    const int64_t skews_ns[] = {INT64_MIN, INT64_MAX, -(int64_t)(2 * ls_wall_ns()),
                                (int64_t)ls_wall_ns()};
    for (size_t i = 0; i < LS_COUNTOF(skews_ns); i++) {
        the.segment->clock_skew_ns = skews_ns[i];
        pass(LS_PASS_INTERVALS);
        assert_int_equal(the.problems, i + 1);
        kill_loop();
        the.segment = ls_segment_create(&(struct ls_identity){.start_ns = the.start_ns});
    }
    assert_int_equal(number("SELECT count(*) FROM loops"), 0);

    pass(LS_PASS_INTERVALS);
    the.segment->clock_skew_ns++;
    pass(LS_PASS_INTERVALS);
    assert_int_equal(number("SELECT count(*) FROM loops WHERE note LIKE '%damaged%'"), 1);
}

/* Another loop that started with the first. Tests name it by its script. */
static struct ls_segment *start_loop(const char *script_name, pid_t pid, pid_t parent,
                                     enum ls_thread thread) {
    struct ls_identity identity = {.pid = (uint32_t)pid,
                                   .parent_pid = (uint32_t)parent,
                                   .thread = thread,
                                   .start_ns = the.start_ns};
    snprintf(identity.script, sizeof(identity.script), "%s", script_name);
    struct ls_segment *segment = ls_segment_create(&identity);
    assert_non_null(segment);
    segment->clock_skew_ns = ls_clock_skew_ns();
    return segment;
}

static void kill_child(const char *script_name, pid_t parent) {
    unmap(start_loop(script_name, CHILD, parent, LS_THREAD_MAIN));
}

static void end_loop(struct ls_segment *segment) {
    segment->status.end_ns = ls_monotonic_ns();
    unmap(segment);
}

static void write_death(uint64_t time_ns, uint32_t pid, uint32_t signal) {
    struct ls_death death = {time_ns, pid, signal};
    ls_ring_write(&the.stalls, LS_RECORD_DEATH, &death, sizeof(death));
}

/* 0 if it has none. */
static int64_t signal_of(const char *script_name) {
    char sql[128];
    snprintf(sql, sizeof(sql), "SELECT coalesce(exit_signal, 0) + 1 FROM loops WHERE script = '%s'",
             script_name);
    return number(sql) - 1;
}

static void a_death_goes_to_the_loops_that_it_cut_off(void **state LS_UNUSED) {
    struct ls_segment *main_loop = start_loop("main", CHILD, PARENT, LS_THREAD_MAIN);
    struct ls_segment *worker = start_loop("worker", CHILD, PARENT, LS_THREAD_WORKER);
    end_loop(start_loop("finished", CHILD, PARENT, LS_THREAD_WORKER));
    unmap(start_loop("sibling", CHILD + 1, PARENT, LS_THREAD_MAIN));
    kill_child("another's", PARENT - 1);
    pass(LS_PASS_RINGS);
    unmap(main_loop);
    unmap(worker);
    pass(LS_PASS_RINGS);
    write_death(ls_monotonic_ns(), CHILD, SIGSEGV);
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("main"), SIGSEGV);
    assert_int_equal(signal_of("worker"), SIGSEGV);
    assert_int_equal(number("SELECT count(exit_signal) FROM loops"), 2);
}

static void a_crash_just_after_the_last_loop_counts(void **state LS_UNUSED) {
    end_loop(start_loop("child", CHILD, PARENT, LS_THREAD_MAIN));
    write_death(ls_monotonic_ns(), CHILD, SIGABRT);
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("child"), SIGABRT);
}

static void a_pid_that_is_used_again_keeps_each_death_apart(void **state LS_UNUSED) {
    struct ls_segment *exited = start_loop("exited", CHILD, PARENT, LS_THREAD_MAIN);
    exited->identity.start_ns = exited->activity.since_ns = exited->status.seen_ns =
        exited->status.end_ns = the.start_ns - 2 * LS_SECOND;
    unmap(exited);
    write_death(ls_monotonic_ns(), CHILD, SIGHUP); /* Of a child without a loop. */

    for (int i = 0; i < 2; i++) {
        struct ls_segment *segment =
            start_loop(i ? "second" : "first", CHILD, PARENT, LS_THREAD_MAIN);
        segment->status.seen_ns = ls_monotonic_ns();
        unmap(segment);
        write_death(ls_monotonic_ns(), CHILD, i ? SIGTERM : SIGSEGV);
    }
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("exited"), 0);
    assert_int_equal(signal_of("first"), SIGSEGV);
    assert_int_equal(signal_of("second"), SIGTERM);
}

static void a_death_is_not_given_to_a_twin_in_another_namespace(void **state LS_UNUSED) {
    struct ls_segment *twin_parent = start_loop("twin parent", PARENT, 0, LS_THREAD_MAIN);
    struct ls_segment *twin = start_loop("twin", CHILD, PARENT, LS_THREAD_MAIN);
    kill_child("child", PARENT);
    write_death(ls_monotonic_ns(), CHILD, SIGSEGV);
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("child"), SIGSEGV);

    end_loop(twin);
    write_death(ls_monotonic_ns(), CHILD, SIGTERM);
    pass(LS_PASS_RINGS);

    kill_child("one", PARENT);
    kill_child("or the other", PARENT);
    write_death(ls_monotonic_ns(), CHILD, SIGKILL);
    pass(LS_PASS_LAST);
    assert_int_equal(number("SELECT count(exit_signal) FROM loops"), 1);
    unmap(twin_parent);
}

static void a_death_during_a_pass_waits_for_the_next(void **state LS_UNUSED) {
    write_death(ls_monotonic_ns() + 30 * LS_SECOND, CHILD, SIGSEGV); /* Taken to be now. */
    pass(LS_PASS_RINGS);
    kill_child("child", PARENT);
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("child"), SIGSEGV);
}

static void a_death_is_dated_by_its_reapers_clock(void **state LS_UNUSED) {
    kill_child("child", PARENT);
    move_clock(3 * LS_SECOND);
    write_death(the.start_ns + 2 * LS_SECOND, CHILD, SIGSEGV);
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("child"), SIGSEGV);
}

static void a_death_survives_a_pass_that_fails(void **state LS_UNUSED) {
    kill_child("reaped by the loop", PARENT);
    pass(LS_PASS_RINGS);
    write_death(ls_monotonic_ns(), CHILD, SIGSEGV);
    unmap(start_loop("reaped by us", CHILD + 1, 1, LS_THREAD_MAIN));
    ls_collector_add_death(the.collector, CHILD + 1, SIGBUS);
    ls_sql_script(
        the.test->store,
        "CREATE TEMP TRIGGER refuse BEFORE UPDATE ON runs BEGIN SELECT raise(ABORT, 'no'); END");
    assert_true(ls_collector_pass(the.collector, LS_PASS_INTERVALS, 0, NULL) < 0);
    ls_sql_script(the.test->store, "DROP TRIGGER refuse");
    pass(LS_PASS_INTERVALS);
    assert_int_equal(signal_of("reaped by the loop"), SIGSEGV);
    assert_int_equal(signal_of("reaped by us"), SIGBUS);
}

static void a_death_that_cannot_be_right_condemns_its_segment(void **state LS_UNUSED) {
    uint64_t now_ns = ls_monotonic_ns();
    const struct ls_death deaths[] = {{now_ns, CHILD, 0},           {now_ns, CHILD, 1000},
                                      {now_ns, 0, SIGSEGV},         {now_ns, UINT32_MAX, SIGSEGV},
                                      {UINT64_MAX, CHILD, SIGSEGV}, {now_ns, CHILD, SIGSEGV}};
    kill_child("child", PARENT);
    for (size_t i = 0; i < LS_COUNTOF(deaths); i++) {
        struct ls_segment *parent = start_loop("parent", PARENT, 1, LS_THREAD_MAIN);
        bool cut_short = i == LS_COUNTOF(deaths) - 1;
        ls_ring_writer_init(&the.stalls, parent, LS_RING_STALLS);
        ls_ring_write(&the.stalls, LS_RECORD_DEATH, &deaths[i], sizeof(*deaths) - cut_short);
        pass(LS_PASS_LAST);
        assert_int_equal(the.problems, i + 1);
        unmap(parent);
    }
    assert_int_equal(signal_of("child"), 0);
}

/* Call before making its segments, whose locks it would inherit. */
static pid_t start_process(void) {
    pid_t pid = fork();
    if (pid == 0) {
        alarm(60);
        pause();
        _exit(0);
    }
    assert_true(pid > 0);
    return pid;
}

static void kill_process(pid_t pid) {
    siginfo_t info;
    assert_true(kill(pid, SIGKILL) == 0 && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) == 0);
}

static bool kernel_keeps_exits(void) {
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.15") >= 0;
}

static int count_pidfds(void) {
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        char target[64] = "";
        count += readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0 &&
                 strstr(target, "pidfd");
    }
    assert_true(directory && closedir(directory) == 0);
    return count;
}

static void the_kernel_tells_of_a_death_once_the_parent_has_reaped(void **state LS_UNUSED) {
    pid_t pid = start_process();
    struct ls_segment *main_loop = start_loop("main", pid, getpid(), LS_THREAD_MAIN);
    struct ls_segment *worker = start_loop("worker", pid, getpid(), LS_THREAD_WORKER);
    pass(LS_PASS_RINGS);
    assert_int_equal(count_pidfds(), kernel_keeps_exits());
    unmap(main_loop);
    unmap(worker);
    kill_process(pid);
    pass(LS_PASS_RINGS);
    pass(LS_PASS_RINGS);
    waitpid(pid, NULL, 0);
    pass(LS_PASS_RINGS);
    assert_int_equal(signal_of("main"), kernel_keeps_exits() ? SIGKILL : 0);
    assert_int_equal(signal_of("worker"), signal_of("main"));
    assert_int_equal(count_pidfds(), 0);
}

static void a_stranger_with_the_same_pid_lends_no_signal(void **state LS_UNUSED) {
    enum { DIES_BEFORE, DIES_AFTER, HAS_ANOTHER_PARENT, WAS_DEAD, COUNT };
    pid_t pids[COUNT];
    struct ls_segment *segments[COUNT];
    for (int i = 0; i < COUNT; i++)
        pids[i] = start_process();
    for (int i = 0; i < COUNT; i++)
        segments[i] =
            start_loop("a", pids[i], i == HAS_ANOTHER_PARENT ? PARENT : getpid(), LS_THREAD_MAIN);
    kill_process(pids[WAS_DEAD]);
    pass(LS_PASS_RINGS);
    unmap(segments[WAS_DEAD]);
    kill_process(pids[DIES_BEFORE]);
    pass(LS_PASS_RINGS);
    for (int i = 0; i < WAS_DEAD; i++)
        unmap(segments[i]);
    kill_process(pids[HAS_ANOTHER_PARENT]);
    pass(LS_PASS_RINGS);
    kill_process(pids[DIES_AFTER]);
    for (int i = 0; i < COUNT; i++)
        waitpid(pids[i], NULL, 0);
    pass(LS_PASS_LAST);
    assert_int_equal(number("SELECT count(*) FROM loops WHERE killed AND exit_signal IS NULL"),
                     COUNT);
    assert_int_equal(count_pidfds(), 0);
}

static void an_older_kernel_costs_no_descriptors(void **state LS_UNUSED) {
    int usual = personality(0xffffffff);
    assert_true(personality((unsigned long)usual | UNAME26) >= 0);
    restart();
    personality((unsigned long)usual);
    struct ls_segment *segment = start_loop("a", getpid(), getppid(), LS_THREAD_MAIN);
    pass(LS_PASS_RINGS);
    assert_int_equal(count_pidfds(), 0);
    unmap(segment);
}

static void segments_come_first_when_descriptors_run_short(void **state LS_UNUSED) {
    enum { MOST = 32 };
    struct rlimit usual;
    struct ls_segment *segments[MOST - 1];
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * MOST, usual.rlim_max}), 0);
    for (size_t i = 0; i < LS_COUNTOF(segments); i++) {
        segments[i] = start_loop("a", getpid(), getppid(), LS_THREAD_WORKER);
        pass(LS_PASS_RINGS);
        assert_int_equal(count_pidfds(), kernel_keeps_exits() && i < MOST - 2);
    }
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(ls_collector_census(the.collector).live, MOST);
    for (size_t i = 0; i < LS_COUNTOF(segments); i++)
        unmap(segments[i]);
}

static void write_labelled(struct ls_ring_writer *ring, enum ls_record_type type, const void *body,
                           size_t size) {
    char payload[1024];
    struct ls_record_label label = {"route", "/checkout/:id/and/a/name/as/long/as/a/whole/span", 5,
                                    48};
    size_t labels_size =
        ls_label_put(mempcpy(payload, body, size), 0, sizeof(payload) - size, label);
    uint64_t position = ls_ring_write(ring, type, payload, size + labels_size);
    ((struct ls_record *)(ring->bytes + position))->labels_size = (uint16_t)labels_size;
}

static void unknown_records_longer_records_and_labels_are_passed_over(void **state LS_UNUSED) {
    struct {
        struct ls_stall stall;
        char more[24];
    } longer = {{.id = 1, .state = LS_STALL_ENDED, .start_ns = the.start_ns}, "not known here"};
    ls_ring_write(&the.stalls, LS_RECORD_RETURN + 100, "new", 3);
    write_labelled(&the.stalls, LS_RECORD_STALL, &longer, sizeof(longer));
    struct ls_span span = {the.start_ns, {100}, .iteration = 1};
    write_labelled(&the.ledger.span_ring, LS_RECORD_SPANS, &span, sizeof(span));
    struct ls_sample sample = {
        1, the.start_ns, LS_MS, write_frame(3), LS_NO_RECORD, LS_NO_RECORD, .syscall = -1};
    write_labelled(&the.samples, LS_RECORD_SAMPLE, &sample, LS_SAMPLE_LEAST_BYTES);
    pass(LS_PASS_RINGS);
    assert_int_equal(the.problems, 0);
    assert_int_equal(number("SELECT line FROM worst_stalls"), 3);
    assert_int_equal(number("SELECT count(*) FROM iterations"), 1);
    assert_int_equal(number("SELECT count(*) FROM drops"), 0);
}

static void labels_are_read_only_as_far_as_they_are_whole(void **state LS_UNUSED) {
    struct {
        struct ls_record record;
        char body[3], labels[16];
    } whole;
    size_t used = ls_label_put(whole.labels, 0, 16, (struct ls_record_label){"m", "GET", 1, 3}),
           at = 0;
    used = ls_label_put(whole.labels, used, 16, (struct ls_record_label){"route", "/cart", 5, 5});
    used = ls_label_put(whole.labels, used, 16, (struct ls_record_label){"id", "", 2, 0});
    whole.record = (struct ls_record){.size = 3 + used, .labels_size = used};
    assert_int_equal(ls_record_body_size(&whole.record), 3);

    struct ls_record_label label = {0};
    assert_true(ls_label_next(&whole.record, &at, &label) && label.value_size == 3);
    assert_memory_equal(label.value, "GET", 3);
    assert_true(ls_label_next(&whole.record, &at, &label) && label.key_size == 2);
    assert_memory_equal(label.key, "id", 2);
    assert_false(ls_label_next(&whole.record, &at, &label));

    at = 0;
    whole.labels[1] = 8;
    assert_false(ls_label_next(&whole.record, &at, &label));
    whole.record.labels_size = 100;
    assert_false(ls_label_next(&whole.record, &at, &label));
    assert_int_equal(ls_record_body_size(&whole.record), 0);
}

static void a_newer_segment_loses_only_the_records_that_we_cannot_read(void **state LS_UNUSED) {
    the.segment->identity.version = LS_SEGMENT_VERSION + 1;
    the.segment->identity.oldest_reader = LS_SEGMENT_VERSION;
    write_stall(&the.stalls, 1, LS_STALL_CUT + 1, LS_MS);
    write_stall(&the.stalls, 2, LS_STALL_ENDED, LS_MS);
    pass(LS_PASS_RINGS);
    assert_int_equal(the.problems, 0);
    assert_int_equal(number("SELECT sum(number) FROM stalls"), 2);
    assert_int_equal(number("SELECT count FROM drops WHERE what = 'stalls'"), 1);
}

static void a_segment_that_is_too_new_is_named_once_and_left(void **state LS_UNUSED) {
    write_stall(&the.stalls, 1, LS_STALL_ENDED, LS_MS);
    pass(LS_PASS_RINGS);
    write_stall(&the.stalls, 2, LS_STALL_ENDED, LS_MS);
    the.segment->identity.version = the.segment->identity.oldest_reader = LS_SEGMENT_VERSION + 1;
    for (int i = 0; i < 2; i++) {
        restart();
        pass(LS_PASS_INTERVALS);
        pass(LS_PASS_INTERVALS);
    }
    assert_int_equal(the.problems, 2);
    assert_int_equal(number("SELECT sum(count) FROM drops WHERE what = 'segments'"), 1);
    assert_int_equal(
        number("SELECT pid FROM notes WHERE program LIKE 'caf%.js' AND reason LIKE '%newer%'"),
        PARENT);

    /* A collector that can read it goes on from where the last such one stopped. */
    the.segment->identity.oldest_reader = 0;
    restart();
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT count(*) FROM stalls WHERE loop_id = 1"), 2);
}

static void put_number(char *image, size_t offset, uint64_t value, size_t size) {
    memcpy(image + offset, &value, size);
}

/* Appends a record of whole words to the ring that is described at `ring`. */
static uint64_t put_record(char *image, size_t ring, uint32_t type, const uint64_t *words,
                           size_t count) {
    static uint64_t sequence;
    uint64_t offset, head;
    memcpy(&offset, image + ring, 8);
    memcpy(&head, image + ring + 16, 8);
    sequence = head ? sequence + 1 : 0;
    put_number(image, offset + head, count * 8, 4);
    put_number(image, offset + head + 4, type, 4);
    put_number(image, offset + head + 8, sequence, 8);
    memcpy(image + offset + head + 16, words, count * 8);
    put_number(image, ring + 16, head + 16 + count * 8, 8);
    return head;
}

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8
#define HALVES(low, high) ((low) | (uint64_t)(high) << 32)

/* The offsets are those of the first release, and must not be derived from today's structs. */
static void a_segment_of_version_1_is_read_whole(void **state LS_UNUSED) {
    enum { RINGS = 1296, RING = 40, ACTIVITY = 1472, BUSY_SUM = 1992, BUSY_COUNTS = 85120 };
    enum { SIZE = 149696, RING_SIZE = 1024, BUCKET_OF_90_MS = 657 };
    static char image[SIZE + 3 * RING_SIZE];
    uint64_t start_ns = the.start_ns, busy_ns = 90 * LS_MS;
    const uint64_t fields[][3] = {
        {0, 0x65706f63736c736c, 8},
        {8, 1, 4}, /* magic, version */
        {16, 77, 8},
        {24, CHILD, 4}, /* id, pid */
        {40, start_ns, 8},
        {48, ls_wall_ns() - 2 * LS_SECOND, 8}, /* start_ns, start_wall_ns */
        {1024, start_ns + busy_ns, 8},
        {1032, 1, 4}, /* end_ns, measures */
        {ACTIVITY, start_ns + busy_ns, 8},
        {ACTIVITY + 56, busy_ns, 8}, /* since_ns, timers */
        {BUSY_SUM, busy_ns, 8},
        {BUSY_SUM + 8, busy_ns, 8}, /* sum_ns, max_ns */
        {BUSY_COUNTS + 4 * BUCKET_OF_90_MS, 1, 4},
    };
    for (size_t i = 0; i < LS_COUNTOF(fields); i++)
        put_number(image, fields[i][0], fields[i][1], fields[i][2]);
    stpcpy(image + 120, "old");
    stpcpy(image + 1040, "Its own words.");
    for (size_t i = 0; i < 3; i++) {
        put_number(image, RINGS + i * RING, SIZE + i * RING_SIZE, 8);
        put_number(image, RINGS + i * RING + 8, RING_SIZE, 8);
    }

    const uint64_t stall[61] = {1, HALVES(0, 1), start_ns, busy_ns, busy_ns, [60] = 42};
    put_record(image, RINGS, 1, stall, LS_COUNTOF(stall));
    put_record(image, RINGS, 2, WORDS(1, 6));                                 /* Victims. */
    put_record(image, RINGS + RING, 3, WORDS(start_ns, busy_ns, 0, 0, 0, 1)); /* A span. */
    uint64_t text, ring = RINGS + 2 * RING;
    memcpy(&text, "f/a.js\0", sizeof(text));
    uint64_t rough = put_record(image, ring, 6, WORDS(0, 3, HALVES(1 | 5 << 16, 1 << 8), text));
    put_record(image, ring, 4, WORDS(1, start_ns, LS_MS, rough, -1, -1, 0, HALVES(0, UINT32_MAX)));
    uint64_t exact = put_record(image, ring, 6, WORDS(0, 7, HALVES(1 | 5 << 16, 0), text));
    put_record(image, ring, 5, WORDS(1, rough, exact));

    char path[PATH_MAX];
    ls_path_format(path, "%s/1-1" LS_SEGMENT_SUFFIX, spool);
    int fd = creat(path, 0600);
    assert_true(write(fd, image, sizeof(image)) == sizeof(image) && close(fd) == 0);
    pass(LS_PASS_LAST);
    assert_int_equal(the.problems + number("SELECT count(*) FROM drops"), 0);
    assert_int_equal(number("SELECT pid FROM loops WHERE service = 'old' AND NOT killed"
                            " AND note = 'Its own words.'"),
                     CHILD);
    assert_int_equal(number("SELECT timers_callback_ns FROM history WHERE busy_count = 1"),
                     busy_ns);
    assert_int_equal(
        number("SELECT duration_ns FROM stalls WHERE io_events = 6 AND timer_late_ns = 42"),
        busy_ns);
    assert_int_equal(number("SELECT timers_ns FROM iterations"), busy_ns);
    assert_int_equal(number("SELECT line FROM worst_stalls WHERE function = 'f'"), 7);
}

static void a_return_gives_the_callers_of_earlier_samples_their_lines(void **state LS_UNUSED) {
    struct {
        struct ls_raw_frame frame;
        char text[8];
    } raw[2] = {{{.name_size = 1, .file_size = 5}, "f/a.js"},
                {{.name_size = 1, .file_size = 5}, "g/a.js"}};
    uint64_t frames = ls_ring_write(&the.samples, LS_RECORD_FRAMES, raw, sizeof(raw));
    for (uint64_t id = 1; id <= 2; id++) {
        write_stall(&the.stalls, id, LS_STALL_ENDED, 90 * LS_MS);
        write_sample(id, frames);
    }
    pass(LS_PASS_RINGS);
    write_sample(1, frames);
    raw[0].frame.line = 4;
    raw[1].frame.line = 9;
    uint64_t later = ls_ring_write(&the.samples, LS_RECORD_FRAMES, raw, sizeof(raw));
    /* Then one of no stall, one whose later stack is gone, and one whose first is. */
    const struct ls_return calls[] = {
        {1, frames, later}, {0, frames, later}, {2, frames, LS_NO_RECORD}, {2, frames + 8, later}};
    for (size_t i = 0; i < LS_COUNTOF(calls); i++)
        ls_ring_write(&the.samples, LS_RECORD_RETURN, &calls[i], sizeof(*calls));
    pass(LS_PASS_RINGS);
    assert_int_equal(
        number("SELECT sum(count * (stall_id = 1) * line + (stall_id = 2) * line * 100)"
               " FROM stall_samples JOIN stacks s ON s.id = stack_id,"
               " json_each(s.frames) j JOIN frames f ON f.id = j.value"),
        2 * 9);
    assert_int_equal(number("SELECT count(*) FROM drops"), 0);
}

/* A pass that cannot write has by then read the script's map, so it is still applied. */
static void stacks_are_resolved_without_the_write_lock(void **state LS_UNUSED) {
    struct {
        struct ls_raw_frame frame;
        char path[PATH_MAX];
    } raw = {.frame = {.line = 1, .column = 1}};
    ls_path_format(raw.path, "%s/a.js", the.test->folder);
    raw.frame.file_size = (uint16_t)strlen(raw.path);
    int fd = creat(raw.path, 0600);
    assert_true(write(fd, script, strlen(script)) > 0 && close(fd) == 0);
    write_stall(&the.stalls, 1, LS_STALL_ENDED, 90 * LS_MS);
    write_sample(
        1, ls_ring_write(&the.samples, LS_RECORD_FRAMES, &raw, ls_raw_frame_bytes(&raw.frame)));

    struct ls_store *other;
    assert_int_equal(ls_store_open(the.test->path, LS_STORE_WRITE, &other, NULL), 0);
    ls_store_begin(other, LS_STORE_WRITE);
    sqlite3_busy_timeout(the.test->store->db, 0);
    assert_int_equal(ls_collector_pass(the.collector, LS_PASS_RINGS, 0, NULL), -EBUSY);
    ls_test_commit(other);
    ls_store_close(other);
    assert_int_equal(unlink(raw.path), 0);

    /* What it writes meanwhile, and its end, wait for the pass after. */
    write_stall(&the.stalls, 2, LS_STALL_ENDED, LS_MS);
    kill_loop();
    pass(LS_PASS_LAST);
    assert_int_equal(number("SELECT line FROM worst_stalls WHERE id = 1"), 5);
    assert_true(ls_collector_census(the.collector).backlog);
    assert_int_equal(number("SELECT count(end_ns) FROM loops"), 0);
    pass(LS_PASS_LAST);
    assert_int_equal(number("SELECT count(*) FROM stalls"), 2);
    assert_int_equal(number("SELECT sum(count) FROM stall_samples"), 1);
    assert_int_equal(number("SELECT count(end_ns) FROM loops"), 1);
}

static void what_does_not_fit_in_one_pass_waits_for_the_next(void **state LS_UNUSED) {
    enum { SAMPLES = 200, DEPTH = 200 };
    static struct {
        struct ls_raw_frame frame;
        char text[1000];
    } deep[DEPTH];
    for (size_t i = 0; i < DEPTH; i++) {
        deep[i].frame = (struct ls_raw_frame){.file_size = sizeof(deep->text)};
        memset(deep[i].text, 'a', sizeof(deep->text));
    }
    ls_collector_close(the.collector);
    struct ls_collector_options options = {the.test->store, the.test->run, spool, .frugal = false};
    assert_int_equal(ls_collector_open(&options, &the.collector, NULL), 0);
    write_stall(&the.stalls, 1, LS_STALL_ENDED, LS_SECOND);
    struct ls_sample sample = {1,
                               the.start_ns,
                               LS_MS,
                               ls_ring_write(&the.samples, LS_RECORD_FRAMES, deep, sizeof(deep)),
                               LS_NO_RECORD,
                               .syscall = -1};
    for (; sample.maps < SAMPLES; sample.maps++) /* So that each is resolved afresh. */
        ls_ring_write(&the.samples, LS_RECORD_SAMPLE, &sample, LS_SAMPLE_LEAST_BYTES);
    kill_loop();
    pass(LS_PASS_LAST);
    assert_true(ls_collector_census(the.collector).backlog);
    pass(LS_PASS_LAST);
    assert_false(ls_collector_census(the.collector).backlog);
    assert_int_equal(number("SELECT count FROM stall_samples WHERE stack_id"), SAMPLES);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    if (!mkdtemp(spool) || setenv(LS_ENV_SPOOL, spool, 1) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        TEST(values_are_stored_once_across_restarts_and_wraps),
        TEST(time_adds_up_when_work_in_progress_is_booked_elsewhere),
        TEST(a_killed_loops_stall_ends_at_its_last_heartbeat),
        TEST(a_late_open_record_does_not_reopen_a_stall),
        TEST(samples_wait_for_their_stall_and_are_refined),
        TEST(a_script_from_an_earlier_pass_gives_its_inline_map),
        TEST(files_are_read_with_the_rights_of_the_programs_group),
        TEST(a_setgid_spool_does_not_lend_its_group),
        TEST(what_a_ring_loses_is_counted),
        TEST(in_a_storm_each_stack_is_kept_or_counted),
        TEST(an_iteration_that_spans_two_passes_is_one_row),
        TEST(a_pass_that_fails_loses_nothing),
        TEST(a_loop_whose_segment_is_gone_is_ended),
        TEST(scribbled_buckets_end_the_loop_and_keep_its_past),
        TEST(a_clock_that_is_a_century_ahead_is_converted),
        TEST(a_clock_that_is_behind_is_converted),
        TEST(a_skew_that_cannot_be_right_condemns_its_segment),
        TEST(a_death_goes_to_the_loops_that_it_cut_off),
        TEST(a_crash_just_after_the_last_loop_counts),
        TEST(a_pid_that_is_used_again_keeps_each_death_apart),
        TEST(a_death_is_not_given_to_a_twin_in_another_namespace),
        TEST(a_death_during_a_pass_waits_for_the_next),
        TEST(a_death_is_dated_by_its_reapers_clock),
        TEST(a_death_survives_a_pass_that_fails),
        TEST(a_death_that_cannot_be_right_condemns_its_segment),
        TEST(the_kernel_tells_of_a_death_once_the_parent_has_reaped),
        TEST(a_stranger_with_the_same_pid_lends_no_signal),
        TEST(an_older_kernel_costs_no_descriptors),
        TEST(segments_come_first_when_descriptors_run_short),
        TEST(unknown_records_longer_records_and_labels_are_passed_over),
        TEST(labels_are_read_only_as_far_as_they_are_whole),
        TEST(a_newer_segment_loses_only_the_records_that_we_cannot_read),
        TEST(a_segment_that_is_too_new_is_named_once_and_left),
        TEST(a_segment_of_version_1_is_read_whole),
        TEST(a_return_gives_the_callers_of_earlier_samples_their_lines),
        TEST(stacks_are_resolved_without_the_write_lock),
        TEST(what_does_not_fit_in_one_pass_waits_for_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
