#include "attach/loops.h"

#include <sys/syscall.h>
#include <uv.h>

#include "attach/hold.h"
#include "attach/proc.h"
#include "target/arch.h"
#include "v8/isolate.h"

/* A worker's stack is 4 MB, and the main thread's 8 MB unless its limit was raised. */
enum { MOST_STACK_BYTES = 8 << 20, MOST_CANDIDATES = 4096, MOST_LOOPS = 8 };
#define PATIENCE_NS (50 * LS_MS)

/* libuv's private uv__loop_internal_fields_t starts with these. */
struct internal_fields {
    unsigned flags;
    uint64_t loop_count; /* From 1.45. */
};
enum { MEASURES_IDLE_TIME = 1 };

/* The part of a loop that ends with its own wake-up handle. */
union head {
    char bytes[offsetof(uv_loop_t, wq_async) + sizeof(uv_handle_t)];
    uint64_t words[LS_ISOLATE_SIGN_WORDS];
    uv_loop_t loop;
};

struct search {
    const struct ls_subject *subject;
    struct ls_thread_status status;
    uint64_t low, high; /* All that the stack may grow to. */
    uint64_t isolate;
    size_t reads, loop_count;
    struct found {
        uint64_t address, votes;
    } loops[MOST_LOOPS];
    uint64_t tried[1024];
};

bool ls_call_is_poll(long call, uint64_t argument, int poll_fd) {
#ifdef SYS_epoll_wait
    call = call == SYS_epoll_wait ? SYS_epoll_pwait : call;
#endif
    return call == SYS_epoll_pwait && (int)argument == poll_fd;
}

static bool is_loop(const uv_loop_t *loop, uint64_t address) {
    return (uintptr_t)loop->wq_async.loop == address && loop->wq_async.type == UV_ASYNC &&
           loop->backend_fd >= 0;
}

/* Node measures the idle time of its own loops, and not of the one that execSync runs. */
static void add_loop(struct search *search, uint64_t address, const uv_loop_t *loop) {
    uint64_t flags = ls_target_word(&search->subject->target, (uintptr_t)loop->internal_fields);
    bool is_polled =
        ls_call_is_poll(search->status.syscall, search->status.arguments[0], loop->backend_fd);
    if (search->loop_count < MOST_LOOPS &&
        (!search->subject->is_node || flags & MEASURES_IDLE_TIME))
        search->loops[search->loop_count++] =
            (struct found){address, is_polled ? MOST_STACK_BYTES : 1};
}

/* Of several loops, the one that is running has been passed from call to call. */
static void consider(struct search *search, uint64_t address) {
    for (size_t i = 0; i < search->loop_count; i++) {
        if (search->loops[i].address == address) {
            search->loops[i].votes++;
            return;
        }
    }
    const struct ls_mapping *mapping =
        address % 8 ? NULL : ls_subject_mapping(search->subject, address);
    uint64_t *tried =
        &search->tried[ls_hash_slot(ls_hash_word(0, address), LS_COUNTOF(search->tried))];
    /* A file's data may be libuv's default loop; shared memory or a device has neither. */
    if (!mapping || !mapping->writable || mapping->shared || *tried == address)
        return;
    union head head;
    *tried = address;
    search->reads++;
    if (ls_target_read(&search->subject->target, address, &head, sizeof(head.bytes)) !=
        sizeof(head.bytes))
        return;
    if (is_loop(&head.loop, address))
        add_loop(search, address, &head.loop);
    else if (ls_isolate_is_at(address, head.words, search->low, search->high))
        search->isolate = address;
}

/* From the outermost frames, which have both, inwards. */
static void scan(struct search *search, uint64_t sp, uint64_t end) {
    uint64_t words[2048];
    for (uint64_t from; end > sp && search->reads < MOST_CANDIDATES; end = from) {
        from = LS_MAX(sp, ls_minus(end, sizeof(words)));
        size_t size = ls_target_read(&search->subject->target, from, words, end - from);
        for (size_t i = size / sizeof(*words); i-- > 0;)
            consider(search, words[i]);
        if (search->isolate && search->loop_count)
            return;
    }
}

/* Until it first runs, nothing on the stack may point to libuv's default loop. That lies in the
 * library's data, the end of which is mapped without a file. */
static void scan_for_default_loop(struct search *search) {
    const struct ls_subject *subject = search->subject;
    const struct ls_mapping *code = ls_subject_mapping(
        subject, ls_image_symbol(&subject->libuv, &subject->target, "uv_version"));
    const struct ls_mapping *end = subject->mappings.items + subject->mappings.count;
    uint64_t words[2048];
    for (const struct ls_mapping *part = code;
         part && part < end && (part == code || part[-1].inode == code->inode); part++) {
        for (uint64_t from = part->start;
             part->writable && from < LS_MIN(part->end, part->start + MOST_STACK_BYTES);
             from += sizeof(words)) {
            size_t size = ls_target_read(&subject->target, from, words,
                                         LS_MIN(sizeof(words), part->end - from));
            for (size_t i = 0; i < size / sizeof(*words); i++) {
                if (words[i] + offsetof(uv_loop_t, wq_async.loop) == from + i * sizeof(*words))
                    consider(search, words[i]);
            }
        }
    }
}

static int read_stack_pointer(struct ls_held *held, void *sp) {
    struct ls_snapshot snapshot;
    mcontext_t context = ls_arch_context(&held->registers);
    ls_arch_copy_registers(&context, &snapshot);
    *(uintptr_t *)sp = snapshot.registers[LS_ARCH_STACK_POINTER];
    return 0;
}

bool ls_loop_site_find(const struct ls_subject *subject, pid_t tid, struct ls_loop_site *site) {
    struct search search = {.subject = subject};
    if (!ls_proc_examine(subject->tasks, tid, &search.status))
        return false;
    if (!search.status.sp)
        ls_hold_thread(&(struct ls_hold){tid, read_stack_pointer, &search.status.sp,
                                         .patience_ns = PATIENCE_NS});
    uint64_t sp = search.status.sp & ~UINT64_C(7);
    const struct ls_mapping *stack = ls_subject_mapping(subject, sp);
    if (!stack)
        return false;
    search.high = stack->end;
    /* The main thread's grows as far as the mapping before it. */
    search.low =
        tid == subject->pid && stack > subject->mappings.items ? stack[-1].end : stack->start;
    *site = (struct ls_loop_site){tid, .stack_end = LS_MIN(stack->end, sp + MOST_STACK_BYTES)};
    scan(&search, sp, site->stack_end);
    if (!search.loop_count && tid == subject->pid)
        scan_for_default_loop(&search);

    uint64_t most = 0;
    for (const struct found *each = search.loops; each < search.loops + search.loop_count; each++) {
        site->loop = each->votes > most ? each->address : site->loop;
        most = LS_MAX(most, each->votes);
    }
    site->isolate = subject->is_node ? search.isolate : 0;
    site->counts_turns = ls_image_symbol(&subject->libuv, &subject->target, "uv_metrics_info");
    return site->loop && (site->isolate || !subject->is_node);
}

/* Without a count of turns the loop's time must do, though a callback may move that too. */
bool ls_loop_read(const struct ls_subject *subject, const struct ls_loop_site *site,
                  struct ls_loop_reading *reading) {
    uv_loop_t loop;
    if (ls_target_read(&subject->target, site->loop, &loop, sizeof(loop)) != sizeof(loop) ||
        !is_loop(&loop, site->loop))
        return false;
    uint64_t count = (uintptr_t)loop.internal_fields + offsetof(struct internal_fields, loop_count);
    *reading = (struct ls_loop_reading){
        .progress = site->counts_turns ? ls_target_word(&subject->target, count) : loop.time,
        .time_ns = loop.time * LS_MS - (uint64_t)subject->ahead_ns,
        .poll_fd = loop.backend_fd,
    };
    return true;
}
