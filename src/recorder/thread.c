/* A signal sent to a thread interrupts its system call, and SA_RESTART does not cover sleeps and
 * polls. So none is sent. A blocked thread's stack is copied as it lies. A running one gets a timer
 * on its own CPU clock, which the kernel fires only as the thread returns to user mode. */
#include "recorder/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/clock.h"
#include "recorder/peek.h"

/* Ignored by default, so it cannot kill a program that resets its handlers behind our back. */
#define SIGNAL SIGURG

/* Room for the callers of the function that opened the recorder. */
#define STACK_SLACK_BYTES 4096

#if defined(__x86_64__)
/* Linux runs CPU timers on the way back to user mode from this version on. */
#define SAFE_KERNEL 510
#define FRAME_POINTER 6
static void copy_registers(const mcontext_t *context, struct ls_snapshot *snapshot) {
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < LS_COUNTOF(order); i++)
        snapshot->registers[i] = (uint64_t)context->gregs[order[i]];
    snapshot->known = (UINT64_C(1) << LS_COUNTOF(order)) - 1;
    snapshot->pc = (uint64_t)context->gregs[REG_RIP];
    /* A leaf function may keep what the unwinder needs in the red zone. */
    snapshot->sp = (uint64_t)context->gregs[REG_RSP] - 128;
}
#else
#define SAFE_KERNEL 516
#define FRAME_POINTER 29
static void copy_registers(const mcontext_t *context, struct ls_snapshot *snapshot) {
    for (size_t i = 0; i < LS_COUNTOF(context->regs); i++)
        snapshot->registers[i] = context->regs[i];
    snapshot->registers[31] = snapshot->sp = context->sp;
    snapshot->known = UINT32_MAX;
    snapshot->pc = context->pc;
}
#endif

/* A signal can outlive its request, so it carries a ticket, and writes only to a static slot that
 * is still armed with that ticket. */
enum { SLOT_FREE, SLOT_ARMED, SLOT_WRITING, SLOT_READY, SLOT_STATES };

static struct slot {
    unsigned state; /* The ticket times SLOT_STATES plus one of the above; 0 when free. */
    uintptr_t stack_end;
    void (*observe)(void *);
    void *data;
    struct ls_stack_copy copy;
} slots[8];

static struct slot *slot_of(unsigned ticket) {
    return &slots[ticket % LS_COUNTOF(slots)];
}

static bool move_slot(unsigned ticket, unsigned from, unsigned to) {
    unsigned expected = ticket * SLOT_STATES + from;
    return __atomic_compare_exchange_n(&slot_of(ticket)->state, &expected,
                                       to == SLOT_FREE ? 0 : ticket * SLOT_STATES + to, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

void ls_thread_identify(struct ls_thread_handle *thread) {
    *thread = (struct ls_thread_handle){
        .tid = gettid(),
        .syscall_fd = -1,
        .stack_end = LS_FRAME_ADDRESS + STACK_SLACK_BYTES,
    };
    pthread_getcpuclockid(pthread_self(), &thread->cpu_clock);
}

static void task_path(const struct ls_thread_handle *thread, const char *file,
                      char path[static 48]) {
    snprintf(path, 48, "/proc/self/task/%d/%s", thread->tid, file);
}

int ls_thread_open(const struct ls_thread_handle *thread) {
    char path[48];
    task_path(thread, "syscall", path);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void ls_thread_examine(const struct ls_thread_handle *thread, uint64_t previous_cpu_ns,
                       struct ls_thread_status *status) {
    *status = (struct ls_thread_status){.syscall = -1, .cpu_ns = ls_clock_ns(thread->cpu_clock)};
    char text[256];
    int fd = thread->syscall_fd >= 0 ? thread->syscall_fd : ls_thread_open(thread);
    ssize_t length = fd < 0 ? -1 : pread(fd, text, sizeof(text) - 1, 0);
    if (fd >= 0 && fd != thread->syscall_fd)
        close(fd);
    if (length <= 0) {
        status->state = status->cpu_ns == previous_cpu_ns ? LS_STATE_BLOCKED : LS_STATE_RUNNING;
        return;
    }

    /* "running"; "-1 SP PC" in a page fault or when stopped; or the call, six arguments, SP and PC.
     */
    text[length] = '\0';
    if (*text < '0' || *text > '9')
        return;
    uint64_t fields[9];
    char *at = text;
    for (size_t i = 0; i < LS_COUNTOF(fields); i++)
        fields[i] = strtoull(at, &at, 0);
    status->state = LS_STATE_BLOCKED;
    status->syscall = (int)fields[0];
    status->sp = fields[7];
    status->pc = fields[8];
}

static void copy_stack(uintptr_t stack_end, struct ls_stack_copy *copy) {
    /* Past the end, the thread is on some other stack, such as a coroutine's. */
    size_t size = LS_MAX(stack_end - copy->snapshot.sp, (size_t)STACK_SLACK_BYTES);
    copy->size = ls_peek(copy->snapshot.sp, copy->bytes, LS_MIN(size, sizeof(copy->bytes)));
}

bool ls_thread_copy_blocked(const struct ls_thread_handle *thread,
                            const struct ls_thread_status *status, struct ls_stack_copy *copy) {
    if (!status->sp)
        return false;
    copy->snapshot = (struct ls_snapshot){.pc = status->pc, .sp = status->sp};
    copy_stack(thread->stack_end, copy);
    return copy->size && ls_clock_ns(thread->cpu_clock) == status->cpu_ns;
}

static void on_signal(int signal LS_UNUSED, siginfo_t *info, void *context) {
    unsigned ticket = (unsigned)info->si_value.sival_int;
    if (info->si_code != SI_TIMER || !move_slot(ticket, SLOT_ARMED, SLOT_WRITING))
        return;
    int saved_errno = errno;
    struct slot *slot = slot_of(ticket);
    slot->observe(slot->data);
    copy_registers(&((ucontext_t *)context)->uc_mcontext, &slot->copy.snapshot);
    copy_stack(slot->stack_end, &slot->copy);
    /* If the request was cancelled meanwhile, the slot is ours to free. */
    if (!move_slot(ticket, SLOT_WRITING, SLOT_READY))
        LS_RELEASE(slot->state, 0);
    errno = saved_errno;
}

static bool kernel_is_safe(void) {
    struct utsname system;
    char *minor;
    return uname(&system) == 0 &&
           strtol(system.release, &minor, 10) * 100 + strtol(minor + 1, NULL, 10) >= SAFE_KERNEL;
}

/* A blocked signal would stay pending, where sigwait or a signalfd could find it. */
static bool thread_accepts_signal(const struct ls_thread_handle *thread) {
    char path[48], text[4096];
    task_path(thread, "status", path);
    ls_peek_file(path, text, sizeof(text));
    const char *mask = strstr(text, "\nSigBlk:");
    return mask && !(strtoull(mask + strlen("\nSigBlk:"), NULL, 16) >> (SIGNAL - 1) & 1);
}

/* Installed at the first need, and never over the program's own. */
static bool have_handler(void) {
    struct sigaction action;
    if (sigaction(SIGNAL, NULL, &action) < 0)
        return false;
    if (action.sa_sigaction == on_signal)
        return true;
    if (action.sa_handler != SIG_DFL || !kernel_is_safe())
        return false;
    action = (struct sigaction){.sa_sigaction = on_signal,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return sigaction(SIGNAL, &action, NULL) == 0;
}

static unsigned claim_ticket(void) {
    static unsigned last;
    for (size_t tries = 0; tries < LS_COUNTOF(slots); tries++) {
        last = last % (1U << 24) + 1;
        if (LS_ACQUIRE(slot_of(last)->state) == 0)
            return last;
    }
    return 0;
}

bool ls_thread_request_stack(const struct ls_thread_handle *thread,
                             struct ls_stack_request *request, void (*observe)(void *),
                             void *data) {
    if (request->ticket)
        return true;
    unsigned ticket = claim_ticket();
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGNAL,
                             .sigev_value.sival_int = (int)ticket};
    event._sigev_un._tid = thread->tid;
    if (!ticket || !thread_accepts_signal(thread) || !have_handler() ||
        timer_create(thread->cpu_clock, &event, &request->timer) < 0)
        return false;

    struct slot *slot = slot_of(ticket);
    slot->stack_end = thread->stack_end;
    slot->observe = observe;
    slot->data = data;
    /* Pairs with the handler's claim. */
    LS_RELEASE(slot->state, ticket * SLOT_STATES + SLOT_ARMED);
    request->ticket = ticket;
    timer_settime(request->timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100 * LS_US}, NULL);
    return true;
}

bool ls_thread_collect_stack(struct ls_stack_request *request, struct ls_stack_copy *copy) {
    const struct slot *slot = slot_of(request->ticket);
    if (!request->ticket || LS_ACQUIRE(slot->state) != request->ticket * SLOT_STATES + SLOT_READY)
        return false;
    memcpy(copy, &slot->copy, sizeof(copy->snapshot) + slot->copy.size);
    copy->size = slot->copy.size;
    ls_thread_cancel_stack(request);
    return true;
}

void ls_thread_cancel_stack(struct ls_stack_request *request) {
    unsigned ticket = request->ticket;
    if (!ticket)
        return;
    timer_delete(request->timer);
    if (!move_slot(ticket, SLOT_ARMED, SLOT_FREE) && !move_slot(ticket, SLOT_WRITING, SLOT_READY))
        move_slot(ticket, SLOT_READY, SLOT_FREE);
    request->ticket = 0;
}

uintptr_t ls_snapshot_frame_pointer(const struct ls_snapshot *snapshot) {
    return snapshot->registers[FRAME_POINTER];
}
