/* Roll-up, retention and the covering of windows, on a simulated clock. */
#include "store-support.h"

#include "store/retention.h"
#include "store/rollup.h"
#include "store/tiers.h"

#define DAY_NS (24 * LS_HOUR_NS)
#define EPOCH_NS (20000 * DAY_NS + 777 * LS_SECOND)

struct daemon {
    struct ls_store *store;
    struct ls_retention retention;
    uint64_t uptime_ns, now_ns, seed;
    size_t count;
    struct {
        uint64_t time_ns, iterations;
    } written[4000];
};

static struct daemon *start(void **state, uint64_t retain_ns) {
    static struct daemon daemon;
    struct ls_test_store *test = *state;
    daemon = (struct daemon){
        test->store, {.run = test->run, .retain_ns = retain_ns}, 1, EPOCH_NS, .seed = 11};
    ls_store_begin(daemon.store, LS_STORE_WRITE);
    for (int i = 0; i < 3; i++)
        ls_store_add_loop(daemon.store, test->run, &(struct ls_identity){.service = "a"}, 0);
    ls_store_mark_clock(daemon.store, &daemon.retention, daemon.uptime_ns, daemon.now_ns);
    return &daemon;
}

static void write_at(struct daemon *daemon, int64_t run, uint64_t time_ns) {
    static struct ls_interval interval;
    interval.start_ns = time_ns;
    interval.end_ns = time_ns + LS_SECOND;
    interval.counts.iterations = 1 + ls_test_random(&daemon->seed) % 1000000;
    ls_store_add_interval(daemon->store, (struct ls_origin){run, 1 + (int64_t)(daemon->count % 3)},
                          &interval);
    assert_true(daemon->count < LS_COUNTOF(daemon->written));
    daemon->written[daemon->count].time_ns = time_ns;
    daemon->written[daemon->count++].iterations = interval.counts.iterations;
}

/* Writes a row, and lets `ns` pass. */
static void live(struct daemon *daemon, uint64_t ns, int turn) {
    write_at(daemon, daemon->retention.run, daemon->now_ns);
    daemon->now_ns += ns;
    daemon->uptime_ns += ns;
    ls_store_mark_clock(daemon->store, &daemon->retention, daemon->uptime_ns, daemon->now_ns);
    ls_store_roll_up(daemon->store, daemon->retention.run, daemon->now_ns, turn,
                     ls_retention_top_tier(daemon->retention.retain_ns));
    ls_store_expire(daemon->store, &daemon->retention);
}

static uint64_t written_between(const struct daemon *daemon, uint64_t from_ns, uint64_t to_ns) {
    uint64_t sum = 0;
    for (size_t i = 0; i < daemon->count; i++) {
        if (daemon->written[i].time_ns >= from_ns && daemon->written[i].time_ns < to_ns)
            sum += daemon->written[i].iterations;
    }
    return sum;
}

static uint64_t read_cover(const struct daemon *daemon, const struct ls_cover *cover) {
    uint64_t sum = 0, at_ns = cover->from_ns;
    for (const struct ls_tier_range *piece = cover->pieces; piece < cover->pieces + cover->count;
         piece++) {
        assert_int_equal(piece->from_ns, at_ns);
        at_ns = piece->to_ns;
        sum += (uint64_t)LS_RUN(
            daemon->store,
            "SELECT sum(iterations) FROM intervals WHERE run_id = ?1 AND time_ns >= ?3 AND time_ns "
            "< ?4"
            " AND (tier = ?2 OR tier < ?2 AND id IN (SELECT interval_id FROM unrolled))",
            LS_INT(daemon->retention.run), LS_INT(piece->tier), LS_INT(piece->from_ns),
            LS_INT(piece->to_ns));
    }
    assert_int_equal(at_ns, cover->to_ns);
    return sum;
}

static uint64_t everything(const struct daemon *daemon) {
    return (uint64_t)LS_RUN(daemon->store, "SELECT sum(iterations) FROM history WHERE run_id = ?",
                            LS_INT(daemon->retention.run));
}

static void check_a_window(struct daemon *daemon) {
    static const uint64_t steps_ns[] = {0, 0, LS_SECOND, 30 * LS_SECOND, 5 * LS_MINUTE_NS, DAY_NS};
    uint64_t *seed = &daemon->seed;
    uint64_t since_ns =
        daemon->now_ns - ls_test_random(seed) % (LS_SECOND << ls_test_random(seed) % 20);
    uint64_t until_ns =
        since_ns + 1 + ls_test_random(seed) % (LS_SECOND << ls_test_random(seed) % 20);
    struct ls_cover cover;
    ls_tiers_cover(daemon->store, daemon->retention.run, since_ns, until_ns,
                   steps_ns[ls_test_random(seed) % LS_COUNTOF(steps_ns)], &cover);
    assert_true(cover.from_ns <= since_ns && cover.to_ns >= until_ns);
    if (since_ns > daemon->now_ns - 14 * LS_MINUTE_NS)
        assert_true(since_ns - cover.from_ns < LS_SECOND);
    assert_int_equal(read_cover(daemon, &cover),
                     written_between(daemon, cover.from_ns, cover.to_ns));
}

static void any_window_holds_each_row_once(void **state) {
    struct daemon *daemon = start(state, 35 * DAY_NS);
    for (int i = 0; i < 1500; i++) {
        uint64_t dice = ls_test_random(&daemon->seed);
        live(daemon, LS_SECOND * (1 + dice % (i % 9 ? 7 : 5000)), i % LS_ROLLUP_TURNS);
        if (i % 50 == 49)
            write_at(daemon, daemon->retention.run, daemon->now_ns - dice % 300000 * LS_SECOND);
        check_a_window(daemon);
    }
    assert_int_equal(ls_sql_number(daemon->store, "SELECT count(*) FROM expired"),
                     LS_TIER_COUNT - 1);
    assert_int_equal(everything(daemon), written_between(daemon, 0, UINT64_MAX));
    assert_int_equal(ls_sql_number(daemon->store, "SELECT count(*) FROM clock_marks"), 2);
    ls_test_commit(daemon->store);
}

static void retention_keeps_its_time_and_spares_other_runs(void **state) {
    struct daemon *daemon = start(state, 5 * LS_MINUTE_NS);
    write_at(daemon, ls_store_open_run(daemon->store, "run", "node", "", 0), EPOCH_NS - DAY_NS);
    for (int i = 0; i < 900; i++)
        live(daemon, LS_SECOND, i % LS_ROLLUP_TURNS);
    assert_in_range(everything(daemon),
                    written_between(daemon, daemon->now_ns - 300 * LS_SECOND, UINT64_MAX),
                    written_between(daemon, daemon->now_ns - 330 * LS_SECOND, UINT64_MAX));
    assert_int_equal(ls_sql_number(daemon->store, "SELECT count(*) FROM history WHERE run_id = 2"),
                     1);
    ls_test_commit(daemon->store);
}

static void steps_of_the_clock_erase_nothing(void **state) {
    struct daemon *daemon = start(state, DAY_NS);
    const int64_t steps_in_days[] = {0, 400, -800, 400};
    for (size_t i = 0; i < LS_COUNTOF(steps_in_days); i++) {
        daemon->now_ns += (uint64_t)steps_in_days[i] * DAY_NS;
        ls_store_mark_clock(daemon->store, &daemon->retention, ++daemon->uptime_ns, daemon->now_ns);
        for (int minute = 0; minute < 60; minute++)
            live(daemon, LS_MINUTE_NS, LS_ROLLUP_EVERY_TURN);
        assert_int_equal(everything(daemon), written_between(daemon, 0, UINT64_MAX));
        struct ls_cover cover;
        ls_tiers_cover(daemon->store, daemon->retention.run, daemon->now_ns - LS_SECOND, UINT64_MAX,
                       0, &cover);
        assert_int_equal(cover.from_ns, daemon->now_ns - LS_SECOND);
    }
    for (int hour = 0; hour < 30; hour++)
        live(daemon, LS_HOUR_NS, LS_ROLLUP_EVERY_TURN);
    assert_int_equal(
        ls_sql_number(daemon->store, "SELECT count(*) FROM history WHERE time_ns < 1728002000e9"),
        0);
    ls_test_commit(daemon->store);
}

static void making_room_gives_up_detail_before_history(void **state) {
    struct daemon *daemon = start(state, 35 * DAY_NS);
    uint64_t empty_bytes = ls_store_used_bytes(daemon->store);
    for (int i = 0; i < 2000; i++)
        live(daemon, 2 * LS_MINUTE_NS, LS_ROLLUP_EVERY_TURN);
    uint64_t bytes = (empty_bytes + ls_store_used_bytes(daemon->store)) / 2;
    assert_true(ls_store_shrink(daemon->store, &daemon->retention, bytes, LS_SACRIFICE_HISTORY));
    assert_true(ls_store_used_bytes(daemon->store) <= bytes);
    assert_false(ls_store_shrink(daemon->store, &daemon->retention, 0, LS_SACRIFICE_DETAIL));
    assert_int_equal(everything(daemon), written_between(daemon, 0, UINT64_MAX));
    assert_false(ls_store_shrink(daemon->store, &daemon->retention, 0, LS_SACRIFICE_HISTORY));
    assert_true(everything(daemon) <=
                written_between(daemon, daemon->now_ns - LS_HOUR_NS, UINT64_MAX));
    ls_test_commit(daemon->store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LS_STORE_TEST(any_window_holds_each_row_once),
        LS_STORE_TEST(retention_keeps_its_time_and_spares_other_runs),
        LS_STORE_TEST(steps_of_the_clock_erase_nothing),
        LS_STORE_TEST(making_room_gives_up_detail_before_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
