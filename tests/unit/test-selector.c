/* What people type: selectors and budgets. */
#include "support.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/clock.h"
#include "core/metric.h"
#include "query/budget.h"
#include "query/instant.h"
#include "query/kind.h"
#include "query/scope.h"
#include "query/selector.h"

#define TEN_UTC_NS (UINT64_C(1798884000) * LS_SECOND) /* 2027-01-02T10:00Z */

static struct ls_instant since(const char *text) {
    struct ls_selector selector = {0};
    struct ls_error err;
    if (ls_selector_set(&selector, "since", text, &err) < 0)
        fail_msg("%s", err.message);
    return selector.since;
}

static void times_read_in_each_form(LS_UNUSED void **state) {
    setenv("TZ", "CET-1", 1);
    tzset();
    static const char *const tens[] = {"2027-01-02T11:00",
                                       "2027-01-02 11:00:00",
                                       "2027-01-02t10:00z",
                                       "2027-01-02T10:00:00.000Z",
                                       "2027-01-02T05:00-05:00",
                                       "2027-01-02 10:00 UTC",
                                       "1798884000",
                                       "1798884000000"};
    for (size_t i = 0; i < LS_COUNTOF(tens); i++) {
        assert_int_equal(since(tens[i]).anchor, LS_ANCHOR_EPOCH);
        assert_int_equal(since(tens[i]).ns, TEN_UTC_NS);
    }
    assert_int_equal(since("2027-01-02").ns, TEN_UTC_NS - LS_SECOND * 11 * 3600);

    static const char *const agos[] = {"15m", "-15m", "15 min ago", "now-15m", "0.25H "};
    for (size_t i = 0; i < LS_COUNTOF(agos); i++) {
        assert_int_equal(since(agos[i]).anchor, LS_ANCHOR_NOW);
        assert_int_equal(since(agos[i]).ns, 900 * LS_SECOND);
    }
    assert_int_equal(since("+2s").anchor, LS_ANCHOR_START);
    uint64_t clock_ns = since("23:59").ns;
    assert_in_range(ls_wall_ns() - clock_ns, 0, LS_SECOND * 24 * 3600);
}

static void until_a_time_of_day_may_be_still_to_come(LS_UNUSED void **state) {
    setenv("TZ", "UTC", 1);
    tzset();
    const uint64_t hour = 3600 * LS_SECOND, now = TEN_UTC_NS;
    const uint64_t eleven = now + hour, last_eleven = eleven - 24 * hour;
    assert_int_equal(ls_instant_end_of_window(last_eleven, 0, now), eleven);
    assert_int_equal(ls_instant_end_of_window(last_eleven, now - hour, now), eleven);
    assert_int_equal(ls_instant_end_of_window(last_eleven, last_eleven - hour, now), last_eleven);
    assert_int_equal(ls_instant_end_of_window(now - 11 * hour, 0, now), now - 11 * hour);

    char soon[8];
    struct tm time;
    strftime(soon, sizeof(soon), "%H:%M",
             gmtime_r(&(time_t){(time_t)((ls_wall_ns() + hour) / LS_SECOND)}, &time));
    struct ls_selector selector = {0};
    assert_int_equal(ls_selector_set(&selector, "until", soon, NULL), 0);
    assert_in_range(ls_selector_filter(&selector, 0).until_ns - ls_wall_ns(), 1, hour);
}

static void bad_selectors_name_their_cause(LS_UNUSED void **state) {
    static const char *const cases[][3] = {
        {"since", "15", "needs a unit"},
        {"since", "01/02/2027", "is not a time"},
        {"since", "2027-02-30", "does not have"},
        {"until", "25:00", "is not a time"},
        {"until", "", "is not a time"},
        {"metric", "lagg", "threadpool-wait, lag"},
        {"since", " 2s", "%2B"},
        {"loop", "0", "at least 1"},
        {"run", "-1", "latest"},
        {"limit", "99999999", "at most"},
        {"colour", "red", "unknown parameter"},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        struct ls_error err;
        assert_int_equal(ls_selector_set(&(struct ls_selector){0}, cases[i][0], cases[i][1], &err),
                         -EINVAL);
        if (!strstr(err.message, cases[i][2]))
            fail_msg("%s", err.message);
    }
}

static struct ls_budget budget(const char *text) {
    static struct ls_budgets budgets;
    struct ls_error err;
    budgets.count = 0;
    if (ls_budgets_add(&budgets, text, &err) < 0)
        fail_msg("%s", err.message);
    return budgets.all[0];
}

static void budgets_read_as_typed(LS_UNUSED void **state) {
    struct ls_budget lag = budget(" 'Lag.P99 <= 0.02 s' ");
    assert_int_equal(lag.which, LS_METRIC_LAG);
    assert_int_equal(lag.allowed, LS_LESS | LS_EQUAL);
    assert_true(lag.limit == 20e6 && fabs(lag.q - 0.99) < 1e-12);
    assert_true(fabs(budget("poll.p999<1s").q - 0.999) < 1e-12);
    assert_true(fabs(budget("poll.p99.9<1s").q - 0.999) < 1e-12);
    assert_true(budget("poll.p100<1s").q == 1);
    assert_true(budget("busy<80%").limit == 0.8);
    assert_true(budget("stalls<1,000").limit == 1000);

    assert_int_equal(budget("gc<1").subject, LS_SUBJECT_KIND);
    assert_int_equal(budget("gc.max<1s").subject, LS_SUBJECT_METRIC);
    assert_int_equal(budget("stalls.gc.max<1s").which, LS_KIND_GC);
    assert_int_equal(budget("stalls.total<1s").statistic, LS_STAT_TOTAL);
    assert_int_equal(budget("stalls.startup=0").subject, LS_SUBJECT_STARTUP);
}

static void bad_budgets_name_their_cause(LS_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"lag.p99", "keep the quotes"},
        {"lag.p99<20", "needs a unit"},
        {"lag<20ms", "lag.p99"},
        {"lga.p99<1s", "unknown metric"},
        {"lag.p101<1s", "is not one of"},
        {"lag.count<5", "is not one of"},
        {"stalls<1.5", "whole number"},
        {"stalls.slow<1", "callback-flood"},
        {"busy<180%", "100%"},
        {"lag.max<1,5s", "ambiguous"},
        {"stalls<1 0", "blank"},
        {"lag.p99<1s,stalls<1", "more than one"},
    };
    static struct ls_budgets budgets;
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        struct ls_error err;
        assert_int_equal(ls_budgets_add(&budgets, cases[i][0], &err), -EINVAL);
        if (!strstr(err.message, cases[i][1]))
            fail_msg("%s", err.message);
    }
}

static int read_budgets(const char *bytes, size_t size, struct ls_error *err) {
    static struct ls_budgets budgets;
    budgets.count = 0;
    FILE *file = fmemopen((void *)bytes, size, "r");
    int rc = ls_budgets_read(&budgets, file, "b.txt", err);
    fclose(file);
    return rc < 0 ? rc : (int)budgets.count;
}

#define READ(literal, err) read_budgets(literal, sizeof(literal) - 1, err)

static void a_file_reads_however_it_was_saved(LS_UNUSED void **state) {
    struct ls_error err;
    assert_int_equal(READ("\ufefflag.p99<20ms\r\n\r\n# stalls<9\r\n\tstalls < 1 # none", &err), 2);
    assert_int_equal(READ("# old Mac\rlag.p99<20ms\rstalls<1\r", &err), 2);
    assert_int_equal(READ("\xff\xfes\0t\0", &err), -EINVAL);
    assert_non_null(strstr(err.message, "UTF-16"));
    assert_int_equal(READ("stalls<1\r\nlag.p99<20\r\n", &err), -EINVAL);
    assert_non_null(strstr(err.message, "b.txt:2: "));
    assert_int_equal(READ("# nothing\n", &err), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_read_in_each_form),
        cmocka_unit_test(until_a_time_of_day_may_be_still_to_come),
        cmocka_unit_test(bad_selectors_name_their_cause),
        cmocka_unit_test(budgets_read_as_typed),
        cmocka_unit_test(bad_budgets_name_their_cause),
        cmocka_unit_test(a_file_reads_however_it_was_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
