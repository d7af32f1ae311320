/* Looks at a loop's thread from the watchdog, through /proc, without disturbing it. */
#ifndef LS_THREAD_H
#define LS_THREAD_H

#include <sys/types.h>

#include "core/gap.h"
#include "core/segment.h"

enum ls_thread_file { LS_THREAD_SYSCALL, LS_THREAD_SCHEDSTAT, LS_THREAD_FILES };

struct ls_thread_handle {
    pid_t tid;
    clockid_t cpu_clock;
    int files[LS_THREAD_FILES]; /* In the watchdog's own table of descriptors, or -1. */
    uintptr_t stack_end;        /* Frames above this are not worth copying. */
    enum ls_gap no_signals;     /* Why it must get none, if so. */
    bool has_foreign_stack;     /* Its alternate signal stack is the program's. */
};

struct ls_thread_times {
    uint64_t cpu_ns;
    /* Its finished waits for a CPU, and how often it has been given one; 0 if those are unknown. */
    uint64_t queued_ns, turns;
};

struct ls_thread_status {
    enum ls_thread_state state;
    int syscall;           /* Or -1. */
    uint64_t arguments[2]; /* Its first. */
    uintptr_t sp, pc;      /* 0 unless known to be blocked. */
    bool is_on_cpu;        /* A thread that is running may also be waiting for one. */
    struct ls_thread_times times;
};

/* Laid out as a SNAPSHOT record. */
struct ls_stack_copy {
    struct ls_snapshot snapshot;
    char bytes[LS_SNAPSHOT_MOST_BYTES];
    size_t size; /* Of `bytes`. */
};

/* Starts a thread of the probe's own, which takes no signals. */
bool ls_thread_start(pthread_t *thread, void *(*run)(void *));

/* Describes the calling thread. */
void ls_thread_identify(struct ls_thread_handle *thread);

/* Opens what ls_thread_examine needs, as a descriptor for `files`; -1 on failure. A program
 * that gives up root can no longer open it. */
int ls_thread_open(const struct ls_thread_handle *thread, enum ls_thread_file file);

/* A number that rises with each seccomp filter that a thread takes on; -1 if it is unknown. */
long ls_thread_filters(pid_t tid);

/* These two read the text of a thread's `schedstat` and `syscall` in /proc, of any process. */
struct ls_thread_times ls_thread_parse_times(const char *text);
void ls_thread_parse_call(const char *text, struct ls_thread_status *status);

/* Reads /proc only through a descriptor that is open already. */
struct ls_thread_times ls_thread_times(const struct ls_thread_handle *thread);

/* How much of a thread's CPU time the scheduler's ticks found in user mode, and how much in all. */
void ls_thread_ticks(clockid_t cpu_clock, uint64_t *user_ns, uint64_t *all_ns);

/* `previous_cpu_ns` stands in for /proc where that is not available. */
void ls_thread_examine(const struct ls_thread_handle *thread, uint64_t previous_cpu_ns,
                       struct ls_thread_status *status);

/* What a thread sleeps for, if its call does nothing else. */
enum ls_wait {
    LS_WAIT_NONE,
    LS_WAIT_FOR_DESCRIPTORS,
    LS_WAIT_FOR_OTHERS, /* Another thread or a signal; or it cannot be told. */
};

enum ls_wait ls_thread_wait(const struct ls_thread_status *status);

/* Copies a blocked thread's stack. Fails if the thread has run since `status`. */
bool ls_thread_copy_blocked(const struct ls_thread_handle *thread,
                            const struct ls_thread_status *status, struct ls_stack_copy *copy);

/* Fills in the bytes of a copy whose snapshot is set. Safe in a signal handler. */
void ls_thread_copy_stack(uintptr_t stack_end, struct ls_stack_copy *copy);

#endif
