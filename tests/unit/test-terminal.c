#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "core/format.h"
#include "render/text/terminal.h"

static void durations_change_unit_without_rounding_past_it(LS_UNUSED void **state) {
    static const struct {
        double ms;
        const char *text;
    } cases[] = {{0, "0 ms"},       {0.0001, "<0.001 ms"}, {0.04, "0.040 ms"}, {9.96, "10 ms"},
                 {412, "412 ms"},   {999.6, "1.0 s"},      {12400, "12.4 s"},  {2e5, "3.3 min"},
                 {864e5, "24.0 h"}, {3024e6, "35.0 d"}};
    for (size_t i = 0; i < LS_COUNTOF(cases); i++)
        assert_string_equal(ls_format_ms(cases[i].ms).text, cases[i].text);
    assert_string_equal(ls_format_count(1148212).text, "1,148,212");
    assert_string_equal(ls_format_share(0.999).text, "99%");
    assert_string_equal(ls_format_share(0.001).text, "<1%");
}

static void a_programs_text_cannot_drive_the_terminal(LS_UNUSED void **state) {
    char *text;
    size_t size;
    struct ls_terminal out = {open_memstream(&text, &size), false, 0};
    ls_print(&out, LS_BAD, "\n%s\n",
             "a\033[2Jb\nc\xc2\x9b"
             "d\xe2\x80\xaa\xe2\x80\xac"
             "e\xff\u00e9");
    fclose(out.stream);
    assert_string_equal(text, "\na\ufffd[2Jb\ufffdc\ufffdd\ufffd\ufffde\ufffd\u00e9\n");
    free(text);
}

static void clipping_counts_columns(LS_UNUSED void **state) {
    assert_string_equal(ls_clip("/app/src/a.js", 8, LS_KEEP_END).text, "\u2026rc/a.js");
    assert_string_equal(ls_clip("importRows", 10, LS_KEEP_START).text, "importRows");
    for (unsigned width = 0; width < 12; width++) {
        const char *wide = "\u65e5\u672c\u8a9e/\u540d\u524d.js";
        assert_true(ls_text_width(ls_clip(wide, width, LS_KEEP_END).text) <= width);
        assert_true(ls_text_width(ls_clip(wide, width, LS_KEEP_START).text) <= width);
    }
}

static void paragraphs_fit_and_lose_nothing(LS_UNUSED void **state) {
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        char words[600] = "", *text, *rest;
        size_t size, letters = 0;
        for (size_t i = 0; i < sizeof(words) - 1; i++) {
            words[i] = ls_test_random(&seed) % (2 + round) ? 'x' : ' ';
            letters += words[i] == 'x';
        }
        struct ls_terminal out = {open_memstream(&text, &size), false, 0};
        ls_paragraph(&out, LS_PLAIN, 3, "%s", words);
        fclose(out.stream);
        for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
            assert_true(strlen(line) <= LS_COLUMNS);
            for (; *line; line++)
                letters -= *line == 'x';
        }
        assert_int_equal(letters, 0);
        free(text);
    }
}

static void a_duration_is_not_split_between_lines(LS_UNUSED void **state) {
    char *text;
    size_t size;
    struct ls_terminal out = {open_memstream(&text, &size), false, 0};
    ls_paragraph(&out, LS_PLAIN, LS_COLUMNS - 12, "at least 50 ms, or 1.0 s late");
    fclose(out.stream);
    assert_non_null(strstr(text, "50 ms"));
    assert_non_null(strstr(text, "1.0 s"));
    free(text);
}

int main(void) {
    ls_terminal_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_change_unit_without_rounding_past_it),
        cmocka_unit_test(a_programs_text_cannot_drive_the_terminal),
        cmocka_unit_test(clipping_counts_columns),
        cmocka_unit_test(paragraphs_fit_and_lose_nothing),
        cmocka_unit_test(a_duration_is_not_split_between_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
