#include "probe/host/thread.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "probe/host/peek.h"

/* Room for the callers of the function that opened the recorder. */
#define STACK_SLACK_BYTES 4096

void ls_thread_identify(struct ls_thread_handle *thread) {
    *thread = (struct ls_thread_handle){
        .tid = gettid(),
        .syscall_fd = -1,
        .stack_end = LS_FRAME_ADDRESS + STACK_SLACK_BYTES,
    };
    pthread_getcpuclockid(pthread_self(), &thread->cpu_clock);
}

int ls_thread_open(const struct ls_thread_handle *thread) {
    char path[48];
    snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread->tid);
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
    return copy->size && ls_clock_ns(thread->cpu_clock) == status->cpu_ns;
}
