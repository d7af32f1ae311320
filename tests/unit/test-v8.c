/* Reads the stack of a real Node process from outside, and then again from a copy of its memory.
 * LOOPSCOPE_TEST_NODE names another Node, and LOOPSCOPE_TEST_IMAGE a file to keep the copy in. */
#include "support.h"

#include <elfutils/libdwfl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory-image.h"
#include "target/cache.h"
#include "v8/walk.h"

/* It says when it is about to block in a native call, and stays there. */
static const char script[] =
    "const { readSync, writeSync } = require('fs');\n"
    "function gr\u00f6\u00dfe\U00010400() { writeSync(1, '.'); readSync(0, Buffer.alloc(1)); }\n"
    "const dive = (depth) => depth ? dive(depth - 1) + 1 : gr\u00f6\u00dfe\U00010400();\n"
    "class Loader { constructor() { dive(20); } }\n"
    "function inlined(work) { return work() + 1; }\n"
    "function optimized(work) { return inlined(work) + 1; }\n"
    "function baseline() { optimized(() => new Loader()); }\n"
    "%PrepareFunctionForOptimization(inlined); %PrepareFunctionForOptimization(optimized);\n"
    "optimized(() => 1); optimized(() => 2); %OptimizeFunctionOnNextCall(optimized);\n"
    "%CompileBaseline(baseline); baseline();\n"
    "//# sourceURL=shop/loader.js";
#define BLOCKED "gr\u00f6\u00dfe\U00010400"
#define URL "shop/loader.js"

static struct {
    pid_t pid;
    Dwfl *modules;
    struct image image;
    struct frames {
        size_t count;
        struct ls_heap_function functions[64];
        char callees[64][LS_FRAME_MOST_NAME];
        uint32_t positions[64];
    } live, copied, stopped;
} the;

static size_t read_node(void *context LS_UNUSED, uint64_t address, void *into, size_t size) {
    ssize_t copied = process_vm_readv(the.pid, &(struct iovec){into, size}, 1,
                                      &(struct iovec){(void *)address, size}, 1, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

struct lookup {
    const char *name;
    GElf_Addr address;
};

static int search_module(Dwfl_Module *module, void **unused LS_UNUSED, const char *path,
                         Dwarf_Addr start LS_UNUSED, void *data) {
    struct lookup *lookup = data;
    for (int i = strstr(basename(path), "node") ? dwfl_module_getsymtab(module) : 0; i-- > 0;) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (name && symbol.st_shndx != SHN_UNDEF && strcmp(name, lookup->name) == 0) {
            lookup->address = address;
            return DWARF_CB_ABORT;
        }
    }
    return DWARF_CB_OK;
}

static uint64_t find_in_node(void *context LS_UNUSED, const char *name) {
    struct lookup lookup = {name, 0};
    dwfl_getmodules(the.modules, search_module, &lookup, 0);
    return lookup.address;
}

static int no_debug_info(Dwfl_Module *module LS_UNUSED, void **data LS_UNUSED,
                         const char *name LS_UNUSED, Dwarf_Addr base LS_UNUSED,
                         const char *file LS_UNUSED, const char *link LS_UNUSED,
                         GElf_Word sum LS_UNUSED, char **path LS_UNUSED) {
    return -1;
}

/* Returns where its stack ends, once it is reading its input. */
static uint64_t start_node(void) {
    int input[2], output[2];
    const char *node = getenv("LOOPSCOPE_TEST_NODE");
    assert_int_equal(pipe(input) | pipe(output), 0);
    if ((the.pid = fork()) == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        close(input[1]);
        /* Or V8 maps a part of libnode a second time, and libdw takes that for its start. */
        execlp(node ? node : "node", "node", "--no-short-builtin-calls", "--allow-natives-syntax",
               "-e", script, NULL);
        _exit(127);
    }
    close(output[1]);
    char path[64], text[256] = "";
    assert_int_equal(read(output[0], text, 1), 1);
    snprintf(path, sizeof(path), "/proc/%d/syscall", the.pid);
    for (int tries = 0; tries < 20000; tries++, usleep(1000)) {
        FILE *file = fopen(path, "re");
        assert_non_null(file);
        char *at = fgets(text, sizeof(text), file);
        fclose(file);
        uint64_t fields[8] = {0};
        for (size_t i = 0; at && i < LS_COUNTOF(fields); i++)
            fields[i] = strtoull(at, &at, 0);
        if (fields[0] == SYS_read && fields[7])
            return fields[7];
    }
    return 0;
}

static bool keep_frame(void *context, const struct ls_walk_frame *frame) {
    struct frames *frames = context;
    snprintf(frames->callees[frames->count], sizeof(*frames->callees), "%s", frame->callee);
    frames->positions[frames->count] = frame->position;
    frames->functions[frames->count++] = *frame->function;
    return frames->count < LS_COUNTOF(frames->functions);
}

static void keep_stopped_frame(void *context, const struct ls_walk_frame *frame,
                               uint64_t from LS_UNUSED, uint64_t to LS_UNUSED) {
    struct frames *frames = context;
    if (frames->count < LS_COUNTOF(frames->functions))
        keep_frame(frames, frame);
}

static void walk_image(struct ls_target target, struct frames *frames) {
    struct ls_heap heap;
    struct ls_walk walk;
    frames->count = 0;
    if (ls_heap_open(&heap, target) && ls_walk_start(&walk, &heap, the.image.frame))
        ls_walk_frames(&walk, &(struct ls_inlining_cache){0}, keep_frame, frames);
}

static int capture(void **state LS_UNUSED) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = no_debug_info};
    uint64_t sp = start_node();
    the.modules = dwfl_begin(&callbacks);
    assert_int_equal(dwfl_linux_proc_report(the.modules, the.pid), 0);
    dwfl_report_end(the.modules, NULL, NULL);

    struct ls_target node = {read_node, find_in_node, NULL};
    struct ls_heap heap;
    struct ls_walk walk;
    struct ls_heap_function caller;
    assert_true(ls_heap_open(&heap, node));
    for (uint64_t frame = sp; !the.image.frame && frame < sp + 65536; frame += 8) {
        if (ls_walk_start(&walk, &heap, frame) && ls_walk_exit_caller(&walk, &caller) &&
            strcmp(caller.name, "readSync") == 0)
            the.image.frame = frame;
    }
    struct imaging imaging = {&the.image, node};
    walk_image(image_target(&imaging), &the.live);
    assert_true(ls_heap_open(&heap, image_target(&imaging)));
    image_read_stopped(&heap, the.image.frame, keep_stopped_frame, &the.stopped);

    FILE *file =
        getenv("LOOPSCOPE_TEST_IMAGE") ? fopen(getenv("LOOPSCOPE_TEST_IMAGE"), "we") : NULL;
    if (file && (fwrite(&the.image, image_bytes(&the.image), 1, file) != 1) | fclose(file))
        return -1;
    return 0;
}

static int release(void **state LS_UNUSED) {
    kill(the.pid, SIGKILL);
    waitpid(the.pid, NULL, 0);
    dwfl_end(the.modules);
    return 0;
}

static void another_process_gives_its_frames(void **state LS_UNUSED) {
    const struct ls_heap_function *functions = the.live.functions;
    assert_true(the.live.count > 24);
    assert_string_equal(functions[0].name, "readSync");
    assert_string_equal(functions[0].file, "node:fs");
    assert_string_equal(functions[1].name, BLOCKED);
    assert_string_equal(the.live.callees[1], "readSync");
    for (size_t i = 2; i <= 22; i++)
        assert_string_equal(functions[i].name, "dive");
    assert_string_equal(functions[23].name, "Loader");

    /* In UTF-16 units, from its parameters to its end. */
    assert_int_equal(functions[1].start, strcspn(script, "\n") + strlen("\nfunction gro_e__"));
    assert_int_equal(functions[1].end - functions[1].start,
                     strlen("() { writeSync(1, '.'); readSync(0, Buffer.alloc(1)); }"));
}

static void a_stopped_thread_gives_positions_and_inlined_calls(void **state LS_UNUSED) {
    static const char *const calls[][2] = {{"inlined", "work() + 1"},
                                           {"optimized", "inlined(work) + 1"}};
    for (size_t i = 0; i < LS_COUNTOF(calls); i++) {
        const struct ls_heap_function *function = &the.stopped.functions[25 + i];
        const char *start = strchr(strstr(script, calls[i][0]), '(');
        assert_string_equal(function->name, calls[i][0]);
        assert_int_equal(the.stopped.positions[25 + i] - function->start,
                         strstr(start, calls[i][1]) - start);
    }
    assert_string_equal(the.stopped.functions[27].name, "baseline");
}

static void a_script_gives_its_text_and_its_source_url(void **state LS_UNUSED) {
    struct ls_heap heap;
    struct ls_walk walk;
    char text[sizeof(script) + 8];
    assert_true(ls_heap_open(&heap, (struct ls_target){read_node, find_in_node, NULL}));
    ls_heap_read_text(&heap, the.live.functions[1].source, text, sizeof(text));
    assert_string_equal(text, script);

    assert_false(ls_heap_find_source_url(&heap, the.live.functions[1].script, "another.js"));
    assert_true(ls_heap_find_source_url(&heap, the.live.functions[1].script, URL));
    the.copied.count = 0;
    assert_true(ls_walk_start(&walk, &heap, the.image.frame));
    ls_walk_frames(&walk, &(struct ls_inlining_cache){0}, keep_frame, &the.copied);
    assert_string_equal(the.copied.functions[0].file, "node:fs");
    assert_string_equal(the.copied.functions[1].file, URL);
}

static void assert_same_frames(void) {
    assert_int_equal(the.copied.count, the.live.count);
    for (size_t i = 0; i < the.live.count; i++) {
        assert_string_equal(the.copied.functions[i].name, the.live.functions[i].name);
        assert_int_equal(the.copied.functions[i].start, the.live.functions[i].start);
    }
}

static void a_copy_and_a_cache_give_the_same(void **state LS_UNUSED) {
    static struct ls_target_cache cache;
    walk_image(image_target(&(struct imaging){.image = &the.image}), &the.copied);
    assert_same_frames();
    walk_image(ls_target_cache_reset(&cache, (struct ls_target){read_node, find_in_node, NULL}),
               &the.copied);
    assert_same_frames();
}

/* Each round swaps some words of the copy, which makes pointers to objects of the wrong kind, and
 * circles. */
static void damaged_memory_gives_bounded_text(void **state LS_UNUSED) {
    static struct image damaged;
    size_t words = image_bytes(&the.image) / sizeof(uint64_t), shortened = 0;
    unsigned seed = 1;
    for (int round = 0; round < 100; round++) {
        memcpy(&damaged, &the.image, image_bytes(&the.image));
        for (int i = 0; i < round; i++)
            memmove((uint64_t *)&damaged + rand_r(&seed) % words,
                    (uint64_t *)&damaged + rand_r(&seed) % words, sizeof(uint64_t));
        walk_image(image_target(&(struct imaging){.image = &damaged}), &the.copied);
        shortened += the.copied.count < the.live.count;
        for (size_t i = 0; i < the.copied.count; i++) {
            assert_non_null(memchr(the.copied.functions[i].name, 0, LS_FRAME_MOST_NAME));
            assert_non_null(memchr(the.copied.functions[i].file, 0, LS_FRAME_MOST_PATH));
        }
    }
    assert_true(shortened > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_process_gives_its_frames),
        cmocka_unit_test(a_stopped_thread_gives_positions_and_inlined_calls),
        cmocka_unit_test(a_script_gives_its_text_and_its_source_url),
        cmocka_unit_test(a_copy_and_a_cache_give_the_same),
        cmocka_unit_test(damaged_memory_gives_bounded_text),
    };
    /* A build from the tarball needs no Node. */
    if (system("\"${LOOPSCOPE_TEST_NODE:-node}\" -e 0") != 0) {
        puts("SKIPPED: there is no Node to read");
        return 77;
    }
    return cmocka_run_group_tests(tests, capture, release);
}
