#include "captures.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "core/clock.h"
#include "symbols/native/demangle.h"
#include "symbols/native/node-names.h"

#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static struct {
    struct ls_snapshot registers;
    char stack[LS_SNAPSHOT_MOST_BYTES];
} snapshot;
static size_t snapshot_size;
static char maps[256 * 1024];

static size_t read_file(const char *path, off_t offset, char *buffer, size_t size) {
    int fd = open(path, O_RDONLY);
    assert_true(fd >= 0);
    size_t done = 0;
    for (ssize_t got; (got = pread(fd, buffer + done, size - done, offset + (off_t)done)) > 0;)
        done += (size_t)got;
    close(fd);
    return done;
}

static void copy_stack(void) {
    snapshot_size =
        sizeof(snapshot.registers) + read_file("/proc/self/mem", (off_t)snapshot.registers.sp,
                                               snapshot.stack, sizeof(snapshot.stack));
}

static void use_maps(struct fixture *fixture) {
    memset(maps, 0, sizeof(maps));
    fixture->capture.maps =
        (struct ls_bytes){maps, read_file("/proc/self/maps", 0, maps, sizeof(maps) - 1)};
}

static const struct ls_stack *resolve_snapshot(struct fixture *fixture) {
    if (fixture->capture.maps.size == 0)
        use_maps(fixture);
    fixture->capture.snapshot = (struct ls_bytes){&snapshot, snapshot_size};
    return resolve(fixture);
}

static const struct ls_frame *find(const struct ls_stack *stack, const char *function) {
    for (size_t i = 0; i < stack->count; i++) {
        if (strcmp(stack->frames[i].function, function) == 0)
            return &stack->frames[i];
    }
    fail_msg("%s is not among the %zu frames", function, stack->count);
    abort();
}

static void assert_frame(const struct ls_frame *frame, const char *function, uint32_t line) {
    assert_string_equal(frame->function, function);
    assert_int_equal(frame->line, line);
    assert_true(frame->file[0] == '/' && access(frame->file, R_OK) == 0);
    assert_non_null(strstr(frame->file, "test-native-stacks.c"));
    assert_non_null(strstr(frame->module, "test-native-stacks"));
}

#if defined(__x86_64__)

static NOINLINE void take_snapshot(void) {
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX,
                                REG_RSI, REG_RDI, REG_RBP, REG_RSP};
    ucontext_t context;
    getcontext(&context);
    const greg_t *registers = context.uc_mcontext.gregs;
    snapshot.registers = (struct ls_snapshot){
        .pc = (uint64_t)registers[REG_RIP], .sp = (uint64_t)registers[REG_RSP], .known = 0xff};
    for (size_t i = 0; i < LS_COUNTOF(order); i++)
        snapshot.registers.registers[i] = (uint64_t)registers[order[i]];
    copy_stack();
    STAY();
}

static uint32_t inlined_line, outer_line;

INLINE void inlined_step(void) {
    inlined_line = __LINE__ + 1;
    take_snapshot();
    STAY();
}

static NOINLINE void ls_named_like_ours(void) {
    outer_line = __LINE__ + 1;
    inlined_step();
    STAY();
}

static void a_running_thread_has_lines_and_inlined_calls(void **state) {
    ls_named_like_ours();
    const struct ls_stack *stack = resolve_snapshot(*state);
    assert_string_equal(stack->frames[0].function, "take_snapshot");
    assert_frame(&stack->frames[1], "inlined_step", inlined_line);
    assert_frame(&stack->frames[2], "ls_named_like_ours", outer_line);
    assert_string_equal(stack->frames[3].function, __func__);
    assert_string_equal(stack->frames[stack->count - 1].function, "_start");
}

static void snapshot_in_handler(LS_UNUSED int number) {
    take_snapshot();
    STAY();
}

static void unwinding_crosses_a_signal_handler(void **state) {
    assert_int_equal(
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = snapshot_in_handler}, NULL), 0);
    assert_int_equal(raise(SIGUSR1), 0);
    assert_true(find(resolve_snapshot(*state), __func__)->line > 0);
}

static NOINLINE void recurse(int depth) {
    if (depth > 0)
        recurse(depth - 1);
    else
        take_snapshot();
    STAY();
}

static void a_deep_stack_keeps_both_ends(void **state) {
    recurse(400);
    const struct ls_stack *stack = resolve_snapshot(*state);
    assert_int_equal(find(stack, "")->kind, LS_FRAME_OMITTED);
    assert_true(find(stack, "take_snapshot") < find(stack, ""));
    assert_true(find(stack, "main") > find(stack, ""));
}

static NOINLINE void Builtins_CEntry_Test(void) {
    ls_named_like_ours();
    STAY();
}

static void native_frames_stop_at_the_script_that_called_them(void **state) {
    Builtins_CEntry_Test();
    add_frame(*state, (struct ls_raw_frame){.kind = LS_FRAME_JS}, "handler", "node:net");
    const struct ls_stack *stack = resolve_snapshot(*state);
    assert_int_equal(stack->count, 4);
    assert_string_equal(stack->frames[2].function, "ls_named_like_ours");
    assert_string_equal(stack->frames[3].function, "handler");
}

static void a_replaced_module_is_not_used(void **state) {
    ls_named_like_ours();
    use_maps(*state);
    for (char *at = maps; (at = strchr(at, ':')); at++) {
        if (at[3] == ' ')
            at[4] = at[4] == '1' ? '2' : '1'; /* The first digit of the inode. */
    }
    const struct ls_frame *frame = resolve_snapshot(*state)->frames;
    assert_non_null(strstr(frame->function, "test-native-stacks+0x"));
    assert_string_equal(frame->file, "");
}

static void scribbled_snapshots_do_no_harm(void **state) {
    uint64_t seed = 7;
    for (int round = 0; round < 200; round++) {
        recurse(3);
        snapshot.registers.known &= ls_test_random(&seed);
        for (int i = 0; i < 40; i++)
            snapshot.stack[ls_test_random(&seed) % 2048] = (char)ls_test_random(&seed);
        snapshot_size = sizeof(snapshot.registers) + ls_test_random(&seed) % 2048;
        assert_string_equal(resolve_snapshot(*state)->frames[0].function, "take_snapshot");
    }
}

static int pipe_ends[2];
static pid_t sleeper;

/* Leaves return addresses where the locals of the next call will be. */
static NOINLINE void litter(int depth) {
    if (depth > 0)
        litter(depth - 1);
    STAY();
}

/* alloca forces a frame pointer. */
static NOINLINE void wait_for_byte(size_t size) {
    char unused[512];
    char *byte = alloca(size);
    __asm__ volatile("" : : "r"(unused) : "memory");
    LS_RELEASE(sleeper, gettid());
    if (syscall(SYS_read, pipe_ends[0], byte, 1) != 1)
        abort();
}

static void *sleep_in_read(void *size) {
    litter(100);
    wait_for_byte((size_t)size);
    STAY();
    return NULL;
}

static bool snapshot_sleeper(void) {
    char path[64], text[256] = {0};
    if (LS_ACQUIRE(sleeper) == 0)
        return false;
    snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", LS_ACQUIRE(sleeper));
    read_file(path, 0, text, sizeof(text) - 1);
    if (strncmp(text, "0 ", 2) != 0)
        return false;
    char *pc = strrchr(text, ' ');
    *pc++ = '\0';
    snapshot.registers = (struct ls_snapshot){.pc = strtoull(pc, NULL, 16),
                                              .sp = strtoull(strrchr(text, ' '), NULL, 16)};
    copy_stack();
    return true;
}

static void a_blocked_thread_unwinds_from_pc_and_sp_alone(void **state) {
    pthread_t thread;
    assert_int_equal(pipe(pipe_ends), 0);
    assert_int_equal(pthread_create(&thread, NULL, sleep_in_read, (void *)200), 0);
    for (uint64_t deadline = ls_monotonic_ns() + 20 * LS_SECOND; !snapshot_sleeper(); usleep(1000))
        assert_true(ls_monotonic_ns() < deadline);
    assert_int_equal(write(pipe_ends[1], "x", 1), 1);
    assert_int_equal(pthread_join(thread, NULL), 0);

    const struct ls_stack *stack = resolve_snapshot(*state);
    assert_string_equal(stack->frames[0].function, "syscall");
    assert_string_equal(stack->frames[1].function, "wait_for_byte");
    assert_string_equal(stack->frames[2].function, "sleep_in_read");
}

#endif

static const uint32_t task_line = __LINE__ + 1;
static NOINLINE void flush_cache(void) {
    STAY();
}

static void tasks_and_jobs_are_named_by_address(void **state) {
    struct ls_raw_frame frame = {.kind = LS_FRAME_TASK, .address = (uintptr_t)flush_cache};
    add_frame(*state, frame, "", "");
    add_frame(*state, frame, "nightly flush", "");
    frame.kind = LS_FRAME_POOL_JOB;
    add_frame(*state, frame, "", "");
    add_frame(*state, (struct ls_raw_frame){.kind = LS_FRAME_TASK, .address = 16}, "", "");
    use_maps(*state);

    const struct ls_stack *stack = resolve(*state);
    assert_frame(&stack->frames[0], "flush_cache", task_line);
    assert_frame(&stack->frames[1], "nightly flush", task_line);
    assert_frame(&stack->frames[2], "flush_cache", task_line);
    assert_string_equal(stack->frames[3].function, "");
}

static void the_vdso_has_symbols(void **state) {
    if (!getauxval(AT_SYSINFO_EHDR))
        skip();
    use_maps(*state);
    bool found = false;
    for (uint64_t offset = 0; offset < 8192 && !found; offset += 16) {
        add_frame(*state,
                  (struct ls_raw_frame){.kind = LS_FRAME_TASK,
                                        .address = getauxval(AT_SYSINFO_EHDR) + offset},
                  "", "");
        found = strstr(resolve(*state)->frames[0].function, "clock_gettime");
    }
    assert_true(found);
}

static void assert_text(struct ls_slice text, const char *expected) {
    char copy[LS_FRAME_MOST_NAME];
    snprintf(copy, sizeof(copy), "%.*s", LS_SLICE_ARGS(text));
    assert_string_equal(copy, expected);
}

static void symbols_read_as_their_authors_wrote_them(LS_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"_ZN2v88internal17Builtin_JsonParseEiPmPNS0_7IsolateE", "v8::internal::Builtin_JsonParse"},
        {"_ZN4node12_GLOBAL__N_14workEv.part.0", "node::work"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZNSt8_Rb_treeINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES5_St9_IdentityIS5_"
         "ESt4lessIS5_"
         "ESaIS5_EE4findERKS5_",
         "std::_Rb_tree<>::find"},
        {"_ZThn56_N4node3Job3RunEi", "node::Job::Run"},
        {"parse.constprop.0.cold", "parse"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"main.serve", "main.serve"},
        {"_Z", "_Z"},
    };
    char buffer[LS_FRAME_MOST_NAME];
    for (size_t i = 0; i < LS_COUNTOF(cases); i++)
        assert_text(ls_demangle(cases[i][0], buffer), cases[i][1]);
}

static void pool_jobs_get_short_kinds(LS_UNUSED void **state) {
    static const char *const cases[][3] = {
        {"_ZTVN4node6crypto13DeriveBitsJobINS0_12PBKDF2TraitsEEE", "/bin/node", "pbkdf2"},
        {"_ZTVN4node12_GLOBAL__N_117CompressionStreamINS0_11ZlibContextEEE", "/bin/node", "zlib"},
        {"_ZTVN12_GLOBAL__N_16uvimpl4WorkE", "/bin/node", "addon"},
        {"_ZN4Napi11AsyncWorker18OnAsyncWorkExecuteEP10napi_env__Pv", "/app/bcrypt.node",
         "bcrypt.node"},
        {"resize_image", "/bin/server", "resize_image"},
    };
    char buffer[LS_FRAME_MOST_NAME];
    for (size_t i = 0; i < LS_COUNTOF(cases); i++)
        assert_text(
            ls_node_job_kind(ls_demangle(cases[i][0], buffer), ls_slice_of(cases[i][1]), buffer),
            cases[i][2]);
}

static void system_calls_have_names(LS_UNUSED void **state) {
    assert_string_equal(ls_syscall_name(SYS_read), "read");
    assert_string_equal(ls_syscall_name(SYS_epoll_pwait), "epoll_pwait");
    assert_null(ls_syscall_name(-1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
#if defined(__x86_64__)
        FIXTURE_TEST(a_running_thread_has_lines_and_inlined_calls),
        FIXTURE_TEST(unwinding_crosses_a_signal_handler),
        FIXTURE_TEST(a_deep_stack_keeps_both_ends),
        FIXTURE_TEST(native_frames_stop_at_the_script_that_called_them),
        FIXTURE_TEST(a_replaced_module_is_not_used),
        FIXTURE_TEST(scribbled_snapshots_do_no_harm),
        FIXTURE_TEST(a_blocked_thread_unwinds_from_pc_and_sp_alone),
#endif
        FIXTURE_TEST(tasks_and_jobs_are_named_by_address),
        FIXTURE_TEST(the_vdso_has_symbols),
        cmocka_unit_test(symbols_read_as_their_authors_wrote_them),
        cmocka_unit_test(pool_jobs_get_short_kinds),
        cmocka_unit_test(system_calls_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
