/* What the collector makes of a probe's sightings and gaps. */
#include "support.h"

#include "collector/gaps.h"
#include "collector/unseen.h"
#include "core/gap.h"
#include "core/utf8.h"

enum { LOOP = 1, NEXT, ANOTHER, NAME_OF = 100 };

static uint64_t see(struct ls_unseen *unseen, uint64_t stall, uint64_t running,
                    uint64_t served_by) {
    struct ls_sample sample = {stall,
                               LS_SECOND,
                               .served_by = served_by,
                               .running = running,
                               .running_name = NAME_OF + running,
                               .answered = served_by != 0,
                               .witnessed = running != 0};
    return ls_unseen_count(unseen, &sample);
}

static void a_function_that_runs_but_never_answers_is_unseen(void **state LS_UNUSED) {
    struct ls_unseen unseen = {0};
    assert_int_equal(see(&unseen, 1, LOOP, NEXT), 0);
    assert_int_equal(see(&unseen, 1, LOOP, NEXT), NAME_OF + LOOP);
    assert_int_equal(see(&unseen, 1, LOOP, 0), 0);
    assert_int_equal(see(&unseen, 2, LOOP, NEXT), 0);
}

static void one_that_answers_or_seldom_runs_is_not(void **state LS_UNUSED) {
    struct ls_unseen answering = {0}, shared = {0}, crowd = {0};
    for (uint64_t i = 0; i < 200; i++) {
        assert_int_equal(see(&answering, 1, LOOP, i % 2 ? NEXT : LOOP), 0);
        assert_int_equal(see(&shared, 1, i % 2 ? LOOP : NEXT, NEXT), 0);
        assert_int_equal(see(&crowd, 1, 1 + i, 1000 + i), 0);
    }
}

static void a_long_stall_can_move_on_to_another_loop(void **state LS_UNUSED) {
    struct ls_unseen unseen = {0};
    for (int i = 0; i < 1000; i++)
        see(&unseen, 1, LOOP, NEXT);
    for (int i = 0; i < 70; i++)
        see(&unseen, 1, ANOTHER, NEXT);
    assert_int_equal(see(&unseen, 1, ANOTHER, NEXT), NAME_OF + ANOTHER);
}

static void a_sample_of_no_stall_goes_by_the_one_that_it_is_near(void **state LS_UNUSED) {
    struct ls_unseen unseen = {0};
    see(&unseen, 1, LOOP, NEXT);
    see(&unseen, 1, LOOP, NEXT);
    struct ls_sample sample = {.time_ns = LS_SECOND - LS_MS, .answered = 1};
    assert_int_equal(ls_unseen_count(&unseen, &sample), NAME_OF + LOOP);
    sample.time_ns = 2 * LS_SECOND;
    assert_int_equal(ls_unseen_count(&unseen, &sample), 0);
}

static void every_gap_has_words(void **state LS_UNUSED) {
    assert_string_equal(ls_gaps_describe(&(struct ls_status){0}).text, "");
    for (unsigned gap = 0; gap < 32; gap++) {
        struct ls_gaps_text gaps = ls_gaps_describe(&(struct ls_status){.gaps = 1U << gap});
        assert_true(strlen(gaps.text) > 20);
        assert_int_equal(strstr(gaps.text, "newer") != NULL, gap >= LS_GAP_COUNT);
    }
    struct ls_status status = {.gaps = 1 << LS_PART_POOL | 1 << LS_PART_STACKS, .note = "caf\xe9"};
    assert_string_equal(ls_gaps_describe(&status).text,
                        "caf\ufffd; switched off by --without: pool, stacks");
}

static void all_gaps_fit_after_the_longest_note(void **state LS_UNUSED) {
    struct ls_status status = {.gaps = UINT32_MAX};
    memset(status.note, 'x', sizeof(status.note));
    struct ls_gaps_text gaps = ls_gaps_describe(&status);
    assert_string_equal(strrchr(gaps.text, ' ') + 1, ls_part_names[LS_PART_COUNT - 1]);
}

static void each_code_point_is_encoded_validly(void **state LS_UNUSED) {
    char out[4];
    for (uint32_t code = 0; code <= 0x10ffff; code++) {
        size_t size = ls_utf8_encode(code, out);
        assert_int_equal(ls_utf8_length(out, size), code >> 11 == 0xd800 >> 11 ? 0 : size);
    }
    assert_int_equal(ls_utf8_encode(0x1f600, out), 4);
    assert_memory_equal(out, "😀", 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_that_runs_but_never_answers_is_unseen),
        cmocka_unit_test(one_that_answers_or_seldom_runs_is_not),
        cmocka_unit_test(a_long_stall_can_move_on_to_another_loop),
        cmocka_unit_test(a_sample_of_no_stall_goes_by_the_one_that_it_is_near),
        cmocka_unit_test(every_gap_has_words),
        cmocka_unit_test(all_gaps_fit_after_the_longest_note),
        cmocka_unit_test(each_code_point_is_encoded_validly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
