#include "store-support.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/rollup.h"
#include "store/tiers.h"

static size_t slurp(const char *path, char *bytes, size_t size) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    size = fread(bytes, 1, size, file);
    fclose(file);
    return size;
}

static void assert_refused(const char *path, int code, const char *words) {
    static char before[1 << 20], after[1 << 20];
    size_t size = slurp(path, before, sizeof(before));
    for (enum ls_store_mode mode = LS_STORE_READ; mode <= LS_STORE_WRITE; mode++) {
        struct ls_store *store = NULL;
        struct ls_error err;
        assert_int_equal(ls_store_open(path, mode, &store, &err), code);
        assert_null(store);
        assert_non_null(strstr(err.message, words));
        assert_int_equal(slurp(path, after, sizeof(after)), size);
        assert_memory_equal(before, after, size);
    }
}

static void close_store(struct ls_test_store *test) {
    ls_store_close(test->store);
    test->store = NULL;
}

static void other_files_are_refused_and_left_alone(void **state) {
    struct ls_test_store *test = *state;
    char path[PATH_MAX];
    ls_path_format(path, "%s/notes.txt", test->folder);
    const char *texts[] = {"x", "buy more coffee\n"};
    for (size_t i = 0; i < LS_COUNTOF(texts); i++) {
        FILE *file = fopen(path, "w");
        fputs(texts[i], file);
        fclose(file);
        assert_refused(path, -EBADMSG, "notes.txt is not a loopscope database");
    }

    sqlite3 *db;
    unlink(path);
    sqlite3_open(path, &db);
    sqlite3_exec(db, "CREATE TABLE runs (miles)", NULL, NULL, NULL);
    sqlite3_close(db);
    assert_refused(path, -EBADMSG, "another program");
}

static void a_newer_database_is_refused(void **state) {
    struct ls_test_store *test = *state;
    ls_sql_script(test->store, "PRAGMA user_version = 99");
    close_store(test);
    assert_refused(test->path, -EPROTO, "newer loopscope");
}

static void a_truncated_database_is_refused(void **state) {
    struct ls_test_store *test = *state;
    close_store(test);
    assert_int_equal(truncate(test->path, 20000), 0);
    assert_refused(test->path, -EBADMSG, "is damaged");
}

static void a_closed_database_is_one_private_file(void **state) {
    struct ls_test_store *test = *state;
    char header[20], log[PATH_MAX];
    struct stat status;
    close_store(test);
    assert_int_equal(stat(test->path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    ls_path_format(log, "%s-wal", test->path);
    assert_int_equal(ls_store_open(log, LS_STORE_READ, &test->store, NULL), -ENOENT);
    assert_int_equal(access(log, F_OK), -1);
    slurp(test->path, header, sizeof(header));
    assert_int_equal(header[18], 1);
}

static void a_failure_undoes_the_whole_transaction(void **state) {
    struct ls_store *store = ((struct ls_test_store *)*state)->store;
    ls_store_begin(store, LS_STORE_WRITE);
    ls_store_open_run(store, "run", "a", "", 1);
    ls_sql_script(store, "SELECT nonsense");
    assert_int_equal(ls_store_open_run(store, "run", "b", "", 1), 0);
    assert_int_equal(ls_store_end(store, NULL), -EIO);
    assert_int_equal(ls_test_number(store, "SELECT count(*) FROM runs"), 1);
}

static void a_slow_query_is_stopped(void **state) {
    struct ls_store *store = ((struct ls_test_store *)*state)->store;
    ls_store_set_timeout(store, 20 * LS_MS);
    ls_store_begin(store, LS_STORE_READ);
    ls_sql_number(
        store,
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n");
    assert_int_equal(ls_store_end(store, NULL), -ETIMEDOUT);
}

static void the_views_give_the_percentiles_of_the_merged_buckets(void **state) {
    struct ls_test_store *test = *state;
    static struct ls_interval interval;
    struct ls_histogram all = {0};
    uint64_t seed = 3;
    ls_store_begin(test->store, LS_STORE_WRITE);
    for (uint64_t second = 0; second < 135; second++) {
        ls_interval_clear(&interval);
        interval.start_ns = LS_HOUR_NS - LS_MINUTE_NS + second * LS_SECOND;
        interval.end_ns = interval.start_ns + LS_SECOND;
        for (uint64_t left = ls_test_random(&seed) % (second % 7 ? 40 : 90000); left; left--)
            ls_histogram_add(&interval.metrics[LS_PHASE_CHECK],
                             ls_test_duration_ns(&seed) % (LS_US << second % 20));
        ls_histogram_merge(&all, &interval.metrics[LS_PHASE_CHECK]);
        ls_store_add_interval(test->store, (struct ls_origin){test->run, 1}, &interval);
        ls_store_roll_up(test->store, test->run, interval.end_ns, LS_ROLLUP_EVERY_TURN,
                         LS_TIER_COUNT - 1);
    }

    sqlite3_stmt *row = LS_SQL(
        test->store,
        "SELECT count, p50_ms, p90_ms, p99_ms, max_ms FROM phase_percentiles WHERE phase = ?",
        LS_TEXT("check"));
    assert_true(ls_sql_row(test->store, row));
    assert_int_equal(ls_sql_u64(row, 0), all.count);
    const double quantiles[] = {0.5, 0.9, 0.99, 1};
    for (int i = 0; i < 4; i++) {
        double exact_ms = ls_histogram_quantile_ns(&all, quantiles[i]) / 1e6;
        assert_true(fabs(sqlite3_column_double(row, 1 + i) / exact_ms - 1) < 1e-9);
    }
    ls_test_commit(test->store);
}

static void services_beyond_the_limit_share_one_total(void **state) {
    struct ls_store *store = ((struct ls_test_store *)*state)->store;
    static struct ls_interval interval = {.wait_ns = 5}, total;
    ls_store_begin(store, LS_STORE_WRITE);
    for (int i = 0; i < LS_SERVICES_MOST + 3; i++) {
        char name[16];
        snprintf(name, sizeof(name), "job-%d", i);
        ls_store_add_totals(store, name, 0, &interval);
    }
    sqlite3_stmt *row =
        LS_SQL(store, "SELECT totals FROM services WHERE name = ?", LS_TEXT("(other)"));
    assert_true(ls_sql_row(store, row) && ls_interval_unpack(ls_sql_blob(row, 0), &total));
    assert_int_equal(total.wait_ns, 15);
    ls_test_commit(store);
}

/* SQLite alone would let the checkpoint go on beside the transaction. */
static void no_checkpoint_runs_while_another_writer_may_commit(void **state) {
    struct ls_store *store = ((struct ls_test_store *)*state)->store, *other;
    struct stat before, after;
    assert_int_equal(ls_store_open(ls_store_path(store), LS_STORE_WRITE, &other, NULL), 0);
    ls_store_begin(store, LS_STORE_WRITE);
    assert_int_equal(stat(ls_store_path(store), &before), 0);
    assert_false(ls_log_checkpoint(&other->log, SQLITE_CHECKPOINT_PASSIVE, 0));
    ls_test_commit(store);
    assert_true(ls_log_checkpoint(&other->log, SQLITE_CHECKPOINT_PASSIVE, 0));
    assert_int_equal(stat(ls_store_path(store), &after), 0);
    assert_true(after.st_size > before.st_size);
    ls_store_close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LS_STORE_TEST(other_files_are_refused_and_left_alone),
        LS_STORE_TEST(a_newer_database_is_refused),
        LS_STORE_TEST(a_truncated_database_is_refused),
        LS_STORE_TEST(a_closed_database_is_one_private_file),
        LS_STORE_TEST(a_failure_undoes_the_whole_transaction),
        LS_STORE_TEST(no_checkpoint_runs_while_another_writer_may_commit),
        LS_STORE_TEST(a_slow_query_is_stopped),
        LS_STORE_TEST(the_views_give_the_percentiles_of_the_merged_buckets),
        LS_STORE_TEST(services_beyond_the_limit_share_one_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
