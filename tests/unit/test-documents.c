#include "recording.h"

#include <errno.h>
#include <signal.h>

#include "render/json/report.h"

/* Ten seconds, with one stall from 2.5 s to 6.5 s. */
static void record_long_stall(struct recording *recording) {
    static const uint64_t work_ms[] = {0, 0, 500, 1000, 1000, 1000, 500, 0, 0, 0};
    for (uint64_t second = 0; second < 10; second++)
        add_second(recording, second, work_ms[second], second == 6, 4000);
    add_stall(recording, 2500, 4000, 1, LS_STALL_ENDED);
}

static void lag_counts_the_part_of_a_stall_that_is_in_the_window(void **state) {
    record_long_stall(*state);
    json_t *whole = ask(*state, ls_document_histogram, "");
    assert_number(whole, "p90_ms", 3000, 1);
    assert_number(whole, "max_ms", 4000, 0);

    /* Arrivals from 3 s to 5 s wait from 3.5 s down to 1.5 s. */
    json_t *middle = ask(*state, ls_document_histogram, "since=+3s until=+5s");
    assert_number(middle, "max_ms", 3500, 1);
    assert_number(middle, "p50_ms", 2500, 30);
    json_t *end = ask(*state, ls_document_histogram, "since=+6s");
    assert_number(end, "max_ms", 500, 1);
    assert_number(end, "p90_ms", 100, 1);

    json_t *series = ask(*state, ls_document_series, "step=1s until=+10s");
    assert_int_equal(json_array_size(at(series, "time_ms")), 10);
    assert_number(series, "lag.max_ms.2", 4000, 1);
    assert_number(series, "lag.max_ms.4", 2500, 1);
    assert_number(series, "lag.max_ms.7", 0, 0);
    assert_number(series, "phases.poll.callback_ms.6", 500, 0);
}

static void a_hang_shows_in_lag_and_in_its_phase(void **state) {
    add_second(*state, 0, 0, 0, 0);
    add_second(*state, 1, 1000, 0, 0);
    add_stall(*state, 1000, 1000, 1, LS_STALL_OPEN);
    json_t *report = ask(*state, ls_document_report, "");
    assert_number(report, "loops.0.lag.p90_ms", 800, 1);
    assert_number(report, "total.phases.poll.max_ms", 1000, 0);
    assert_true(json_is_false(at(report, "findings.0.ended")));
    assert_true(json_is_true(at(ask(*state, ls_document_loops, ""), "loops.0.stall.open")));
}

static void loops_merge_by_bucket_and_list_worst_first(void **state) {
    add_second(*state, 0, 98, 98, 1);
    add_loop(*state, LS_SOURCE_NODE);
    add_second(*state, 0, 80, 2, 40);
    json_t *busy = ask(*state, ls_document_histogram, "metric=busy");
    assert_number(busy, "count", 100, 0);
    assert_number(busy, "p90_ms", 1, 0.011);
    assert_number(busy, "p99_ms", 40, 0.44);
    json_t *loops = ask(*state, ls_document_loops, "");
    assert_number(loops, "loops.0.id", 2, 0);
    assert_number(loops, "services.0.busy_ms", 178, 0);

    json_t *heatmap = ask(*state, ls_document_heatmap, "step=1s");
    assert_number(heatmap, "counts.0.0", 98, 0);
    assert_true(json_is_null(at(heatmap, "counts.1")));
}

static void saturation_takes_five_busy_seconds_without_a_stall(void **state) {
    for (uint64_t second = 0; second < 9; second++)
        add_second(*state, second, 950, second == 4 ? 10 : 95, second == 4 ? 95 : 10);
    assert_int_equal(json_array_size(at(ask(*state, ls_document_report, ""), "findings")), 0);
    add_second(*state, 9, 950, 95, 10);
    json_t *report = ask(*state, ls_document_report, "");
    assert_string_equal(text_at(report, "findings.0.kind"), "saturated");
    assert_number(report, "findings.0.max_ms", 5000, 0);
    assert_string_equal(text_at(report, "verdict.status"), "unhealthy");
}

static void what_a_loop_does_not_measure_is_null(void **state) {
    struct recording *recording = *state;
    add_second(recording, 0, 100, 10, 10);
    ls_store_set_measures(recording->store, recording->origin.loop, 0, "An old libuv.");
    json_t *loop = at(ask(recording, ls_document_report, ""), "loops.0");
    assert_true(json_is_null(at(loop, "phases.poll")) && json_is_null(at(loop, "ticks")));
    assert_true(json_is_null(at(loop, "phases.merged.gc_ms")));
    assert_number(loop, "phases.merged.total_ms", 100, 0);
    assert_true(json_is_null(at(ask(recording, ls_document_histogram, "metric=poll"), "count")));
}

static void no_data_is_not_healthy(void **state) {
    struct recording *recording = *state;
    assert_string_equal(text_at(ask(recording, ls_document_report, ""), "verdict.status"),
                        "unknown");
    add_second(recording, 0, 100, 10, 10);
    assert_string_equal(text_at(ask(recording, ls_document_report, ""), "verdict.status"),
                        "healthy");
    assert_string_equal(text_at(ask(recording, ls_document_report, "since=+5s"), "verdict.status"),
                        "unknown");
    add_second(recording, 1, 100, 1, 100);
    ls_store_add_drops(recording->store, recording->origin, LS_DROP_STALLS, 1);
    assert_string_equal(text_at(ask(recording, ls_document_report, ""), "verdict.status"),
                        "unknown");
}

static void pages_of_stalls_follow_on(void **state) {
    for (uint64_t i = 0; i < 5; i++)
        add_stall(*state, 1000 * i, 100 + 10 * (i * 2 % 5), i == 3 ? 999 : 1, LS_STALL_ENDED);
    json_t *first = ask(*state, ls_document_stalls, "limit=3");
    json_t *second = ask(*state, ls_document_stalls, "limit=3 offset=3");
    assert_number(first, "stalls.0.duration_ms", 140, 0);
    assert_number(first, "next_offset", 3, 0);
    assert_number(second, "stalls.0.duration_ms", 110, 0);
    assert_true(json_is_null(at(second, "next_offset")));
    assert_number(ask(*state, ls_document_stalls, "order=newest"), "stalls.0.id", 5, 0);
    assert_number(ask(*state, ls_document_stalls, "kind=callback-flood"), "stalls.0.id", 4, 0);
    assert_int_equal(
        json_array_size(at(ask(*state, ls_document_stalls, "since=+1.05s until=+3s"), "stalls")),
        2);
}

static void one_fault_in_many_loops_does_not_hide_another(void **state) {
    add_stall(*state, 0, 60, 999, LS_STALL_ENDED);
    for (int i = 0; i < 3; i++) {
        add_loop(*state, LS_SOURCE_NODE);
        add_stall(*state, 0, 500, 1, LS_STALL_ENDED);
    }
    json_t *report = ask(*state, ls_document_report, "limit=2");
    assert_number(report, "findings.0.all_loops.count", 3, 0);
    assert_string_equal(text_at(report, "findings.1.kind"), "callback-flood");
    assert_number(report, "findings.0.all_loops.loops", 3, 0);
    assert_number(report, "findings.0.count", 3, 0);
    assert_number(report, "total.findings", 2, 0);
}

static void what_does_not_exist_is_named(void **state) {
    static const char *const parameters[] = {"run=9", "loop=9", "service=web", "stall=9",
                                             "run=previous"};
    for (size_t i = 0; i < LS_COUNTOF(parameters); i++) {
        struct ls_selector selector = selector_of(parameters[i]);
        json_t *document;
        assert_int_equal(
            ls_document_flame(((struct recording *)*state)->store, &selector, &document, NULL),
            -ENOENT);
    }
}

static const char *status_of(struct recording *recording, const char *budget) {
    static struct ls_budgets budgets;
    struct ls_check check;
    budgets.count = 0;
    assert_int_equal(ls_budgets_add(&budgets, budget, NULL), 0);
    assert_int_equal(
        ls_check_read(recording->store, &(struct ls_selector){0}, &budgets, &check, NULL), 0);
    json_t *document = ls_json_check(&check);
    ls_scope_free(&check.scope);
    json_array_append_new(recording->documents, document);
    return text_at(document, "status");
}

static void idle_loops_do_not_dilute_a_budget(void **state) {
    assert_string_equal(status_of(*state, "stalls<1"), "unknown");
    add_second(*state, 0, 40, 1, 40);
    for (int i = 0; i < 5; i++) {
        add_loop(*state, LS_SOURCE_NODE);
        add_second(*state, 0, 0, 0, 0);
    }
    assert_number(ask(*state, ls_document_histogram, ""), "p99_ms", 0, 0);
    assert_string_equal(status_of(*state, "lag.p99<20ms"), "fail");
    assert_string_equal(status_of(*state, "lag.p99<31ms"), "pass");
    assert_string_equal(status_of(*state, "busy<3%"), "fail");
    assert_string_equal(status_of(*state, "gc.max<1ms"), "pass");
    assert_string_equal(status_of(*state, "stalls=0"), "pass");
}

static void a_diff_does_not_take_length_for_change(void **state) {
    struct recording *recording = *state;
    for (uint64_t second = 0; second < 12; second++) {
        add_second(recording, second, 100, 1, 100);
        add_stall(recording, second * 1000 + 200, 100, second < 11 ? 1 : 999, LS_STALL_ENDED);
    }
    struct ls_selector a = selector_of("until=+3s"), b = selector_of("since=+3s");
    json_t *diff = NULL;
    assert_int_equal(ls_document_diff(recording->store, &a, &b, &diff, NULL), 0);
    assert_string_equal(text_at(diff, "findings.0.change"), "new");
    assert_string_equal(text_at(diff, "findings.1.change"), "same");
    for (size_t i = 0; i < json_array_size(at(diff, "figures")); i++)
        assert_string_equal(text_at(json_array_get(at(diff, "figures"), i), "change"), "same");
    json_decref(diff);
}

static void shorter_stalls_that_add_up_to_more_are_not_better(void **state) {
    struct recording *recording = *state;
    add_second(recording, 0, 400, 1, 400);
    add_stall(recording, 100, 400, 1, LS_STALL_ENDED);
    add_second(recording, 1, 440, 2, 220);
    add_stall(recording, 1100, 220, 1, LS_STALL_ENDED);
    add_stall(recording, 1500, 220, 1, LS_STALL_ENDED);
    struct ls_selector a = selector_of("until=+1s"), b = selector_of("since=+1s");
    json_t *diff = NULL;
    assert_int_equal(ls_document_diff(recording->store, &a, &b, &diff, NULL), 0);
    assert_string_equal(text_at(diff, "findings.0.change"), "mixed");
    json_decref(diff);
}

/* The busy shares are 2.004 points apart, and exactly 2 once each is rounded for JSON. */
static void a_diff_compares_figures_before_they_are_rounded(void **state) {
    struct recording *recording = *state;
    static struct ls_interval interval;
    for (uint64_t second = 0; second < 2; second++) {
        uint64_t busy_ns = second ? 20040 * LS_US : 0;
        interval.start_ns = T0_NS + second * LS_SECOND;
        interval.end_ns = interval.start_ns + LS_SECOND;
        interval.time_ns[LS_PHASE_POLL][LS_QUEUE_CALLBACK] = busy_ns;
        interval.wait_ns = LS_SECOND - busy_ns;
        ls_store_add_interval(recording->store, recording->origin, &interval);
    }
    struct ls_selector a = selector_of("until=+1s"), b = selector_of("since=+1s");
    struct ls_diff diff;
    assert_int_equal(ls_diff_read(recording->store, &a, recording->store, &b, &diff, NULL), 0);
    assert_string_equal(diff.figures[4].name, "busy");
    assert_int_equal(diff.figures[4].change, LS_CHANGE_WORSE);
    ls_diff_free(&diff);
}

static void a_report_outlives_its_store(void **state) {
    struct recording *recording = *state;
    record_long_stall(recording);
    assert_int_equal(ls_store_end(recording->store, NULL), 0);
    ls_store_begin(recording->store, LS_STORE_READ);

    struct ls_store *store = NULL;
    struct ls_report report;
    assert_int_equal(ls_store_open(recording->path, LS_STORE_READ, &store, NULL), 0);
    assert_int_equal(ls_report_read(store, &(struct ls_selector){0}, &report, NULL), 0);
    ls_store_close(store);

    const struct ls_diagnosis *worst = report.findings->worst;
    assert_int_equal(report.verdict.status, LS_UNHEALTHY);
    assert_string_equal(worst->cause.loop->service, "api");
    assert_string_equal(worst->no_culprit, "no stack could be read");
    assert_string_equal(ls_cause_headline(&worst->cause).text,
                        "Blocked callback: 4.0 s in the poll phase");
    ls_scope_free(&report.scope);
}

static void a_verdict_leads_with_a_delay_that_no_code_caused(void **state) {
    struct recording *recording = *state;
    add_second(recording, 0, 10, 10, 1);
    struct ls_stall stall = {.id = 1,
                             .state = LS_STALL_ENDED,
                             .cause = LS_STALL_POOL,
                             .start_ns = T0_NS,
                             .duration_ns = 300 * LS_MS};
    ls_store_put_stall(recording->store, recording->origin, &stall);
    assert_string_equal(text_at(ask(recording, ls_document_report, ""), "verdict.text"),
                        "Jobs waited for the thread pool for up to 300 ms, though no code held the "
                        "loop for 50 ms or more.");

    stall.id++;
    stall.cause = LS_STALL_OVERSLEPT;
    stall.duration_ns = 3 * LS_SECOND;
    ls_store_put_stall(recording->store, recording->origin, &stall);
    json_t *report = ask(recording, ls_document_report, "");
    assert_non_null(strstr(text_at(report, "verdict.text"), "suspended for up to 3.0 s"));
    assert_string_equal(text_at(report, "verdict.status"), "healthy");
    assert_true(json_is_true(at(report, "verdict.delayed")));
}

static void add_death(struct recording *recording, const char *service, uint32_t pid,
                      enum ls_thread thread, int signal, bool timed_out) {
    struct ls_identity identity = {.pid = pid, .thread = thread, .start_wall_ns = T0_NS};
    snprintf(identity.service, sizeof(identity.service), "%s", service);
    int64_t loop = ls_store_add_loop(recording->store, recording->origin.run, &identity, 0);
    ls_store_end_loop(recording->store, loop, T0_NS + 5 * LS_SECOND, true);
    if (signal)
        ls_store_set_exit_signal(recording->store, loop, signal, timed_out);
}

static const char *deaths_in(struct recording *recording, const char *parameters) {
    return text_at(ask(recording, ls_document_report, parameters), "deaths.text");
}

static void deaths_are_told_by_process_and_crashes_first(void **state) {
    add_second(*state, 0, 100, 10, 10);
    add_death(*state, "vanished", 10, LS_THREAD_MAIN, 0, false);
    assert_true(json_is_null(at(ask(*state, ls_document_report, ""), "deaths")));

    add_death(*state, "pool", 11, LS_THREAD_MAIN, SIGTERM, false);
    add_death(*state, "pool", 11, LS_THREAD_WORKER, SIGTERM, false);
    assert_string_equal(deaths_in(*state, ""), "pool (pid 11) died of SIGTERM.");
    assert_string_equal(text_at(ask(*state, ls_document_report, ""), "verdict.status"), "healthy");

    add_death(*state, "pool", 11, LS_THREAD_MAIN, SIGTERM, false);
    add_death(*state, "db", 12, LS_THREAD_MAIN, SIGSEGV, false);
    json_t *report = ask(*state, ls_document_report, "");
    assert_string_equal(text_at(report, "deaths.text"),
                        "db (pid 12) died of SIGSEGV. pool (pid 11) and 1 other died of SIGTERM.");
    assert_string_equal(text_at(report, "verdict.status"), "unhealthy");
    assert_null(strstr(text_at(report, "verdict.text"), "Healthy"));
    assert_number(report, "deaths.count", 3, 0);

    add_death(*state, "big", 13, LS_THREAD_MAIN, SIGKILL, false);
    assert_string_equal(
        deaths_in(*state, ""),
        "db (pid 12) died of SIGSEGV. big (pid 13) died of SIGKILL. 2 more died of SIGTERM.");
    add_death(*state, "odd", 14, LS_THREAD_MAIN, 40, false);
    assert_non_null(strstr(deaths_in(*state, ""), " 3 more died of other signals."));
    assert_string_equal(deaths_in(*state, "service=odd"), "odd (pid 14) died of signal 40.");
    assert_string_equal(deaths_in(*state, "until=+4s"), "(none)");
    assert_string_equal(deaths_in(*state, "since=+6s"), "(none)");
}

static void the_commands_death_is_told_once(void **state) {
    struct recording *recording = *state;
    ls_store_set_exit(recording->store, recording->origin.run, 0, SIGBUS, false);
    assert_string_equal(deaths_in(recording, ""), "node a.js died of SIGBUS.");
    assert_string_equal(deaths_in(recording, "until=+4s"), "(none)");
    assert_string_equal(deaths_in(recording, "loop=1"), "(none)");
    add_death(recording, "a.js", 10, LS_THREAD_MAIN, SIGBUS, false);
    assert_string_equal(deaths_in(recording, ""), "a.js (pid 10) died of SIGBUS.");
}

static void only_a_crash_is_told_once_time_is_up(void **state) {
    struct recording *recording = *state;
    ls_store_set_exit(recording->store, recording->origin.run, 0, SIGTERM, true);
    add_death(recording, "stuck", 10, LS_THREAD_MAIN, SIGKILL, true);
    assert_string_equal(deaths_in(recording, ""), "(none)");
    add_death(recording, "a.js", 11, LS_THREAD_MAIN, SIGABRT, true);
    assert_string_equal(deaths_in(recording, ""), "a.js (pid 11) died of SIGABRT.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(lag_counts_the_part_of_a_stall_that_is_in_the_window),
        RECORDING_TEST(a_hang_shows_in_lag_and_in_its_phase),
        RECORDING_TEST(loops_merge_by_bucket_and_list_worst_first),
        RECORDING_TEST(saturation_takes_five_busy_seconds_without_a_stall),
        RECORDING_TEST(what_a_loop_does_not_measure_is_null),
        RECORDING_TEST(no_data_is_not_healthy),
        RECORDING_TEST(pages_of_stalls_follow_on),
        RECORDING_TEST(one_fault_in_many_loops_does_not_hide_another),
        RECORDING_TEST(what_does_not_exist_is_named),
        RECORDING_TEST(idle_loops_do_not_dilute_a_budget),
        RECORDING_TEST(shorter_stalls_that_add_up_to_more_are_not_better),
        RECORDING_TEST(a_verdict_leads_with_a_delay_that_no_code_caused),
        RECORDING_TEST(a_diff_does_not_take_length_for_change),
        RECORDING_TEST(a_diff_compares_figures_before_they_are_rounded),
        RECORDING_TEST(a_report_outlives_its_store),
        RECORDING_TEST(deaths_are_told_by_process_and_crashes_first),
        RECORDING_TEST(the_commands_death_is_told_once),
        RECORDING_TEST(only_a_crash_is_told_once_time_is_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
