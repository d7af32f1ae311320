/* The phase is that of the function that uv_run has called. A distribution's libuv has no names for
 * those, so they are also known by their looks. */
#include "symbols/native/phase.h"

#include <unistd.h>
#include <uv.h>

#include "symbols/native/unwind.h"
#include "target/arch.h"

enum { UNKNOWN = -1, MOST_STEPS = 50000, MOST_INNER_STEPS = 64 };
/* Poll has 1,024 events on its stack, and no other frame of libuv's comes near that. */
enum { POLL_FRAME_BYTES = 1024 * 12 };
/* A phase's function starts by looking whether its own queue is empty. */
enum { PROLOGUE_BYTES = 96 };

static const struct {
    const char *prefix; /* A compiler adds suffixes to the names of a function's copies. */
    enum ls_phase phase;
} names[] = {
    {"uv__io_poll", LS_PHASE_POLL},
    {"uv__run_timers", LS_PHASE_TIMERS},
    {"uv__run_pending", LS_PHASE_PENDING},
    {"uv__run_idle", LS_PHASE_IDLE},
    {"uv__run_prepare", LS_PHASE_PREPARE},
    {"uv__run_check", LS_PHASE_CHECK},
    {"uv__run_closing_handles", LS_PHASE_CLOSE},
    {"uv__finish_close", LS_PHASE_CLOSE},
    {"_ZN4node11Environment9RunTimers", LS_PHASE_TIMERS},
    {"_ZN4node11Environment14CheckImmediate", LS_PHASE_CHECK},
    {"_ZN4node10HandleWrap7OnClose", LS_PHASE_CLOSE},
    {"_ZN4node15LoadEnvironment", LS_PHASE_STARTUP},
};

static const struct {
    size_t offset;
    enum ls_phase phase;
} queues[] = {
    {offsetof(uv_loop_t, timer_heap), LS_PHASE_TIMERS},
    {offsetof(uv_loop_t, idle_handles), LS_PHASE_IDLE},
    {offsetof(uv_loop_t, prepare_handles), LS_PHASE_PREPARE},
    {offsetof(uv_loop_t, check_handles), LS_PHASE_CHECK},
};

struct call {
    struct ls_place place;
    uint64_t frame_bytes;
    char name[LS_SYMBOL_MOST_BYTES]; /* Mangled; empty if it has none. */
};

static void read_call(struct ls_address_space *space, uint64_t address, struct call *call) {
    call->place = (struct ls_place){0};
    *call->name = '\0';
    if (!ls_address_space_find(space, address, &call->place) || !call->place.module)
        return;
    const struct ls_symbol_table *table = &call->place.module->symbols;
    const struct ls_symbol *symbol = ls_symbol_table_find(table, call->place.address);
    if (symbol)
        ls_symbol_table_name(table, symbol, call->name);
}

static int phase_by_name(const struct call *call) {
    for (size_t i = 0; i < LS_COUNTOF(names); i++) {
        if (strncmp(call->name, names[i].prefix, strlen(names[i].prefix)) == 0)
            return (int)names[i].phase;
    }
    return UNKNOWN;
}

static int phase_by_code(const struct ls_place *place) {
    uint8_t code[PROLOGUE_BYTES];
    uint64_t start = ls_module_function_start(place->module, place->address);
    off_t offset = (off_t)(place->offset - (place->address - start));
    if (!start || pread(place->module->file.fd, code, sizeof(code), offset) != sizeof(code))
        return UNKNOWN;
    for (size_t at = 0; at + sizeof(uint32_t) <= sizeof(code); at++) {
        for (size_t i = 0; i < LS_COUNTOF(queues); i++) {
            if (ls_arch_uses_offset(code, at, queues[i].offset))
                return (int)queues[i].phase;
        }
    }
    return UNKNOWN;
}

/* Deferred I/O and closing are inlined into uv_run. The first calls libuv's own functions, and the
 * second the program's. */
static int phase_under(const struct call *run, const struct call *callee) {
    bool is_libuvs = callee->place.module == run->place.module &&
                     (!*callee->name || strncmp(callee->name, "uv_", strlen("uv_")) == 0);
    int phase = phase_by_name(callee);
    if (phase != UNKNOWN || !callee->place.module || run->frame_bytes >= POLL_FRAME_BYTES)
        return phase;
    if (!is_libuvs)
        return LS_PHASE_CLOSE;
    if (callee->frame_bytes >= POLL_FRAME_BYTES)
        return LS_PHASE_POLL;
    phase = *callee->name ? UNKNOWN : phase_by_code(&callee->place);
    return phase == UNKNOWN ? LS_PHASE_PENDING : phase;
}

/* The preloaded probe has a function of that name too. */
static bool is_run(const struct call *call) {
    return strncmp(call->name, "uv_run", strlen("uv_run")) == 0 &&
           !ls_slice_ends_with(call->place.path, "/preload.so");
}

/* A run that a callback has made is a part of that callback, so the outermost decides. */
int ls_native_phase(struct ls_address_space *space, struct ls_bytes snapshot) {
    struct ls_unwinder unwinder;
    struct call calls[2] = {0};
    int phase = UNKNOWN;
    bool more = ls_unwind_begin(&unwinder, space, snapshot), has_run = false;
    size_t steps = 0;
    for (; more && steps < MOST_STEPS; steps++) {
        struct call *call = &calls[steps % 2];
        uint64_t sp = unwinder.frame.sp;
        read_call(space, ls_unwind_address(&unwinder), call);
        more = ls_unwind_step(&unwinder);
        call->frame_bytes = more ? unwinder.frame.sp - sp : 0;
        if (is_run(call)) {
            has_run = true;
            phase = phase_under(call, &calls[(steps + 1) % 2]);
        } else if (phase_by_name(call) == LS_PHASE_STARTUP) {
            return LS_PHASE_STARTUP;
        }
    }
    /* Only a stack that was followed into the C library's first frames is known to have no run. */
    const struct call *last = &calls[(steps + 1) % 2];
    struct ls_slice module = ls_slice_after_last(last->place.path, '/');
    bool is_whole =
        strcmp(last->name, "_start") == 0 || (steps > 2 && ls_slice_starts_with(module, "libc.so"));
    return has_run || !is_whole ? phase : LS_PHASE_OUTSIDE;
}

bool ls_native_is_collecting(struct ls_address_space *space, struct ls_bytes snapshot) {
    static const char collect[] = "_ZN2v88internal4Heap14CollectGarbage";
    struct ls_unwinder unwinder;
    struct call call;
    bool more = ls_unwind_begin(&unwinder, space, snapshot);
    for (size_t steps = 0; more && steps < MOST_INNER_STEPS;
         steps++, more = ls_unwind_step(&unwinder)) {
        read_call(space, ls_unwind_address(&unwinder), &call);
        if (strncmp(call.name, collect, strlen(collect)) == 0)
            return true;
    }
    return false;
}
