#include "support.h"

#include <errno.h>
#include <string.h>

#include "core/duration.h"

static void reads_durations_as_people_type_them(void **state LS_UNUSED) {
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {
        {"50ms", 50 * LS_MS},           {"0.05s", 50 * LS_MS},
        {" 50 MS\r\n", 50 * LS_MS},     {".5s", 500 * LS_MS},
        {"250\u00b5s", 250 * LS_US},    {"1h30m", 5400 * LS_SECOND},
        {"2 Days", 172800 * LS_SECOND}, {"0", 0},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        uint64_t ns = 1;
        assert_int_equal(ls_duration_parse(cases[i].text, &ns, NULL), 0);
        assert_int_equal(ns, cases[i].ns);
    }
}

static void names_what_is_wrong_with_a_duration(void **state LS_UNUSED) {
    static const char *const cases[][2] = {
        {"50", "needs a unit"},
        {"1m30", "needs a unit"},
        {"", "not a duration"},
        {"-5s", "not a duration"},
        {"5 parsecs", "unknown unit"},
        {"1,5s", "ambiguous"},
        {"99999999999999999999999d", "100 years"},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        uint64_t ns;
        struct ls_error err;
        assert_int_equal(ls_duration_parse(cases[i][0], &ns, &err), -EINVAL);
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_durations_as_people_type_them),
        cmocka_unit_test(names_what_is_wrong_with_a_duration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
