/* How script frames get their lines, their inlined callers and their loops. */
#include "captures.h"

#include "symbols/position.h"

static const char *text; /* What the probe sent, or NULL. */

static struct ls_bytes sent_script(LS_UNUSED void *data, LS_UNUSED uint64_t position) {
    return (struct ls_bytes){text, text ? strlen(text) : 0};
}

static uint32_t units_before(const char *at) {
    return (uint32_t)ls_utf16_length(ls_slice_between(text, at));
}

/* From the first `from` to just after the next `to`, as an engine that took off any mark counts. */
static struct ls_raw_script extent(const char *from, const char *to) {
    const char *start = strstr(text, from), *end = start ? strstr(start, to) : NULL;
    assert_non_null(end);
    return (struct ls_raw_script){.length = units_before(text + strlen(text)),
                                  .start = units_before(start),
                                  .end = units_before(end) + (uint32_t)strlen(to)};
}

static void add(struct fixture *fixture, const char *name, uint32_t line, uint32_t column,
                struct ls_raw_script script, const char *callee) {
    fixture->capture.script = sent_script;
    add_frame(fixture, (struct ls_raw_frame){.address = 1, .line = line, .column = column}, name,
              path_of(fixture, "a.js"));
    add_extra(fixture, script, callee);
}

/* Such as "f:2:3 g:7:1~", where ~ is approximate. */
static const char *shown(struct fixture *fixture) {
    static char line[256];
    const struct ls_stack *stack = resolve(fixture);
    char *end = line;
    for (const struct ls_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++)
        end += sprintf(end, " %s:%u:%u%s", frame->function, frame->line, frame->column,
                       frame->approximate ? "~" : "");
    return stack->count ? line + 1 : "";
}

static const char *placed(struct fixture *fixture, struct ls_raw_script script,
                          const char *callee) {
    add(fixture, "f", 0, 0, script, callee);
    return shown(fixture);
}

static void lines_and_columns_are_counted_as_the_engine_does(void **state) {
    static const char *const scripts[] = {
        "//\nfunction f(a) {\n'1234';JSON.parse(a) }",
        "//\r\nfunction f(a) {\r\n'1234';JSON.parse(a) }\r\n",
        "//\rfunction f(a) {\r'1234';JSON.parse(a) }",
        "/*\u2028*/function f(a) {/*\u2029*/'12';JSON.parse(a) }",
        "\ufeff//\nfunction f(a) {\n'1234';JSON.parse(a) }",
        "//é日😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀\nfunction f(a) {\n'é日😀';JSON.parse(a) }",
    };
    for (size_t i = 0; i < LS_COUNTOF(scripts); i++) {
        text = scripts[i];
        assert_string_equal(placed(*state, extent("(a)", "}"), "JSON.parse"), "f:3:13");
    }
}

static void a_mark_that_the_engine_kept_shifts_nothing(void **state) {
    text = "\ufefffunction f\n(a) {}";
    struct ls_raw_script kept = extent("(a)", "}");
    kept.length++;
    kept.start++;
    assert_string_equal(placed(*state, kept, ""), "f:2:1~");
}

static void a_file_is_used_only_if_it_is_as_long_as_what_ran(void **state) {
    text = "function f(a) {\n  parse(a);\n}";
    struct ls_raw_script script = extent("(a)", "}");
    FILE *file = fopen(path_of(*state, "a.js"), "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    text = NULL;
    assert_string_equal(placed(*state, script, "parse"), "f:2:3");
    script.length++;
    assert_string_equal(placed(*state, script, "parse"), "f:0:0");
    script.length -= 2;
    assert_string_equal(placed(*state, script, "parse"), "f:0:0");
}

static void only_a_functions_own_calls_on_one_line_are_exact(void **state) {
    text = "first();function f(a) {\n"
           "  function inner() {}\n"
           "  twice(); // once()\n"
           "  twice(once(), once(), inner());\n"
           "}after()";
    struct ls_raw_script f = extent("(a)", "\n}");
    assert_string_equal(placed(*state, f, "once"), "f:4:9");
    assert_string_equal(placed(*state, f, "inner"), "f:4:25");
    assert_string_equal(placed(*state, f, "twice"), "f:1:19~");
    assert_string_equal(placed(*state, f, "after"), "f:1:19~");
    assert_string_equal(placed(*state, extent("first", "after()"), "first"), "f:1:1");
    f.start = f.end = f.length + 1;
    assert_string_equal(placed(*state, f, "once"), "f:0:0");
}

static void offsets_say_where_a_script_begins_in_its_file(void **state) {
    text = "function f(a) {\n  for (;;) {}\n  parse(a);\n}";
    struct ls_raw_script f = extent("(a)", "\n}");
    f.line_offset = 100;
    f.column_offset = 20;
    assert_string_equal(placed(*state, f, ""), "f:101:31~");
    assert_string_equal(placed(*state, f, "parse"), "f:103:3");

    struct fixture *fixture = *state;
    fixture->capture.unseen = ls_function_hash("f", 1, fixture->path, strlen(fixture->path));
    assert_string_equal(placed(fixture, f, "parse"), "f:102:3");
    f.line_offset = -1;
    assert_string_equal(placed(fixture, f, ""), "f:0:0");
}

static void a_function_known_only_from_its_job_is_put_at_its_one_loop(void **state) {
    text = "async function f(a) {\n  for (;;) await a;\n}";
    struct ls_raw_script f = extent("(a)", "\n}");
    assert_string_equal(placed(*state, f, ""), "f:1:17~");
    f.is_job = 1;
    assert_string_equal(placed(*state, f, ""), "f:2:3~");
}

static void inferred_frames_stay_unless_the_caller_has_the_call_itself(void **state) {
    text = "function helper(a) { parse(a) }\n"
           "function indirect(b) { helper(b) }\n"
           "function direct(c) {\n helper(c);\n parse(c) }";
    struct ls_raw_script helper = extent("(a)", "}");
    helper.inferred = 1;
    add(*state, "helper", 0, 0, helper, "parse");
    add(*state, "indirect", 0, 0, extent("(b)", "}"), "helper");
    assert_string_equal(shown(*state), "helper:1:22 indirect:2:24");
    add(*state, "helper", 0, 0, helper, "parse");
    add(*state, "direct", 0, 0, extent("(c)", "}"), "helper");
    assert_string_equal(shown(*state), "direct:5:2");
    add(*state, "helper", 0, 0, helper, "parse");
    assert_string_equal(shown(*state), "helper:1:22");
}

/* Each letter is a function, on `line`. */
static void add_letters(struct fixture *fixture, const char *letters, uint32_t line) {
    for (; *letters; letters++)
        add_frame(fixture, (struct ls_raw_frame){.line = line}, (char[]){*letters, 0}, "a.js");
}

static const char *after_return(struct fixture *fixture, const char *during, const char *after) {
    _Alignas(8) static char later[1024];
    add_letters(fixture, after, 7);
    size_t size = fixture->capture.frames.size;
    fixture->capture.later = (struct ls_bytes){memcpy(later, fixture->frames, size), size};
    fixture->capture.frames.size = 0;
    add_letters(fixture, during, 0);
    return shown(fixture);
}

static void callers_that_have_not_moved_come_from_the_later_stack(void **state) {
    assert_string_equal(after_return(*state, "ab", "ab"), "a:0:0 b:7:0");
    assert_string_equal(after_return(*state, "abc", "xbc"), "a:0:0 b:0:0 c:7:0");
    assert_string_equal(after_return(*state, "ac", "aic"), "a:0:0 i:7:0 c:7:0");
    assert_string_equal(after_return(*state, "ab", "ax"), "a:0:0 b:0:0");
    assert_string_equal(after_return(*state, "ab", ""), "a:0:0 b:0:0");
}

static const char *with_unseen(struct fixture *fixture, const char *name) {
    struct ls_raw_script script = {.length = units_before(text + strlen(text))};
    add(fixture, "next", 1, 14, script, "");
    add(fixture, "hot", 4, 3, script, "");
    fixture->capture.unseen =
        ls_function_hash(name, strlen(name), fixture->path, strlen(fixture->path));
    return shown(fixture);
}

static void an_unseen_function_is_blamed_at_its_loop(void **state) {
    text = "function next() {}\nfunction hot() {\n  while (a) {}\n  next();\n}";
    assert_string_equal(with_unseen(*state, "hot"), "hot:3:3");
    assert_string_equal(with_unseen(*state, "other"), "next:1:14 hot:4:3");
    text = "function next() {}\nfunction hot() {\n  () => { for (;;); };\n  next();\n}";
    assert_string_equal(with_unseen(*state, "hot"), "hot:4:3");
    text = "function next() {}\nfunction hot() {\n  () => { for (;;); };\n  next();\n]";
    assert_string_equal(with_unseen(*state, "hot"), "hot:4:3");
}

static void a_resumed_function_is_doubted_and_put_at_its_one_loop(void **state) {
    struct fixture *fixture = *state;
    text = "async function f() {\n  for (;;) await g();\n}";
    add(fixture, "f", 1, 17, extent("()", "}"), "");
    assert_string_equal(shown(fixture), "f:2:3~");
    text = "async function f() {\n  for (;;) await g();\n  while (a) await h();\n}";
    add(fixture, "f", 1, 17, extent("()", "}"), "");
    assert_string_equal(shown(fixture), "f:1:17~");
    add(fixture, "f", 3, 3, extent("()", "}"), "");
    assert_string_equal(shown(fixture), "f:3:3");
}

static void what_a_newer_probe_adds_to_frames_is_passed_over(void **state) {
    struct fixture *fixture = *state;
    text = "function f(a) { parse(a) }";
    add_frame(fixture, (struct ls_raw_frame){.kind = LS_FRAME_KIND_COUNT}, "new", "");
    add_extra(fixture, (struct ls_raw_script){0}, "its own");
    add(fixture, "f", 0, 0, extent("(a)", "}"), "parse and more");
    char *extra = (char *)fixture->last + ls_raw_frame_extra_offset(fixture->last);
    ((struct ls_raw_script *)extra)->callee_size = 5;
    assert_string_equal(shown(fixture), "f:1:17");

    add(fixture, "f", 0, 0, extent("(a)", "}"), "parse");
    fixture->capture.frames.size -= 8;
    assert_string_equal(shown(fixture), "f:0:0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(lines_and_columns_are_counted_as_the_engine_does),
        FIXTURE_TEST(a_mark_that_the_engine_kept_shifts_nothing),
        FIXTURE_TEST(a_file_is_used_only_if_it_is_as_long_as_what_ran),
        FIXTURE_TEST(only_a_functions_own_calls_on_one_line_are_exact),
        FIXTURE_TEST(offsets_say_where_a_script_begins_in_its_file),
        FIXTURE_TEST(a_function_known_only_from_its_job_is_put_at_its_one_loop),
        FIXTURE_TEST(inferred_frames_stay_unless_the_caller_has_the_call_itself),
        FIXTURE_TEST(callers_that_have_not_moved_come_from_the_later_stack),
        FIXTURE_TEST(an_unseen_function_is_blamed_at_its_loop),
        FIXTURE_TEST(a_resumed_function_is_doubted_and_put_at_its_one_loop),
        FIXTURE_TEST(what_a_newer_probe_adds_to_frames_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
