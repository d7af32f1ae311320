/* Finds a thread's loop and its isolate, among the things that its stack points to, and reads how
 * far the loop has come. It needs no symbols, and nothing of the C library's. */
#ifndef LS_ATTACH_LOOPS_H
#define LS_ATTACH_LOOPS_H

#include "attach/subject.h"
#include "probe/host/thread.h"

/* Addresses are the subject's. */
struct ls_loop_site {
    pid_t tid;
    uint64_t loop, isolate; /* The second is 0 unless the subject is Node. */
    uint64_t stack_end;
    bool counts_turns; /* From libuv 1.45. */
};

/* Stops the thread for an instant, unless it is blocked. In a plain libuv program, a thread may
 * point to a loop that another runs. Returns false if there is none. */
bool ls_loop_site_find(const struct ls_subject *subject, pid_t tid, struct ls_loop_site *site);

struct ls_loop_reading {
    uint64_t progress; /* Changes when the loop turns. */
    uint64_t time_ns;  /* On our clock. The loop has not polled since. */
    int poll_fd;
};

/* Returns false if the loop has gone. */
bool ls_loop_read(const struct ls_subject *subject, const struct ls_loop_site *site,
                  struct ls_loop_reading *reading);

/* Whether a system call, with that first argument, is a poll of `poll_fd`. */
bool ls_call_is_poll(long call, uint64_t argument, int poll_fd);

#endif
