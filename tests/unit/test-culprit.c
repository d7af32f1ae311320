#include "recording.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "analysis/causes/source.h"
#include "analysis/stacks/role.h"
#include "core/clock.h"
#include "core/fingerprint.h"

#define APP(name, line)                                                                            \
    { LS_FRAME_JS, name, "/app/a.js", "", line, 1, false, false, 0 }
#define DEPENDENCY(name)                                                                           \
    { LS_FRAME_JS, name, "/app/node_modules/x/x.js", "", 3, 1, false, false, 0 }
#define NODE(name)                                                                                 \
    { LS_FRAME_JS, name, "node:internal/timers", "", 0, 0, false, false, 0 }
#define NATIVE(name, module)                                                                       \
    { LS_FRAME_NATIVE, name, "", module, 0, 0, false, false, 0 }

/* Frames are innermost first. */
#define SAMPLE(recording, stall, ms, ...)                                                          \
    SAMPLE_IN(recording, stall, LS_QUEUE_CALLBACK, ms, __VA_ARGS__)
#define SAMPLE_IN(recording, stall, queue, ms, ...)                                                \
    sample(recording, stall, queue, ms, (const struct ls_frame[]){__VA_ARGS__},                    \
           sizeof((const struct ls_frame[]){__VA_ARGS__}) / sizeof(struct ls_frame))

/* One sample for each 5 ms. */
static void sample(struct recording *recording, int64_t stall, unsigned queue, uint64_t ms,
                   const struct ls_frame *frames, size_t count) {
    static struct ls_stack stack;
    stack.count = count;
    for (size_t i = 0; i < count; i++)
        stack.frames[i] = frames[i];
    struct ls_stored_sample stored = {.stall = stall,
                                      .stack = ls_store_intern_stack(recording->store, &stack),
                                      .time_ns = T0_NS,
                                      .weight_ns = 5 * LS_MS,
                                      .phase = LS_PHASE_POLL,
                                      .queue = queue,
                                      .syscall = ""};
    for (uint64_t done = 0; done < ms; done += 5)
        ls_store_add_sample(recording->store, recording->origin, &stored);
}

static int64_t blocked(struct recording *recording) {
    return add_stall(recording, 1000, 400, 1, LS_STALL_ENDED);
}

static int64_t flood(struct recording *recording) {
    return add_stall(recording, 1000, 400, 4000, LS_STALL_ENDED);
}

static json_t *diagnose(struct recording *recording, int64_t stall) {
    char parameters[32];
    snprintf(parameters, sizeof(parameters), "stall=%d", (int)stall);
    return ask(recording, ls_document_stall, parameters);
}

static const char *culprit_of(struct recording *recording, int64_t stall) {
    return text_at(diagnose(recording, stall), "culprit.function");
}

static void a_helper_in_a_minority_of_samples_loses_to_its_caller(void **state) {
    int64_t stall = blocked(*state);
    SAMPLE(*state, stall, 160, APP("now", 2), APP("rebuild", 7), APP("onTimer", 20));
    SAMPLE(*state, stall, 130, APP("rebuild", 8), APP("onTimer", 20));
    SAMPLE(*state, stall, 110, APP("rebuild", 7), APP("onTimer", 20));
    assert_string_equal(culprit_of(*state, stall), "rebuild");
    assert_number(diagnose(*state, stall), "culprit.line", 7, 0);
    assert_number(diagnose(*state, stall), "culprit.share", 1, 0);

    SAMPLE(*state, stall, 200, APP("now", 2), APP("rebuild", 7), APP("onTimer", 20));
    assert_string_equal(culprit_of(*state, stall), "now");
}

static void a_diagnosis_relates_the_frames_on_either_side_of_its_culprit(void **state) {
    int64_t stall = blocked(*state);
    SAMPLE(*state, stall, 400, NATIVE("deflate", "libz.so"), DEPENDENCY("pack"), APP("", 4),
           APP("save", 9), NODE("listOnTimeout"));
    json_t *diagnosis = diagnose(*state, stall);
    assert_true(json_is_true(at(diagnosis, "culprit.anonymous")));
    assert_int_equal(json_array_size(at(diagnosis, "related")), 3);
    assert_string_equal(text_at(diagnosis, "related.0.relation"), "calling");
    assert_number(diagnosis, "related.0.frame", 1, 0);
    assert_string_equal(text_at(diagnosis, "related.1.relation"), "inside");
    assert_number(diagnosis, "related.1.frame", 0, 0);
    assert_string_equal(text_at(diagnosis, "related.2.relation"), "called by");
    assert_number(diagnosis, "related.2.frame", 3, 0);
}

static void recursion_counts_once_a_sample(void **state) {
    int64_t stall = blocked(*state);
    SAMPLE(*state, stall, 150, APP("walk", 2), APP("walk", 3), APP("walk", 3), APP("main", 9));
    SAMPLE(*state, stall, 250, APP("main", 10));
    assert_string_equal(culprit_of(*state, stall), "main");
}

static void the_application_outranks_dependencies_and_native_code(void **state) {
    int64_t stall = blocked(*state), without = blocked(*state);
    SAMPLE(*state, stall, 400, NATIVE("JsonParse", "/opt/app"), DEPENDENCY("parse"),
           APP("load", 4));
    SAMPLE(*state, without, 400, NATIVE("JsonParse", "/opt/app"), DEPENDENCY("parse"),
           NODE("emit"));
    assert_string_equal(culprit_of(*state, stall), "load");
    assert_non_null(strstr(text_at(diagnose(*state, stall), "advice"), "JSON.parse"));
    assert_string_equal(culprit_of(*state, without), "parse");
}

static void a_bystander_is_not_blamed(void **state) {
    int64_t unseen = blocked(*state), foreign = blocked(*state), short_jobs = flood(*state);
    sample(*state, unseen, LS_QUEUE_CALLBACK, 380, NULL, 0);
    SAMPLE(*state, unseen, 20, APP("next", 4));
    SAMPLE(*state, foreign, 300, DEPENDENCY("compile"));
    SAMPLE(*state, foreign, 100, APP("next", 4));
    SAMPLE(*state, short_jobs, 395, NODE("listOnTimeout"));
    SAMPLE(*state, short_jobs, 5, APP("next", 4));
    assert_true(json_is_null(at(diagnose(*state, unseen), "culprit")));
    assert_string_equal(culprit_of(*state, foreign), "compile");
    assert_true(json_is_null(at(diagnose(*state, short_jobs), "culprit")));
}

static void a_flood_is_judged_by_the_samples_that_have_its_code(void **state) {
    int64_t stall = flood(*state);
    SAMPLE(*state, stall, 350, NODE("listOnTimeout"));
    SAMPLE(*state, stall, 50, APP("expire", 4), NODE("listOnTimeout"));
    assert_string_equal(culprit_of(*state, stall), "expire");
    assert_non_null(strstr(text_at(diagnose(*state, stall), "advice"), "jitter"));
}

static void of_three_slow_callbacks_the_slowest_is_named(void **state) {
    int64_t stall = add_stall(*state, 1000, 400, 3, LS_STALL_ENDED);
    SAMPLE(*state, stall, 120, APP("a", 1));
    SAMPLE(*state, stall, 160, APP("inner", 2), APP("b", 3));
    SAMPLE(*state, stall, 120, APP("c", 4));
    assert_string_equal(culprit_of(*state, stall), "inner");
}

static void anonymous_functions_are_told_apart_by_line(void **state) {
    SAMPLE(*state, blocked(*state), 400, APP("", 5), APP("route", 9));
    SAMPLE(*state, blocked(*state), 400, APP("", 50));
    SAMPLE(*state, blocked(*state), 400, APP("", 5), APP("route", 9));
    json_t *findings = at(ask(*state, ls_document_report, ""), "findings");
    assert_int_equal(json_array_size(findings), 2);
    assert_number(findings, "0.count", 2, 0);
    assert_string_equal(text_at(findings, "0.culprit.function"), "(anonymous)");
    assert_string_equal(text_at(findings, "0.culprit.caller"), "route");
}

static void an_inline_callback_goes_by_its_callers_name(void **state) {
    int64_t stall = blocked(*state);
    SAMPLE(*state, stall, 400, APP("", 5), APP("rankUsers", 5));
    assert_string_equal(culprit_of(*state, stall), "rankUsers");
}

static void another_callbacks_sleep_is_not_the_culprits(void **state) {
    struct recording *recording = *state;
    struct ls_stall stall = {.id = 99,
                             .state = LS_STALL_ENDED,
                             .start_ns = T0_NS,
                             .duration_ns = 500 * LS_MS,
                             .sampled_ns = 500 * LS_MS,
                             .cpu_ns = 150 * LS_MS,
                             .blocked_ns = 200 * LS_MS};
    stall.time_ns[LS_PHASE_POLL][LS_QUEUE_CALLBACK] = stall.duration_ns;
    ls_store_put_stall(recording->store, recording->origin, &stall);
    int64_t id = ls_store_find_stall(recording->store, recording->origin.loop, stall.id);
    SAMPLE(recording, id, 300, APP("sort", 5));
    ls_store_add_sample(recording->store, recording->origin,
                        &(struct ls_stored_sample){.stall = id,
                                                   .stack = 0,
                                                   .time_ns = T0_NS,
                                                   .weight_ns = 200 * LS_MS,
                                                   .phase = LS_PHASE_POLL,
                                                   .queue = LS_QUEUE_CALLBACK,
                                                   .state = LS_STATE_BLOCKED,
                                                   .syscall = "futex"});
    assert_true(json_is_true(at(diagnose(recording, id), "on_cpu")));
    assert_true(json_is_null(at(diagnose(recording, id), "syscall")));
}

static void in_a_c_program_main_and_libraries_are_not_the_culprit(void **state) {
    add_loop(*state, LS_SOURCE_LIBUV);
    int64_t stall = blocked(*state), inside = flood(*state);
    SAMPLE(*state, stall, 400, NATIVE("memcpy", "/usr/lib/libc.so.6"),
           NATIVE("deflate", "/usr/lib/libz.so.1"), NATIVE("on_read", "/usr/bin/srv"),
           NATIVE("uv_run", "/usr/bin/srv"), NATIVE("main", "/usr/bin/srv"));
    SAMPLE(*state, inside, 400, NATIVE("uv__run_timers", "/usr/bin/srv"),
           NATIVE("uv_run", "/usr/bin/srv"), NATIVE("main", "/usr/bin/srv"));
    assert_string_equal(culprit_of(*state, stall), "on_read");
    assert_true(json_is_null(at(diagnose(*state, inside), "culprit")));
}

static const char *source_of(const char *path, uint32_t column, uid_t owner, uint64_t started_ns) {
    static struct ls_source_line line;
    struct ls_frame frame = {LS_FRAME_JS, "f", path, "", 2, column, false, false, 0};
    return ls_source_read(&frame, owner, started_ns, &line) ? line.text : "(none)";
}

static void source_is_read_only_where_the_frames_owner_could_read_it(void **state) {
    const char *base = ((struct recording *)*state)->path;
    char code[80], plain[80], link[80], pipe[80];
    snprintf(code, sizeof(code), "%s.js", base);
    snprintf(plain, sizeof(plain), "%s.env", base);
    snprintf(link, sizeof(link), "%s-link.js", base);
    snprintf(pipe, sizeof(pipe), "%s-pipe.js", base);
    int fd = open(code, O_WRONLY | O_CREAT | O_EXCL, 0600);
    dprintf(fd, "first\r\n\t%0300d;slow();%0300d\r\n", 0, 0);
    uint64_t now_ns = ls_wall_ns() + LS_SECOND;
    uid_t me = getuid(), other = me + 1;

    assert_non_null(strstr(source_of(code, 303, me, now_ns), "0;slow();0"));
    assert_string_equal(source_of(code, 303, me, T0_NS), "(none)");
    assert_string_equal(source_of(code, 303, other, now_ns), "(none)");
    fchmod(fd, 0644);
    close(fd);
    assert_non_null(strstr(source_of(code, 303, other, now_ns), "slow"));

    assert_int_equal(rename(code, plain) | symlink(plain, link) | mkfifo(pipe, 0644), 0);
    assert_string_equal(source_of(plain, 1, me, now_ns), "(none)");
    assert_string_equal(source_of(link, 1, me, now_ns), "(none)");
    assert_string_equal(source_of(pipe, 1, me, now_ns), "(none)");
    assert_int_equal(unlink(plain) | unlink(link) | unlink(pipe), 0);
}

static const char *quote(const char *path, uint32_t fingerprint, uint64_t started_ns) {
    static struct ls_source_line line;
    struct ls_frame frame = {.file = path, .line = 2, .fingerprint = fingerprint};
    return ls_source_read(&frame, getuid(), started_ns, &line) ? line.text : line.withheld;
}

static void a_line_is_quoted_only_from_the_text_that_ran(void **state) {
    char path[80];
    snprintf(path, sizeof(path), "%s.js", ((struct recording *)*state)->path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    dprintf(fd, "\ufefffirst\r\nslow();\r\n");
    assert_int_equal(futimens(fd, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}) | close(fd),
                     0);
    uint64_t before_ns = ls_wall_ns() - 60 * LS_SECOND, after_ns = ls_wall_ns() + LS_SECOND;
    uint32_t same = ls_fingerprint("first\nslow();", 13),
             other = ls_fingerprint("first\nfast();", 13);
    const char *is_not = "the file is not the one that ran",
               *may_not = "the file may not be the one that ran";

    assert_string_equal(quote(path, same, before_ns), "slow();");
    assert_string_equal(quote(path, other, after_ns), is_not);
    assert_string_equal(quote(path, LS_FINGERPRINT_OTHER, after_ns), is_not);
    assert_string_equal(quote(path, LS_FINGERPRINT_DOUBTFUL, after_ns), may_not);
    assert_string_equal(quote(path, LS_FINGERPRINT_NONE, before_ns), may_not);
    assert_string_equal(quote(path, LS_FINGERPRINT_NONE, after_ns), "slow();");
    assert_int_equal(unlink(path), 0);
    assert_string_equal(quote(path, same, after_ns), "the file is missing or cannot be read");
    assert_string_equal(quote("node:fs", same, after_ns), "");
}

static void a_bundlers_own_code_is_not_the_application(LS_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"/app/.next/server/chunks/ssr/[turbopack]_runtime.js", "runtime"},
        {"turbopack:///[turbopack]/nodejs/runtime.ts", "runtime"},
        {"turbopack:///[next]/entry/page-loader.ts", "dependency"},
        {"/app/.next/server/chunks/[root-of-the-server]__1a2b._.js", "application"},
        {"/app/.next/server/chunks/619.js", "dependency"},
        {"/app/.next/server/pages/index.js", "application"},
        {"/app/app/[turbopack]/page.js", "application"},
    };
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        struct ls_frame frame = {.file = cases[i][0]};
        assert_string_equal(ls_role_name(ls_frame_role(&frame, true)), cases[i][1]);
    }
    struct ls_frame ignored = {.file = "/app/vendor/x.js", .ignored = true};
    assert_int_equal(ls_frame_role(&ignored, true), LS_ROLE_DEPENDENCY);
}

/* A callback of 400 ms that sleeps on a futex under `function`, in `queue`, nearly throughout. */
static json_t *diagnose_futex(struct recording *recording, const char *function, unsigned queue) {
    struct ls_stall stall = {.id = ++recording->stalls,
                             .state = LS_STALL_ENDED,
                             .start_ns = T0_NS,
                             .duration_ns = 400 * LS_MS,
                             .sampled_ns = 380 * LS_MS,
                             .blocked_ns = 380 * LS_MS,
                             .cpu_ns = 20 * LS_MS,
                             .counts = {.iterations = 5, .callbacks = 1},
                             .callback = {400 * LS_MS, LS_PHASE_POLL, LS_QUEUE_CALLBACK}};
    stall.time_ns[LS_PHASE_POLL][LS_QUEUE_CALLBACK] = stall.duration_ns;
    ls_store_put_stall(recording->store, recording->origin, &stall);
    int64_t id = ls_store_find_stall(recording->store, recording->origin.loop, stall.id);
    static struct ls_stack stack = {.count = 2, .frames[1] = APP("load", 4)};
    stack.frames[0] = (struct ls_frame)NATIVE(function, "/lib/libc.so.6");
    struct ls_stored_sample stored = {.stall = id,
                                      .stack = ls_store_intern_stack(recording->store, &stack),
                                      .time_ns = T0_NS,
                                      .weight_ns = 5 * LS_MS,
                                      .phase = LS_PHASE_POLL,
                                      .queue = queue,
                                      .state = LS_STATE_BLOCKED,
                                      .syscall = "futex"};
    for (unsigned i = 0; i < 380 / 5; i++)
        ls_store_add_sample(recording->store, recording->origin, &stored);
    return diagnose(recording, id);
}

static void a_lock_has_no_asynchronous_form(void **state) {
    json_t *allocator = diagnose_futex(*state, "calloc", LS_QUEUE_CALLBACK);
    json_t *other = diagnose_futex(*state, "pthread_cond_wait", LS_QUEUE_CALLBACK);
    assert_non_null(strstr(text_at(allocator, "advice"), "memory allocator"));
    assert_non_null(strstr(text_at(other, "advice"), "a lock or another thread"));
}

static void a_collector_that_waits_for_its_helpers_is_not_blocked(void **state) {
    json_t *stall = diagnose_futex(*state, "pthread_cond_wait", LS_QUEUE_GC);
    assert_true(json_is_true(at(stall, "on_cpu")));
    assert_number(stall, "blocked_ms", 0, 0);
}

static void a_librarys_promises_get_other_advice_than_an_await_loop(void **state) {
    struct recording *recording = *state;
    struct ls_stall stall = {
        .id = 1,
        .state = LS_STALL_ENDED,
        .start_ns = T0_NS,
        .duration_ns = 400 * LS_MS,
        .counts = {.iterations = 5, .callbacks = 1},
        .drain = {.microtask_ns = 400 * LS_MS, .microtasks = 9000, .phase = LS_PHASE_POLL}};
    stall.time_ns[LS_PHASE_POLL][LS_QUEUE_MICROTASK] = stall.duration_ns;
    ls_store_put_stall(recording->store, recording->origin, &stall);
    int64_t id = ls_store_find_stall(recording->store, recording->origin.loop, stall.id);
    SAMPLE_IN(recording, id, LS_QUEUE_MICROTASK, 100, DEPENDENCY("get"), APP("importRows", 4));
    assert_non_null(strstr(text_at(diagnose(recording, id), "advice"), "settled promise"));
    SAMPLE_IN(recording, id, LS_QUEUE_MICROTASK, 300, APP("resolvePrice", 9),
              DEPENDENCY("execute"));
    assert_non_null(strstr(text_at(diagnose(recording, id), "advice"), "A library runs"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(a_helper_in_a_minority_of_samples_loses_to_its_caller),
        RECORDING_TEST(a_diagnosis_relates_the_frames_on_either_side_of_its_culprit),
        RECORDING_TEST(recursion_counts_once_a_sample),
        RECORDING_TEST(the_application_outranks_dependencies_and_native_code),
        RECORDING_TEST(a_bystander_is_not_blamed),
        RECORDING_TEST(a_flood_is_judged_by_the_samples_that_have_its_code),
        RECORDING_TEST(of_three_slow_callbacks_the_slowest_is_named),
        RECORDING_TEST(anonymous_functions_are_told_apart_by_line),
        RECORDING_TEST(an_inline_callback_goes_by_its_callers_name),
        RECORDING_TEST(another_callbacks_sleep_is_not_the_culprits),
        RECORDING_TEST(a_lock_has_no_asynchronous_form),
        RECORDING_TEST(a_collector_that_waits_for_its_helpers_is_not_blocked),
        RECORDING_TEST(a_librarys_promises_get_other_advice_than_an_await_loop),
        RECORDING_TEST(in_a_c_program_main_and_libraries_are_not_the_culprit),
        RECORDING_TEST(source_is_read_only_where_the_frames_owner_could_read_it),
        RECORDING_TEST(a_line_is_quoted_only_from_the_text_that_ran),
        RECORDING_TEST(a_bundlers_own_code_is_not_the_application),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
