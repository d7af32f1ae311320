#include "captures.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/fingerprint.h"
#include "symbols/position.h"
#include "symbols/script/names.h"

/* The code is line 1 of its script. Its `n`, at column 10, was `settle` on line 4, and its
 * `work()`, at column 14, was on line 6. */
#define CODE "function n(){work()}"
#define MAPPINGS "\"names\":[\"settle\"],\"mappings\":\"AAGA,SAASA,IAEP\""
#define MAP_OF(source) "{\"version\":3,\"sources\":[\"" source "\"]," MAPPINGS "}"
#define MAP MAP_OF("src/a.ts")

static void put(struct fixture *fixture, const char *name, const char *text) {
    path_of(fixture, name);
    for (char *slash = fixture->path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(fixture->path, 0755);
    }
    FILE *file = fopen(fixture->path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);

    /* File times are coarse, and tests rewrite files faster than they tick. */
    static time_t written = 1000;
    written++;
    struct timespec times[2] = {{.tv_sec = written}, {.tv_sec = written}};
    assert_int_equal(utimensat(AT_FDCWD, fixture->path, times, 0), 0);
}

static const struct ls_frame *frame_at(struct fixture *fixture, const char *script,
                                       const char *name, uint32_t line, uint32_t column) {
    add_frame(fixture, (struct ls_raw_frame){.line = line, .column = column}, name,
              path_of(fixture, script));
    return resolve(fixture)->frames;
}

static void assert_place(struct fixture *fixture, const struct ls_frame *frame,
                         const char *function, const char *file, uint32_t line) {
    assert_string_equal(frame->file,
                        file[0] == '/' || file[0] == '.' ? file : path_of(fixture, file));
    assert_string_equal(frame->function, function);
    assert_int_equal(frame->line, line);
}

static void assert_mapped(struct fixture *fixture, const char *script, const char *source) {
    assert_place(fixture, frame_at(fixture, script, "n", 1, 14), "settle", source, 6);
}

static void assert_unmapped(struct fixture *fixture, const char *script) {
    assert_place(fixture, frame_at(fixture, script, "n", 1, 14), "n", script, 1);
}

static void raw_frames_are_repaired_and_bounded(void **state) {
    struct fixture *fixture = *state;
    add_frame(fixture, (struct ls_raw_frame){.line = 3, .approximate = 1},
              "caf\xc3\xa9\xff\xed\xa0", "file:///no/a%20b%E6%97%A5%zz.mjs?v=2");
    add_frame(fixture, (struct ls_raw_frame){0}, "cut short", "node:fs");
    fixture->capture.frames.size -= 4;
    const struct ls_stack *stack = resolve(fixture);
    assert_int_equal(stack->count, 1);
    assert_place(fixture, stack->frames, "café\ufffd\ufffd\ufffd", "/no/a b日%zz.mjs", 3);
    assert_true(stack->frames[0].approximate);

    for (uint32_t line = 1; line <= 1000; line++)
        add_frame(fixture, (struct ls_raw_frame){.line = line}, "f", "");
    stack = resolve(fixture);
    assert_int_equal(stack->count, LS_STACK_MOST_FRAMES);
    assert_int_equal(stack->frames[LS_STACK_MOST_FRAMES / 2].kind, LS_FRAME_OMITTED);
    assert_int_equal(stack->frames[LS_STACK_MOST_FRAMES - 1].line, 1000);
}

static void maps_are_found_wherever_tools_put_them(void **state) {
    static const char *const scripts[] = {
        CODE "\n//# sourceMappingURL=my%20maps/a.map\n",
        CODE "//@ sourceMappingURL=my maps/a.map?v=1",
        "\xef\xbb\xbf" CODE
        "\r\n/*# sourceMappingURL=./my%20maps/a.map */\r\n//# debugId=1\r\n\r\n",
        CODE "\n//# sourceMappingURL=data:application/json;charset=utf-8;base64,"
             "eyJzb3VyY2VzIjpbInNyYy9hLnRzIl0sIm5hbWVzIjpbInNldHRsZSJdLCJtYXBwaW5ncyI6IkFBR0EsU0FBU"
             "0EsSUFFUCJ9",
        CODE "\n//# sourceMappingURL=data:application/json,%7B%22sources%22:[%22src/a.ts%22],"
             "%22names%22:[%22settle%22],%22mappings%22:%22AAGA,SAASA,IAEP%22%7D",
    };
    put(*state, "my maps/a.map", MAP_OF("../src/a.ts"));
    for (size_t i = 0; i < LS_COUNTOF(scripts); i++) {
        put(*state, "a.js", scripts[i]);
        assert_mapped(*state, "a.js", "src/a.ts");
    }
    put(*state, "a.js", CODE "\nprint(\"//# sourceMappingURL=my maps/a.map\")");
    assert_unmapped(*state, "a.js");
    put(*state, "a.js", CODE "\n//# sourceMappingURL=https://maps.invalid/a.map");
    assert_unmapped(*state, "a.js");
    put(*state, "a.js.map", MAP);
    assert_mapped(*state, "a.js", "src/a.ts");
}

static void every_spelling_of_a_map_reads_the_same(void **state) {
    static const char *const maps[] = {
        "\xef\xbb\xbf" MAP "\r\n",
        ")]}'\n" MAP,
        "{\r\n " MAPPINGS
        " ,\r\n \"x\": [{\"]\": -1.5e3}, null],\r\n \"sources\": [\"src\\/\\u0061.ts\"]}",
        "{\"sourceRoot\":\"src\",\"sources\":[\"a.ts\"],\"sourcesContent\":[\"\\ud800\\\\\"]"
        "," MAPPINGS "}",
        "{\"sourceRoot\":null,\"sources\":[\"src\\\\a.ts\"],\"sourcesContent\":[null]," MAPPINGS
        "}",
        "{\"sources\":[\"src/a.ts\"],\"names\":[\"settle\"],\"mappings\":\"aAKE,JAFOA,TAAT\"}",
        "{\"sections\":[{\"map\":" MAP ",\"offset\":{\"line\":0,\"column\":0}}]}",
    };
    put(*state, "a.js", CODE);
    for (size_t i = 0; i < LS_COUNTOF(maps); i++) {
        put(*state, "a.js.map", maps[i]);
        assert_mapped(*state, "a.js", "src/a.ts");
    }
}

static void a_broken_map_leaves_the_generated_place(void **state) {
    static const char *const maps[] = {
        "",
        "<html>",
        "[]",
        ("{\"sources\":[\"a.ts\"]," MAPPINGS),
        ("{\"sources\":[]," MAPPINGS "}"),
        "{\"sources\":[\"a.ts\"],\"mappings\":\"AAGA,!\"}",
        "{\"sources\":[\"a.ts\"],\"mappings\":\"AADA\"}",
        "{\"sources\":[\"a.ts\"],\"mappings\":\"AAGA,AA\"}",
        "{\"sources\":[\"a.ts\"],\"mappings\":\"AAGA,C\"}",
        "{\"sources\":[\"a.ts\"],\"mappings\":\";AAGA\"}",
    };
    put(*state, "a.js", CODE);
    for (size_t i = 0; i < LS_COUNTOF(maps); i++) {
        put(*state, "a.js.map", maps[i]);
        assert_unmapped(*state, "a.js");
    }
}

static void sections_and_columns_count_utf16_units(void **state) {
    put(*state, "a.js", CODE "\n'😀日';" CODE);
    put(*state, "a.js.map",
        "{\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":" MAP "},"
        "{\"offset\":{\"line\":1,\"column\":6},\"map\":" MAP_OF("b.ts") "}]}");
    assert_mapped(*state, "a.js", "src/a.ts");
    assert_place(*state, frame_at(*state, "a.js", "n", 2, 20), "settle", "b.ts", 6);
    assert_place(*state, frame_at(*state, "a.js", "n", 2, 19), "settle", "b.ts", 4);
}

static void sources_become_paths(void **state) {
    static const char *const cases[][3] = {
        {"dist/a.js", MAP_OF("webpack://@shop/api/./src/a.ts?9f3a"), "src/a.ts"},
        {"dist/a.js", MAP_OF("webpack:///./node_modules/dep/x.js"), "./node_modules/dep/x.js"},
        {"dist/a.js", MAP_OF("../node_modules/dep/x.js"), "node_modules/dep/x.js"},
        {"dist/a.js", MAP_OF("file:///srv/my%20app/a.ts"), "/srv/my app/a.ts"},
        {"node_modules/dep/a.js", MAP_OF("../../src/a.ts"), "node_modules/dep/src/a.ts"},
        {"node_modules/dep/a.js", MAP_OF("webpack://dep/./src/a.ts"), "node_modules/dep/src/a.ts"},
    };
    put(*state, "src/a.ts", "");
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        char map[64];
        snprintf(map, sizeof(map), "%s.map", cases[i][0]);
        put(*state, cases[i][0], CODE);
        put(*state, map, cases[i][1]);
        assert_mapped(*state, cases[i][0], cases[i][2]);
    }
}

static void a_name_that_the_script_does_not_spell_is_kept(void **state) {
    struct fixture *fixture = *state;
    put(fixture, "a.js", CODE);
    put(fixture, "a.js.map", MAP);
    assert_place(fixture, frame_at(fixture, "a.js", "renamed", 1, 14), "renamed", "src/a.ts", 6);

    /* In a script written after the loop started, such a frame may be from another build. */
    fixture->capture.start_wall_ns = 1;
    assert_place(fixture, frame_at(fixture, "a.js", "renamed", 1, 14), "renamed", "a.js", 1);
    assert_mapped(fixture, "a.js", "src/a.ts");
}

/* Position 0 has a wrapped script with a map, and any other has been overwritten. */
static struct ls_bytes captured_script(LS_UNUSED void *data, uint64_t position) {
    _Alignas(8) static const char text[] =
        CODE "(function(){\n//# sourceMappingURL=data:,{%22sources%22:[%22a.ts%22],"
             "%22names%22:[%22settle%22],%22mappings%22:%22AAGA,SAASA,IAEP%22}\n})";
    return (struct ls_bytes){text, position == 0 ? sizeof(text) - 1 : 0};
}

static void a_captured_script_comes_before_the_file(void **state) {
    struct fixture *fixture = *state;
    put(fixture, "a.js", CODE);
    put(fixture, "a.js.map", MAP);
    fixture->capture.script = captured_script;
    static const uint64_t addresses[] = {1, 0, 9, 1};
    for (size_t i = 0; i < LS_COUNTOF(addresses); i++)
        add_frame(fixture, (struct ls_raw_frame){addresses[i], .line = 1, .column = 14}, "n",
                  path_of(fixture, "a.js"));
    const struct ls_stack *stack = resolve(fixture);
    for (size_t i = 0; i < LS_COUNTOF(addresses); i++)
        assert_place(fixture, &stack->frames[i], "settle", addresses[i] == 1 ? "a.ts" : "src/a.ts",
                     6);
}

static void lines_of_code_compiled_in_memory_are_not_believed(void **state) {
    enum { LENGTH = 26 };
    /* As it is, with its types stripped, of unknown length, and compiled. */
    static const uint32_t lengths[] = {LENGTH, LENGTH + 60, 0, LENGTH - 1, LENGTH + 1000};
    put(*state, "a.ts", "type Café = 1;\ntotal('😀')");
    for (size_t i = 0; i < LS_COUNTOF(lengths); i++) {
        add_frame(*state, (struct ls_raw_frame){.line = 2, .column = 1}, "total",
                  path_of(*state, "a.ts"));
        add_extra(*state, (struct ls_raw_script){.length = lengths[i]}, "");
        assert_place(*state, resolve(*state)->frames, "total", "a.ts", i < 2 ? 2 : 0);
    }
    assert_int_equal(frame_at(*state, "a.ts", "total", 2, 1)->line, 2); /* From version 1. */
}

#define FINGERPRINT(text) ls_fingerprint(text, strlen(text))
#define MAP_WITH(source, members) "{" members ",\"sources\":[\"" source "\"]," MAPPINGS "}"
#define CONTENT "\"sourcesContent\":[\"original\"]"

/* Returns an instant after the change time of every file so far, and before that of any later. */
static uint64_t instant_between_files(void) {
    uint64_t now_ns = ls_wall_ns();
    for (struct timespec coarse = {0}; ls_timespec_ns(&coarse) <= now_ns; usleep(1000))
        clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    return now_ns;
}

static const struct ls_frame *frame_in(struct fixture *fixture, const char *script,
                                       const char *name, size_t length) {
    add_frame(fixture, (struct ls_raw_frame){.line = 1, .column = 14}, name,
              path_of(fixture, script));
    add_extra(fixture, (struct ls_raw_script){.length = (uint32_t)length}, "");
    return resolve(fixture)->frames;
}

/* For a frame of `name` in an app/a.js that ran at `length`. */
static void assert_version(struct fixture *fixture, const char *name, size_t length,
                           const char *file, uint32_t fingerprint) {
    const struct ls_frame *frame = frame_in(fixture, "app/a.js", name, length);
    assert_string_equal(frame->file, path_of(fixture, file));
    assert_int_equal(frame->fingerprint, fingerprint);
}

static void a_script_deployed_with_its_old_time_is_not_believed(void **state) {
    struct fixture *fixture = *state;
    const size_t length = strlen(CODE);
    put(fixture, "app/a.js", CODE);
    put(fixture, "app/a.js.map", MAP_WITH("a.ts", CONTENT));
    fixture->capture.start_wall_ns = instant_between_files();
    assert_version(fixture, "n", length, "app/a.ts", FINGERPRINT("original"));
    assert_version(fixture, "n", length + 62, "app/a.ts", FINGERPRINT("original")); /* Wrapped. */

    put(fixture, "app/a.js", CODE);
    put(fixture, "app/a.js.map", MAP_WITH("a.ts", CONTENT));
    assert_version(fixture, "n", length + 1, "app/a.js", LS_FINGERPRINT_OTHER);
    assert_version(fixture, "n", length - 1, "app/a.js", LS_FINGERPRINT_OTHER);
    assert_version(fixture, "m", length, "app/a.js", LS_FINGERPRINT_DOUBTFUL);
    assert_version(fixture, "n", length, "app/a.ts", LS_FINGERPRINT_DOUBTFUL);
    assert_version(fixture, "", length, "app/a.ts", LS_FINGERPRINT_DOUBTFUL);
    assert_version(fixture, "", 0, "app/a.js", LS_FINGERPRINT_DOUBTFUL);
}

static void a_sidecars_copy_of_the_image_is_believed(void **state) {
    struct fixture *fixture = *state;
    fixture->capture.start_wall_ns = instant_between_files();
    put(fixture, "app/a.js", CODE);
    put(fixture, "app/a.js.map", MAP_OF("a.ts"));
    put(fixture, "app/a.ts", "original");
    fixture->capture.collector_start_wall_ns = instant_between_files();
    assert_version(fixture, "n", strlen(CODE), "app/a.ts", FINGERPRINT("original"));
    assert_version(fixture, "n", strlen(CODE) + 1, "app/a.js", LS_FINGERPRINT_OTHER);
    put(fixture, "app/a.ts", "deployed");
    assert_version(fixture, "n", strlen(CODE), "app/a.ts", LS_FINGERPRINT_DOUBTFUL);
}

static void a_folder_swapped_for_an_older_one_is_noticed(void **state) {
    struct fixture *fixture = *state;
    put(fixture, "next/a.js", CODE);
    put(fixture, "next/a.js.map", MAP_OF("a.ts"));
    fixture->capture.start_wall_ns = instant_between_files();
    char next[PATH_MAX];
    snprintf(next, sizeof(next), "%s", path_of(fixture, "next"));
    assert_int_equal(rename(next, path_of(fixture, "app")), 0);
    assert_version(fixture, "n", strlen(CODE) + 1, "app/a.js", LS_FINGERPRINT_OTHER);
}

static void a_new_map_must_fit_the_old_script(void **state) {
    struct fixture *fixture = *state;
    put(fixture, "app/a.js", CODE);
    fixture->capture.start_wall_ns = instant_between_files();
    put(fixture, "app/a.js.map", "{\"sources\":[\"a.ts\"],\"mappings\":\"AAGA,OAAS,IAEP\"}");
    assert_version(fixture, "n", strlen(CODE), "app/a.js", FINGERPRINT(CODE));
    put(fixture, "app/a.js.map", MAP_OF("a.ts"));
    assert_version(fixture, "n", strlen(CODE), "app/a.ts", LS_FINGERPRINT_DOUBTFUL);
}

static struct ls_bytes captured_code(LS_UNUSED void *data, LS_UNUSED uint64_t position) {
    _Alignas(8) static const char text[] = CODE;
    return (struct ls_bytes){text, sizeof(text) - 1};
}

static void captured_text_settles_a_file_of_the_same_length(void **state) {
    static const char *const files[] = {CODE, "function n(){play()}"};
    struct fixture *fixture = *state;
    fixture->capture.start_wall_ns = instant_between_files();
    fixture->capture.script = captured_code;
    for (size_t i = 0; i < LS_COUNTOF(files); i++) {
        put(fixture, "a.js", files[i]);
        add_frame(fixture, (struct ls_raw_frame){1, .line = 1, .column = 14}, "n", fixture->path);
        add_extra(fixture, (struct ls_raw_script){.length = strlen(CODE)}, "");
        assert_int_equal(resolve(fixture)->frames->fingerprint,
                         i == 0 ? FINGERPRINT(CODE) : LS_FINGERPRINT_OTHER);
    }
}

static void lines_are_not_sought_in_another_file_of_the_same_length(void **state) {
    static const char *const files[] = {"\nfunction n(){work()}", "function n(){\nwork()}"};
    struct fixture *fixture = *state;
    fixture->capture.start_wall_ns = instant_between_files();
    for (size_t i = 0; i < LS_COUNTOF(files); i++) {
        put(fixture, "a.js", files[i]);
        add_frame(fixture, (struct ls_raw_frame){0}, "n", fixture->path);
        add_extra(fixture, (struct ls_raw_script){.length = 21, .start = 11, .end = 21}, "work");
        assert_int_equal(resolve(fixture)->frames->line, i == 0 ? 2 : 0);
    }
}

static void output_that_mirrors_the_project_is_not_its_source(void **state) {
    struct fixture *fixture = *state;
    const char *script = "dist/app/page.js", *map = "dist/app/page.js.map";
    put(fixture, script, CODE);
    put(fixture, map, MAP_OF("webpack://shop/./app/page.js"));
    assert_mapped(fixture, script, "./app/page.js");
    put(fixture, "app/page.js", "original");
    assert_mapped(fixture, script, "app/page.js");
    put(fixture, map, MAP_OF("turbopack:///[project]/app/page.js"));
    assert_mapped(fixture, script, "app/page.js");
    put(fixture, map, MAP_WITH("../app/page.js", CONTENT));
    assert_mapped(fixture, script, "app/page.js");
    put(fixture, map, MAP_OF("./page.js"));
    assert_mapped(fixture, script, "./page.js");

    /* Another bundle, and then a file that an earlier tool made for the bundler. */
    put(fixture, "dist/lib/db.js", CODE "\n//# sourceMappingURL=elsewhere.map");
    put(fixture, map, MAP_OF("webpack://shop/./lib/db.js"));
    assert_mapped(fixture, script, "./lib/db.js");
    put(fixture, "package.json", "{}");
    put(fixture, "lib/db.js", "compiled\n//# sourceMappingURL=db.js.map");
    assert_mapped(fixture, script, "lib/db.js");

    /* Output with no map is told from the source by its text. */
    put(fixture, "dist/b.js", CODE);
    put(fixture, "b.js", "original\r\n");
    put(fixture, map, MAP_WITH("webpack://shop/./b.js", CONTENT));
    assert_mapped(fixture, script, "b.js");
}

static void a_maps_ignore_list_marks_its_frames(void **state) {
    static const struct {
        const char *map;
        bool ignored;
    } cases[] = {
        {MAP_OF("a.ts"), false},
        {MAP_WITH("a.ts", "\"ignoreList\":[0]"), true},
        {MAP_WITH("a.ts", "\"x_google_ignoreList\":[0]"), true},
        {MAP_WITH("a.ts", "\"ignoreList\":[],\"x_google_ignoreList\":[0]"), false},
        {MAP_WITH("a.ts", "\"x_google_ignoreList\":[0],\"ignoreList\":[]"), false},
        {MAP_WITH("a.ts", "\"ignoreList\":[1,-1,0.5,\"0\",null,[0],99999999999]"), false},
        {MAP_WITH("a.ts", "\"ignoreList\":[null, 0 ]"), true},
        {MAP_WITH("a.ts", "\"ignoreList\":0"), false},
        {"{\"sources\":[\"a.ts\",\"b.ts\"],\"ignoreList\":[1]," MAPPINGS "}", false},
        {"{\"sections\":[{\"offset\":{},\"map\":" MAP_WITH("a.ts", "\"ignoreList\":[0]") "}]}",
         true},
    };
    put(*state, "a.js", CODE);
    for (size_t i = 0; i < LS_COUNTOF(cases); i++) {
        put(*state, "a.js.map", cases[i].map);
        assert_mapped(*state, "a.js", "a.ts");
        assert_int_equal(frame_at(*state, "a.js", "n", 1, 14)->ignored, cases[i].ignored);
    }
}

static void only_regular_files_are_opened(void **state) {
    put(*state, "a.js", CODE);
    assert_int_equal(mkfifo(path_of(*state, "a.js.map"), 0600), 0);
    assert_unmapped(*state, "a.js");
    assert_unmapped(*state, "a.js.map");
}

static void files_are_read_with_the_rights_of_the_captures_owner(void **state) {
    struct fixture *fixture = *state;
    put(fixture, "a.js", CODE);
    assert_int_equal(chmod(fixture->path, 0644) | chmod(fixture->folder, 0755), 0);
    put(fixture, "a.js.map", MAP);
    assert_int_equal(chmod(fixture->path, 0640), 0);
    assert_mapped(fixture, "a.js", "src/a.ts");

    fixture->capture.owner = fixture->capture.group = 54321;
    assert_unmapped(fixture, "a.js");
    put(fixture, "ours-again", "");
    assert_int_equal(chmod(path_of(fixture, "a.js.map"), 0644), 0);
    assert_mapped(fixture, "a.js", "src/a.ts");
}

static void the_function_around_a_place_is_found(LS_UNUSED void **state) {
    /* The place is the `@`, and the function there is called `yes`. */
    static const char *const scripts[] = {
        "function no(){function yes(a=function no(){}){if(a){for(;;){@}}}}",
        "async function*yes(){for await(x of y){@}}",
        "x=function yes(){try{}catch(e){@}}",
        "let no=a=>a,yes=async(a,b)=>a?b:@,c",
        "yes=a=>{no=b?c=>1:@}",
        "function yes(){const no=a=>a+1\n  call(@)}",
        "a.b.yes||=(()=>{@})",
        "({no(){},async*yes(){@}})",
        "({yes:function(){@}})",
        "class no extends mix(A){no(){}static yes(){@}}",
        "var yes=class extends A{constructor(){@}}",
        "class no{no=()=>1;yes=()=>@}",
        "function yes(){/[/}]'/.test(`}${{a:`${no=>1}`}}`);@}",
        "function yes(){a=b/c;'}';/*}*/if(a)/}/.x;a.if(b)/2;@}//}",
    };
    for (size_t i = 0; i < LS_COUNTOF(scripts); i++) {
        struct ls_slice code = ls_slice_of(scripts[i]);
        uint64_t position = 0;
        for (const char *at = code.data; *at != '@'; at++)
            position = ls_position_after(position, at, code.data + code.size);
        struct ls_js_functions functions = {0};
        ls_js_functions_scan(&functions, NULL, code);
        const struct ls_js_function *function = ls_js_function_at(&functions, position);
        if (!function || !ls_js_name_agrees(function, ls_slice_of("yes")))
            fail_msg("wrong function in %s", scripts[i]);
        free(functions.list.items);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(raw_frames_are_repaired_and_bounded),
        FIXTURE_TEST(maps_are_found_wherever_tools_put_them),
        FIXTURE_TEST(every_spelling_of_a_map_reads_the_same),
        FIXTURE_TEST(a_broken_map_leaves_the_generated_place),
        FIXTURE_TEST(sections_and_columns_count_utf16_units),
        FIXTURE_TEST(sources_become_paths),
        FIXTURE_TEST(a_name_that_the_script_does_not_spell_is_kept),
        FIXTURE_TEST(a_captured_script_comes_before_the_file),
        FIXTURE_TEST(lines_of_code_compiled_in_memory_are_not_believed),
        FIXTURE_TEST(a_script_deployed_with_its_old_time_is_not_believed),
        FIXTURE_TEST(a_sidecars_copy_of_the_image_is_believed),
        FIXTURE_TEST(a_folder_swapped_for_an_older_one_is_noticed),
        FIXTURE_TEST(a_new_map_must_fit_the_old_script),
        FIXTURE_TEST(captured_text_settles_a_file_of_the_same_length),
        FIXTURE_TEST(lines_are_not_sought_in_another_file_of_the_same_length),
        FIXTURE_TEST(output_that_mirrors_the_project_is_not_its_source),
        FIXTURE_TEST(a_maps_ignore_list_marks_its_frames),
        FIXTURE_TEST(only_regular_files_are_opened),
        FIXTURE_TEST(files_are_read_with_the_rights_of_the_captures_owner),
        cmocka_unit_test(the_function_around_a_place_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
