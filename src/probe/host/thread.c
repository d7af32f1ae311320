#include "probe/host/thread.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "probe/host/file.h"
#include "probe/host/peek.h"

/* Room for the callers of the function that opened the recorder. */
#define STACK_SLACK_BYTES 4096
#define OWN_STACK_BYTES (512 * 1024)

bool ls_thread_start(pthread_t *thread, void *(*run)(void *)) {
    pthread_attr_t attributes;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OWN_STACK_BYTES);
    /* The thread inherits this mask. Without it, it would take signals meant for the program. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* A program with a lot of thread-local data needs the default stack. */
    int rc = pthread_create(thread, &attributes, run, NULL);
    if (rc == EINVAL)
        rc = pthread_create(thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return rc == 0;
}

void ls_thread_identify(struct ls_thread_handle *thread) {
    *thread = (struct ls_thread_handle){
        .tid = gettid(),
        .files = {-1, -1},
        .stack_end = LS_FRAME_ADDRESS + STACK_SLACK_BYTES,
    };
    pthread_getcpuclockid(pthread_self(), &thread->cpu_clock);
}

int ls_thread_open(const struct ls_thread_handle *thread, enum ls_thread_file file) {
    char path[48];
    snprintf(path, sizeof(path), "/proc/self/task/%d/%s", thread->tid,
             file == LS_THREAD_SYSCALL ? "syscall" : "schedstat");
    return ls_raw_open(path);
}

/* Before Linux 5.9 there is only the mode, which tells of the first. */
long ls_thread_filters(pid_t tid) {
    char path[48], text[8192];
    snprintf(path, sizeof(path), "/proc/self/task/%d/status", tid);
    int fd = ls_raw_open(path);
    ssize_t size = fd < 0 ? 0 : ls_raw_read(fd, text, sizeof(text) - 1);
    if (fd >= 0)
        ls_raw_close(fd);
    text[LS_MAX(size, 0)] = '\0';
    const char *line = strstr(text, "\nSeccomp_filters:");
    line = line ? line : strstr(text, "\nSeccomp:");
    return line ? strtol(strchr(line, ':') + 1, NULL, 10) : -1;
}

struct ls_thread_times ls_thread_parse_times(const char *text) {
    char *at;
    struct ls_thread_times times = {.cpu_ns = strtoull(text, &at, 10)};
    times.queued_ns = strtoull(at, &at, 10);
    times.turns = strtoull(at, &at, 10);
    return times;
}

/* "running"; "-1 SP PC" in a page fault or when stopped; or the call, six arguments, SP and PC. */
void ls_thread_parse_call(const char *text, struct ls_thread_status *status) {
    if (*text < '0' || *text > '9')
        return;
    uint64_t fields[9];
    char *at = (char *)text;
    for (size_t i = 0; i < LS_COUNTOF(fields); i++)
        fields[i] = strtoull(at, &at, 0);
    status->state = LS_STATE_BLOCKED;
    status->syscall = (int)fields[0];
    status->arguments[0] = fields[1];
    status->arguments[1] = fields[2];
    status->sp = fields[7];
    status->pc = fields[8];
}

/* The file's CPU time is only as of the scheduler's last tick. */
struct ls_thread_times ls_thread_times(const struct ls_thread_handle *thread) {
    uint64_t cpu_ns = ls_clock_ns(thread->cpu_clock);
    char text[96] = "";
    if (thread->files[LS_THREAD_SCHEDSTAT] >= 0)
        ls_raw_read_from_start(thread->files[LS_THREAD_SCHEDSTAT], text, sizeof(text) - 1);
    struct ls_thread_times times = ls_thread_parse_times(text);
    times.cpu_ns = cpu_ns;
    return times;
}

/* The low bits of a CPU clock's id choose what it counts: CPUCLOCK_PROF is 0, and CPUCLOCK_VIRT 1.
 */
void ls_thread_ticks(clockid_t cpu_clock, uint64_t *user_ns, uint64_t *all_ns) {
    *user_ns = ls_clock_ns((cpu_clock & ~3) | 1);
    *all_ns = ls_clock_ns(cpu_clock & ~3);
}

void ls_thread_examine(const struct ls_thread_handle *thread, uint64_t previous_cpu_ns,
                       struct ls_thread_status *status) {
    *status = (struct ls_thread_status){.syscall = -1, .times = ls_thread_times(thread)};
    char text[256];
    int kept = thread->files[LS_THREAD_SYSCALL];
    int fd = kept >= 0 ? kept : ls_thread_open(thread, LS_THREAD_SYSCALL);
    ssize_t length = fd < 0 ? -1 : ls_raw_read_from_start(fd, text, sizeof(text) - 1);
    if (fd >= 0 && fd != kept)
        ls_raw_close(fd);
    status->is_on_cpu = ls_clock_ns(thread->cpu_clock) != status->times.cpu_ns;
    if (length <= 0) {
        status->state =
            status->times.cpu_ns == previous_cpu_ns ? LS_STATE_BLOCKED : LS_STATE_RUNNING;
        return;
    }
    text[length] = '\0';
    ls_thread_parse_call(text, status);
}

enum ls_wait ls_thread_wait(const struct ls_thread_status *status) {
    switch (status->state == LS_STATE_BLOCKED ? status->syscall : INT_MAX) {
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case SYS_io_uring_enter:
        return LS_WAIT_FOR_DESCRIPTORS;
#ifdef SYS_pause
    case SYS_pause:
#endif
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_futex:
    case SYS_restart_syscall: /* Any call with a timeout, after a stop. */
    case -1:
        return LS_WAIT_FOR_OTHERS;
    default:
        return LS_WAIT_NONE;
    }
}

void ls_thread_copy_stack(uintptr_t stack_end, struct ls_stack_copy *copy) {
    /* Past the end, the thread is on some other stack, such as a coroutine's. */
    size_t size = LS_MAX(stack_end - copy->snapshot.sp, (size_t)STACK_SLACK_BYTES);
    copy->size = ls_peek(copy->snapshot.sp, copy->bytes, LS_MIN(size, sizeof(copy->bytes)));
}

bool ls_thread_copy_blocked(const struct ls_thread_handle *thread,
                            const struct ls_thread_status *status, struct ls_stack_copy *copy) {
    if (!status->sp)
        return false;
    copy->snapshot = (struct ls_snapshot){.pc = status->pc, .sp = status->sp};
    ls_thread_copy_stack(thread->stack_end, copy);
    return copy->size && ls_clock_ns(thread->cpu_clock) == status->times.cpu_ns;
}
