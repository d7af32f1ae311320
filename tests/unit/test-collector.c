/* The collector, on segments that the recorder's own code creates and these tests fill. */
#include "store-support.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/collector.h"
#include "core/clock.h"
#include "core/spool.h"
#include "recorder/ledger.h"
#include "recorder/segment-file.h"

/* One for all tests: the recorder looks for its spool once. */
static char spool[] = "/tmp/loopscope-test-XXXXXX";

static struct {
    struct ls_test_store *test;
    struct ls_collector *collector;
    struct ls_segment *segment;
    struct ls_ledger ledger;
    struct ls_ring_writer stalls, samples;
    uint64_t start_ns;
    unsigned settled, problems;
} the;

static void on_settled(void *context LS_UNUSED, int64_t stall LS_UNUSED) {
    the.settled++;
}

static void on_problem(void *context LS_UNUSED, const char *message LS_UNUSED) {
    the.problems++;
}

static void restart(void) {
    ls_collector_close(the.collector);
    struct ls_collector_options options = {
        the.test->store,          the.test->run,           spool, .top_tier = 4, .frugal = true,
        .on_settled = on_settled, .on_problem = on_problem};
    assert_int_equal(ls_collector_open(&options, &the.collector, NULL), 0);
}

static void pass(enum ls_pass kind) {
    struct ls_error err;
    if (ls_collector_pass(the.collector, kind, 0, &err) < 0)
        fail_msg("%s", err.message);
}

static int64_t number(const char *sql) {
    return ls_test_number(the.test->store, sql);
}

static void kill_loop(void) {
    if (the.segment)
        ls_segment_unmap(the.segment);
    the.segment = NULL;
}

/* The loop started 2 s ago. */
static int setup(void **state) {
    memset(&the, 0, sizeof(the));
    mkdir(spool, 0700);
    the.start_ns = ls_monotonic_ns() - 2 * LS_SECOND;
    the.segment = ls_segment_create(&(struct ls_identity){
        .start_ns = the.start_ns, .threshold_ns = 50 * LS_MS, .script = "/app/caf\xe9.js"});
    if (!the.segment || ls_test_store_setup(state) < 0)
        return -1;
    the.test = *state;
    ls_ledger_init(&the.ledger, the.segment);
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
    assert_int_equal(the.settled, 1);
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
    assert_int_equal(the.settled, 1);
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
    for (uint32_t line = 1; line <= 15000; line++)
        write_sample(1, write_frame(line));
    pass(LS_PASS_RINGS);
    assert_int_equal(number("SELECT sum(count) FROM stall_samples"), 15000);
    assert_int_equal(number("SELECT count(*) FROM stacks") +
                         number("SELECT count FROM drops WHERE what = 'stacks'"),
                     15000);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
