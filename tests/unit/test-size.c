#include "support.h"

#include <errno.h>

#include "core/size.h"

static void sizes_read_as_people_type_them(void **state LS_UNUSED) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"500MB", 500000000},  {"1.5 GiB", 1610612736}, {"2g", 2000000000},
                 {" 64kib\r\n", 65536}, {"1000", 1000},          {"7 B", 7}};
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        uint64_t bytes;
        assert_int_equal(ls_size_parse(cases[i].text, &bytes, NULL), 0);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void anything_else_is_refused(void **state LS_UNUSED) {
    static const char *const texts[] = {"",      "MB",     "-1MB", "nan", "inf",
                                        "1,5GB", "5 days", "1e30", "2iB"};
    for (size_t i = 0; i < LS_COUNTOF(texts); i++)
        assert_int_equal(ls_size_parse(texts[i], &(uint64_t){0}, NULL), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_type_them),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
