#include "attach/hold.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "core/clock.h"

/* The kernel announces a stop with SIGCHLD, which another of our threads could take. */
#define RECHECK_NS LS_MS

enum { CALL_STOP = SIGTRAP | 0x80 };

/* A wait that consumed the stop would make the kernel forget a signal in it, should we die before
 * passing that on. */
static int await_stop(struct ls_held *held) {
    siginfo_t info = {0};
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    while (waitid(P_PID, (id_t)held->tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) ==
               0 &&
           !info.si_pid) {
        if (ls_monotonic_ns() > held->deadline_ns)
            return -ETIMEDOUT;
        sigtimedwait(&news, NULL, &(struct timespec){.tv_nsec = RECHECK_NS});
    }
    held->in_call = info.si_status == CALL_STOP;
    held->signal = held->in_call || info.si_status >> 8 ? 0 : info.si_status;
    struct iovec registers = {&held->registers, sizeof(held->registers)};
    if (info.si_code != CLD_TRAPPED ||
        ptrace(PTRACE_GETREGSET, held->tid, NT_PRSTATUS, &registers) < 0)
        return -ESRCH;
    /* Someone has stopped the whole process, and it must stay so. */
    return info.si_status >> 8 && (info.si_status & 0xff) != SIGTRAP ? -EAGAIN : 0;
}

int ls_held_set_registers(struct ls_held *held, const struct user_regs_struct *registers) {
    held->registers = *registers;
    struct iovec bytes = {&held->registers, sizeof(held->registers)};
    return ptrace(PTRACE_SETREGSET, held->tid, NT_PRSTATUS, &bytes) < 0 ? -errno : 0;
}

int ls_held_run_to_call(struct ls_held *held, bool interrupt) {
    int rc;
    if (interrupt)
        ptrace(PTRACE_INTERRUPT, held->tid, 0, 0);
    do {
        if (ptrace(PTRACE_SYSCALL, held->tid, 0, held->signal) < 0)
            return -errno;
        held->signal = 0;
    } while ((rc = await_stop(held)) == 0 && !held->in_call);
    return rc;
}

#if defined(__x86_64__)
bool ls_held_has_left_call(const struct ls_held *held) {
    return !held->signal && (long)held->registers.orig_rax >= 0 &&
           (long)held->registers.rax != -ENOSYS;
}

/* The kernel restarts most calls after a stop, but not these, nor any on a socket with a timeout.
 * With this result it does, unless a signal's handler runs first. */
static void restart_call(struct ls_held *held) {
    enum { RESTART_UNLESS_HANDLED = 514 };
    static const long calls[] = {SYS_epoll_wait,      SYS_epoll_pwait, SYS_semop,   SYS_semtimedop,
                                 SYS_rt_sigtimedwait, SYS_read,        SYS_readv,   SYS_recvfrom,
                                 SYS_recvmsg,         SYS_accept,      SYS_accept4, SYS_write,
                                 SYS_writev,          SYS_sendto,      SYS_sendmsg};
    struct user_regs_struct registers = held->registers;
    for (size_t i = 0; (long)registers.rax == -EINTR && i < LS_COUNTOF(calls); i++) {
        if ((long)registers.orig_rax != calls[i])
            continue;
        registers.rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
        ls_held_set_registers(held, &registers);
    }
}
#else
bool ls_held_has_left_call(const struct ls_held *held LS_UNUSED) {
    return false;
}

static void restart_call(struct ls_held *held LS_UNUSED) {}
#endif

/* A thread cannot be let go before it has stopped, and one that sleeps in the kernel may not stop
 * for minutes. But all that a tracing thread holds is let go when that thread ends. */
static void *trace(void *data) {
    struct ls_hold *hold = data;
    struct ls_held held = {.tid = hold->tid, .deadline_ns = ls_monotonic_ns() + hold->patience_ns};
    /* Another `dump` may be holding it just now. */
    while (ptrace(PTRACE_SEIZE, held.tid, 0, PTRACE_O_TRACESYSGOOD) < 0) {
        if (errno != EPERM || ls_monotonic_ns() > held.deadline_ns)
            return (void *)(intptr_t)-errno;
        nanosleep(&(struct timespec){.tv_nsec = RECHECK_NS}, NULL);
    }
    uint64_t began_ns = ls_monotonic_ns();
    if (ptrace(PTRACE_INTERRUPT, held.tid, 0, 0) < 0)
        return (void *)(intptr_t)-errno;
    int rc = await_stop(&held);
    if (rc == 0 && !hold->wakes && !held.signal)
        restart_call(&held);
    if (rc == 0 && hold->act)
        rc = hold->act(&held, hold->context);
    hold->paused_ns = ls_monotonic_ns() - began_ns;
    ptrace(PTRACE_DETACH, held.tid, 0, held.signal);
    return (void *)(intptr_t)rc;
}

int ls_hold_thread(struct ls_hold *hold) {
    pthread_t thread;
    void *result;
    /* Ctrl-Z would stop us with the thread in our hands. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int rc = pthread_create(&thread, NULL, trace, hold);
    if (rc == 0)
        pthread_join(thread, &result);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc ? -rc : (int)(intptr_t)result;
}
