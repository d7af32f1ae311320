#include "attach/glimpse.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/hold.h"
#include "attach/proc.h"
#include "core/user-file.h"
#include "symbols/symbols.h"
#include "target/arch.h"
#include "target/cache.h"
#include "v8/isolate.h"
#include "v8/jobs.h"
#include "v8/stopped.h"

/* A thread that has no CPU for this long is not worth waiting for. */
#define PATIENCE_NS (50 * LS_MS)
/* Between the jobs of a drain there is often no frame. An empty async function has one for about a
 * tenth of the time. */
enum { MOST_TRIES = 12 };
enum { MOST_OUTER_BYTES = 1 << 20 };

/* Node's script that runs the ticks. */
#define TICK_RUNNER "node:internal/process/task_queues"

struct ls_glimpser {
    const struct ls_subject *subject;
    struct ls_symbols *symbols;
    bool has_heap, has_sought_sizes;
    struct ls_heap heap;
    struct ls_bytecode_sizes sizes;
    size_t job_field;
    struct ls_target_cache cache;

    /* Of the sample in hand. */
    const struct ls_loop_site *site;
    struct ls_heap cached_heap;
    struct ls_stopped_stack stopped;
    bool in_ticks, calls_wait;
    struct ls_glimpse glimpse;
    size_t outer_size;
    struct {
        struct ls_snapshot snapshot;
        char bytes[MOST_OUTER_BYTES];
    } outer; /* From the outermost script frame to the stack's end. */
};

struct ls_glimpser *ls_glimpser_new(const struct ls_subject *subject, struct ls_symbols *symbols) {
    struct ls_glimpser *self = calloc(1, sizeof(*self));
    if (!self)
        return NULL;
    self->subject = subject;
    self->symbols = symbols;
    self->has_heap = subject->is_node && ls_heap_open(&self->heap, subject->target);
    return self;
}

const struct ls_heap *ls_glimpser_heap(const struct ls_glimpser *self) {
    return self->has_heap ? &self->heap : NULL;
}

static uint64_t generated_from(void *context, uint64_t pc) {
    const struct ls_mapping *mapping =
        ls_subject_mapping(((struct ls_glimpser *)context)->subject, pc);
    return mapping && mapping->executable && !mapping->inode ? mapping->start : 0;
}

/* The frame that runs the ticks holds the async id of the one in hand. Its pointers are left out,
 * since a GC changes those. */
static uint64_t hash_numbers(const struct ls_target *target, uint64_t from, uint64_t to) {
    uint64_t words[64], hash = 0;
    size_t size = ls_target_read(target, from, words, LS_MIN(to - from, sizeof(words)));
    for (size_t i = 0; i < size / sizeof(*words); i++)
        hash = ls_hash_word(hash, words[i] & 1 ? 0 : words[i]);
    return hash;
}

static void add_frame(void *context, const struct ls_walk_frame *frame, uint64_t from,
                      uint64_t to) {
    struct ls_glimpser *self = context;
    struct ls_js_stack *stack = &self->glimpse.scripts;
    self->calls_wait |= stack->frames.count == 0 && strcmp(frame->callee, "wait") == 0;
    if (strcmp(frame->function->file, TICK_RUNNER) == 0) {
        self->in_ticks = true;
        self->glimpse.step = hash_numbers(&self->cached_heap.target, from, to);
    }
    if (!stack->full)
        ls_js_stack_add_frame(stack, frame);
}

static void read_microtask(struct ls_glimpser *self, struct ls_running_job *running) {
    const struct ls_heap *heap = &self->cached_heap;
    struct ls_glimpse *glimpse = &self->glimpse;
    running->job =
        self->job_field ? ls_target_word(&heap->target, self->site->isolate + self->job_field) : 0;
    running->queue = ls_microtask_queue_find(&heap->target, self->stopped.drain);
    if (running->queue)
        glimpse->microtasks = ls_target_word(
            &heap->target, running->queue + LS_MICROTASKS_FINISHED * sizeof(uint64_t));
    glimpse->queue = LS_QUEUE_MICROTASK;
    glimpse->step = running->queue ? glimpse->microtasks : running->job;
}

/* A regular expression's frame must come first, but is known only once the stack has been read. */
static void read_frames(struct ls_glimpser *self, const struct ls_snapshot *registers) {
    struct ls_js_stack *stack = &self->glimpse.scripts;
    const struct ls_stopped thread = {
        &self->cached_heap,    &self->sizes,   self->site->isolate, registers,
        self->site->stack_end, generated_from, add_frame,           self};
    self->stopped = ls_stopped_read(&thread);
    if (!self->stopped.in_regexp)
        return;
    ls_js_stack_clear(stack);
    ls_js_stack_add_regexp(stack);
    self->stopped = ls_stopped_read(&thread);
}

static void read_scripts(struct ls_glimpser *self, const struct ls_snapshot *registers,
                         bool is_last_try) {
    struct ls_glimpse *glimpse = &self->glimpse;
    struct ls_heap *heap = &self->cached_heap;
    *heap = self->heap;
    heap->target = ls_target_cache_reset(&self->cache, self->heap.target);
    read_frames(self, registers);
    self->heap.script_url = heap->script_url;

    struct ls_running_job running = {.scopes = self->stopped.scopes,
                                     .scope_count = self->stopped.scope_count};
    if (self->stopped.drain)
        read_microtask(self, &running);
    else if (self->in_ticks)
        glimpse->queue = LS_QUEUE_TICK;
    if (self->stopped.drain && !glimpse->scripts.has_script && is_last_try) {
        struct ls_heap_function function;
        struct ls_js_stack *job = &glimpse->scripts;
        if (ls_heap_read_function(heap, ls_job_function(heap, running.job), &function) &&
            function.source) {
            ls_js_stack_clear(job);
            ls_js_stack_add_job(job, heap, running.job, &function);
        }
    }
    if (glimpse->scripts.has_script || is_last_try)
        ls_js_stack_add_awaiters(&glimpse->scripts, heap, &running);
}

static size_t copy_stack(const struct ls_glimpser *self, uint64_t from, uint64_t to, char *bytes,
                         size_t most) {
    return ls_target_read(&self->subject->target, from, bytes, LS_MIN(to - from, most));
}

/* C++ need not keep frame pointers, so the outer stack is unwound, from the call into V8. */
static void copy_stacks(struct ls_glimpser *self, const struct ls_snapshot *registers) {
    const struct ls_target *target = &self->subject->target;
    struct ls_stack_copy *native = &self->glimpse.native;
    struct ls_snapshot *outer = &self->outer.snapshot;
    uint64_t entry = self->stopped.entry, innermost = self->stopped.innermost,
             end = self->site->stack_end;
    native->snapshot = *outer = *registers;
    native->size = copy_stack(self, registers->sp, innermost ? innermost + 4 * sizeof(end) : end,
                              native->bytes, sizeof(native->bytes));
    if (entry) {
        *outer = (struct ls_snapshot){.pc = ls_target_word(target, entry + sizeof(entry)) - 1,
                                      .sp = entry + 2 * sizeof(entry),
                                      .known = UINT64_C(1) << LS_ARCH_FRAME_POINTER};
        outer->registers[LS_ARCH_FRAME_POINTER] = ls_target_word(target, entry);
    }
    self->outer_size = sizeof(*outer) + copy_stack(self, outer->sp, end, self->outer.bytes,
                                                   sizeof(self->outer.bytes));
}

/* Returns -EAGAIN if another instant would be better. */
static int read_thread(struct ls_glimpser *self, const struct ls_snapshot *registers,
                       bool is_last_try) {
    struct ls_glimpse *glimpse = &self->glimpse;
    glimpse->queue = LS_QUEUE_CALLBACK;
    glimpse->step = glimpse->microtasks = 0;
    self->in_ticks = self->calls_wait = false;
    self->stopped = (struct ls_stopped_stack){0};
    ls_js_stack_clear(&glimpse->scripts);
    if (self->has_heap)
        read_scripts(self, registers, is_last_try);
    bool is_between_jobs = glimpse->queue != LS_QUEUE_CALLBACK && !glimpse->scripts.has_script;
    if (self->stopped.is_torn || (is_between_jobs && !is_last_try))
        return -EAGAIN;
    copy_stacks(self, registers);
    return 0;
}

struct attempt {
    struct ls_glimpser *self;
    bool is_last;
};

static int read_held(struct ls_held *held, void *context) {
    const struct attempt *attempt = context;
    struct ls_snapshot registers = {0};
    mcontext_t machine = ls_arch_context(&held->registers);
    ls_arch_copy_registers(&machine, &registers);
    return read_thread(attempt->self, &registers, attempt->is_last);
}

static int read_blocked(struct ls_glimpser *self) {
    const struct ls_subject *subject = self->subject;
    struct ls_glimpse *glimpse = &self->glimpse;
    struct ls_thread_status before = glimpse->status, after;
    struct ls_snapshot registers = {.pc = before.pc, .sp = before.sp};
    registers.registers[LS_ARCH_STACK_POINTER] = before.sp;
    int rc = read_thread(self, &registers, true);
    glimpse->call_size = ls_call_target_find(&subject->target, subject->path, self->site->tid,
                                             &before, &glimpse->call);
    bool has_run = !ls_proc_examine(subject->tasks, self->site->tid, &after) ||
                   after.sp != before.sp || after.times.turns != before.times.turns;
    return has_run ? -EAGAIN : rc;
}

static int try_once(struct ls_glimpser *self, bool is_last) {
    struct ls_glimpse *glimpse = &self->glimpse;
    if (!ls_proc_examine(self->subject->tasks, self->site->tid, &glimpse->status))
        return -ESRCH;
    glimpse->call_size = glimpse->paused_ns = 0;
    if (glimpse->status.state == LS_STATE_BLOCKED)
        return read_blocked(self);
    struct ls_hold hold = {self->site->tid, read_held, &(struct attempt){self, is_last},
                           .patience_ns = PATIENCE_NS};
    int rc = ls_hold_thread(&hold);
    glimpse->paused_ns = hold.paused_ns;
    return rc;
}

/* In its file: to search its memory would make megabytes of that resident. */
static void find_sizes(struct ls_glimpser *self) {
    enum { PIECE_BYTES = 256 * 1024 };
    const struct ls_subject *subject = self->subject;
    const struct ls_mapping *mapping = ls_subject_mapping(
        subject, subject->target.symbol(subject->target.context, "node_module_register"));
    char path[PATH_MAX];
    struct ls_stamp stamp;
    if (!mapping)
        return;
    snprintf(path, sizeof(path), "%.*s", (int)mapping->path_size, mapping->path);
    struct ls_rights rights;
    ls_rights_lower(&rights, subject->owner, subject->group);
    int fd = ls_file_open(&rights, path, &stamp);
    ls_rights_restore(&rights);
    uint8_t *bytes = (uint8_t *)self->outer.bytes;
    ssize_t size;
    for (off_t at = 0; fd >= 0 && stamp.inode == mapping->inode &&
                       (size = pread(fd, bytes, PIECE_BYTES + LS_BYTECODE_SIZES_BYTES, at)) > 0 &&
                       !ls_bytecode_sizes_find(&self->sizes, bytes, (size_t)size);)
        at += PIECE_BYTES;
    if (fd >= 0)
        close(fd);
}

/* Both searches take milliseconds, so they are made while the thread runs. Returns whether the
 * sample would now be better. */
static bool learn(struct ls_glimpser *self) {
    if (self->stopped.wants_sizes && !self->has_sought_sizes) {
        self->has_sought_sizes = true;
        find_sizes(self);
        return true;
    }
    if (!self->stopped.drain || self->job_field || self->glimpse.scripts.has_application)
        return false;
    return (self->job_field = ls_job_find_field(&self->heap, self->site->isolate));
}

static void interpret(struct ls_glimpser *self) {
    const struct ls_subject *subject = self->subject;
    struct ls_glimpse *glimpse = &self->glimpse;
    struct ls_capture capture = {.snapshot = {&self->outer, self->outer_size},
                                 .maps = {subject->maps_text, subject->maps_size},
                                 .owner = subject->owner,
                                 .group = subject->group};
    glimpse->phase = ls_symbols_phase(self->symbols, &capture);
    capture.snapshot = (struct ls_bytes){&glimpse->native,
                                         sizeof(glimpse->native.snapshot) + glimpse->native.size};
    if (subject->is_node && ls_symbols_is_collecting(self->symbols, &capture))
        glimpse->queue = LS_QUEUE_GC;
    glimpse->is_resting =
        self->calls_wait && glimpse->status.syscall == SYS_futex && self->site->tid != subject->pid;
}

struct ls_glimpse *ls_glimpse_take(struct ls_glimpser *self, const struct ls_loop_site *site) {
    self->site = site;
    int rc = -EAGAIN;
    for (int tries = 1; rc == -EAGAIN && tries <= MOST_TRIES; tries++) {
        rc = try_once(self, tries == MOST_TRIES);
        if ((rc == 0 || rc == -EAGAIN) && learn(self))
            rc = -EAGAIN;
    }
    if (rc < 0)
        return NULL;
    interpret(self);
    return &self->glimpse;
}
