/* Three things could let a program notice a signal.
 *
 * One that is sent to a thread interrupts its system call, and SA_RESTART does not cover sleeps and
 * polls. So it comes from a timer on the thread's own CPU clock, which the kernel fires only as the
 * thread returns to user mode.
 *
 * Between our look at the program's handlers and the timer's firing, it could install its own, or
 * block the signal and find it with sigwait. So we share the signal that glibc keeps for setuid:
 * glibc lets no program handle, block or wait for it, and its own handler ignores a timer's.
 *
 * The thread may be on a coroutine's stack with no room for a signal's frame. So the handler runs
 * on an alternate stack. */
#include "probe/host/signal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/clock.h"
#include "probe/host/process.h"
#include "target/arch.h"

#define SIGNAL 33 /* SIGSETXID */

/* The program's own handlers use our stack too, if they ask for an alternate one. */
#define OWN_STACK_BYTES ((size_t)256 * 1024)
#define GUARD_BYTES ((size_t)64 * 1024)
/* What the handler needs beside the kernel's frame, and that frame where the kernel does not say.
 */
#define HANDLER_BYTES 2048
#define USUAL_FRAME_BYTES 5120

/* A signal can outlive its request, so it carries a ticket, and writes only to a slot that is still
 * armed with that ticket. Slots are never freed. A loop uses at most two. */
enum { SLOT_FREE, SLOT_ARMED, SLOT_WRITING, SLOT_READY, SLOT_STATES };
enum { SLOT_COUNT = 256 };

struct ls_signal_slot {
    unsigned state; /* The ticket times SLOT_STATES plus one of the above; 0 when free. */
    pid_t tid;      /* Whom its timer is set for; 0 once that is stopped. */
    int timer;
    uintptr_t stack_end;
    void (*observe)(void *);
    void *data;
    struct ls_stack_copy copy;
};

/* The kernel's own struct, since glibc's sigaction refuses the signal. */
struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static struct ls_signal_slot *slots;
static size_t slots_used;
static void (*next_handler)(int, siginfo_t *, void *);
static LS_THREAD_LOCAL char *own_stack;

/* Past the preloaded probe's own wrapper. */
static long swap_stack(const stack_t *stack, stack_t *before) {
    return syscall(SYS_sigaltstack, stack, before);
}

static enum ls_gap have_stack(bool *is_foreign, bool may_give) {
    stack_t stack;
    if (swap_stack(NULL, &stack) < 0)
        return LS_GAP_SIGNAL_STACK;
    *is_foreign = !(stack.ss_flags & SS_DISABLE) && stack.ss_sp != own_stack;
    if (*is_foreign) {
        size_t frame_bytes = getauxval(AT_MINSIGSTKSZ);
        return stack.ss_size >= (frame_bytes ? frame_bytes : USUAL_FRAME_BYTES) + HANDLER_BYTES
                   ? LS_GAP_NONE
                   : LS_GAP_SIGNAL_STACK;
    }
    if (!(stack.ss_flags & SS_DISABLE))
        return LS_GAP_NONE;
    if (!may_give)
        return LS_GAP_SIGNAL_STACK;
    if (!own_stack) {
        char *memory = mmap(NULL, GUARD_BYTES + OWN_STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (memory == MAP_FAILED)
            return LS_GAP_SIGNAL_STACK;
        mprotect(memory, GUARD_BYTES, PROT_NONE);
        own_stack = memory + GUARD_BYTES;
    }
    stack = (stack_t){.ss_sp = own_stack, .ss_size = OWN_STACK_BYTES};
    return swap_stack(&stack, NULL) == 0 ? LS_GAP_NONE : LS_GAP_SIGNAL_STACK;
}

void ls_signal_prepare_thread(struct ls_thread_handle *thread, bool may_give_stack) {
    if (!ls_process_wants(LS_PART_SIGNALS) || !ls_process_wants(LS_PART_STACKS))
        thread->no_signals = (enum ls_gap)LS_PART_SIGNALS;
    else
        thread->no_signals = ls_process_has_tsan()
                                 ? LS_GAP_SANITIZER
                                 : have_stack(&thread->has_foreign_stack, may_give_stack);
}

/* A program may leave a stack registered and use its memory for something else, as long as it has
 * no handler that asks for one. Those that keep theirs do so to report an overflow. */
static bool foreign_stacks_are_kept(void) {
    struct kernel_action action = {0};
    syscall(SYS_rt_sigaction, SIGSEGV, NULL, &action, sizeof(action.mask));
    return action.flags & SA_ONSTACK && (uintptr_t)action.handler > (uintptr_t)SIG_IGN;
}

/* A program that has put its own stack in the place of ours may yet put ours back, so then it
 * stays. */
void ls_signal_release_thread(void) {
    stack_t stack;
    if (own_stack && swap_stack(NULL, &stack) == 0 && stack.ss_sp == own_stack &&
        swap_stack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(own_stack - GUARD_BYTES, GUARD_BYTES + OWN_STACK_BYTES);
    own_stack = NULL;
}

static bool move_slot(struct ls_signal_slot *slot, unsigned ticket, unsigned from, unsigned to) {
    unsigned expected = ticket * SLOT_STATES + from;
    return __atomic_compare_exchange_n(&slot->state, &expected,
                                       to == SLOT_FREE ? 0 : ticket * SLOT_STATES + to, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* Our timers carry the slot's address plus the ticket. Any other signal is glibc's, or that of a
 * second copy of the probe. */
static void on_signal(int signal, siginfo_t *info, void *context) {
    /* Pairs with have_handler. */
    struct ls_signal_slot *first = LS_ACQUIRE(slots);
    uintptr_t offset = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)first;
    if (info->si_code != SI_TIMER || offset >= SLOT_COUNT * sizeof(*first)) {
        next_handler(signal, info, context);
        return;
    }
    struct ls_signal_slot *slot = &first[offset / sizeof(*slot)];
    unsigned ticket = offset % sizeof(*slot);
    if (!move_slot(slot, ticket, SLOT_ARMED, SLOT_WRITING))
        return;
    int saved_errno = errno;
    slot->observe(slot->data);
    ls_arch_copy_registers(&((ucontext_t *)context)->uc_mcontext, &slot->copy.snapshot);
    ls_thread_copy_stack(slot->stack_end, &slot->copy);
    /* If the request was cancelled meanwhile, the slot is ours to free. */
    if (!move_slot(slot, ticket, SLOT_WRITING, SLOT_READY))
        LS_RELEASE(slot->state, 0);
    errno = saved_errno;
}

static bool kernel_is_safe(void) {
    struct utsname system;
    char *minor;
    return uname(&system) == 0 &&
           strtol(system.release, &minor, 10) * 100 + strtol(minor + 1, NULL, 10) >=
               LS_ARCH_SAFE_KERNEL;
}

/* glibc installed its handler when the watchdog's thread was made. With none, the signal kills. */
static enum ls_gap have_handler(void) {
    struct kernel_action action = {0};
    syscall(SYS_rt_sigaction, SIGNAL, NULL, &action, sizeof(action.mask));
    if (!(action.flags & SA_SIGINFO) || (uintptr_t)action.handler <= (uintptr_t)SIG_IGN)
        return LS_GAP_SIGNAL_TAKEN;
    if (slots)
        return LS_GAP_NONE;
    if (!kernel_is_safe())
        return LS_GAP_OLD_KERNEL;
    void *memory = mmap(NULL, SLOT_COUNT * sizeof(*slots), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return LS_GAP_SIGNAL_SLOTS;
    next_handler = action.handler;
    LS_RELEASE(slots, memory);
    action.handler = on_signal;
    action.flags |= SA_ONSTACK | SA_RESTART;
    action.mask = UINT64_MAX;
    syscall(SYS_rt_sigaction, SIGNAL, &action, NULL, sizeof(action.mask));
    return LS_GAP_NONE;
}

/* The first that is free, so that few are ever touched. */
static struct ls_signal_slot *free_slot(void) {
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        slots_used = LS_MAX(slots_used, i + 1);
        if (LS_ACQUIRE(slots[i].state) == 0)
            return &slots[i];
    }
    return NULL;
}

/* The timer calls are raw, since older versions of glibc allocate in theirs. */
enum ls_gap ls_signal_request_stack(const struct ls_thread_handle *thread,
                                    struct ls_stack_request *request, void (*observe)(void *),
                                    void *data) {
    static unsigned ticket;
    if (request->slot && !request->slot->tid)
        ls_signal_cancel_stack(request);
    if (request->slot || thread->no_signals != LS_GAP_NONE)
        return thread->no_signals;
    if (thread->has_foreign_stack && !foreign_stacks_are_kept())
        return LS_GAP_SIGNAL_STACK;
    enum ls_gap gap = have_handler();
    if (gap != LS_GAP_NONE)
        return gap;
    struct ls_signal_slot *slot = free_slot();
    if (!slot)
        return LS_GAP_SIGNAL_SLOTS;

    ticket = ticket % (sizeof(*slot) - 1) + 1;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGNAL,
                             .sigev_value.sival_ptr = (char *)slot + ticket};
    event._sigev_un._tid = thread->tid;
    if (syscall(SYS_timer_create, thread->cpu_clock, &event, &slot->timer) < 0)
        return LS_GAP_NO_TIMER;
    slot->tid = thread->tid;
    slot->stack_end = thread->stack_end;
    slot->observe = observe;
    slot->data = data;
    /* Pairs with the handler's claim. */
    LS_RELEASE(slot->state, ticket * SLOT_STATES + SLOT_ARMED);
    request->slot = slot;
    request->ticket = ticket;
    syscall(SYS_timer_settime, slot->timer, 0,
            &(struct itimerspec){.it_value.tv_nsec = 100 * LS_US}, NULL);
    return LS_GAP_NONE;
}

void ls_signal_stop_timers(pid_t tid) {
    for (size_t i = 0; slots && i < slots_used; i++) {
        if (slots[i].tid == tid && LS_ACQUIRE(slots[i].state) % SLOT_STATES == SLOT_ARMED) {
            syscall(SYS_timer_settime, slots[i].timer, 0, &(struct itimerspec){0}, NULL);
            slots[i].tid = 0;
        }
    }
}

bool ls_signal_collect_stack(struct ls_stack_request *request, struct ls_stack_copy *copy) {
    const struct ls_signal_slot *slot = request->slot;
    if (!slot || LS_ACQUIRE(slot->state) != request->ticket * SLOT_STATES + SLOT_READY)
        return false;
    memcpy(copy, &slot->copy, sizeof(copy->snapshot) + slot->copy.size);
    copy->size = slot->copy.size;
    ls_signal_cancel_stack(request);
    return true;
}

void ls_signal_cancel_stack(struct ls_stack_request *request) {
    struct ls_signal_slot *slot = request->slot;
    unsigned ticket = request->ticket;
    if (!slot)
        return;
    syscall(SYS_timer_delete, slot->timer);
    if (!move_slot(slot, ticket, SLOT_ARMED, SLOT_FREE) &&
        !move_slot(slot, ticket, SLOT_WRITING, SLOT_READY))
        move_slot(slot, ticket, SLOT_READY, SLOT_FREE);
    request->slot = NULL;
}
