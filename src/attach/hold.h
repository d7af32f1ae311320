/* Stops one thread of another process for a moment. Whenever this process dies, the kernel lets the
 * thread go on, with any signal that it was about to take. */
#ifndef LS_ATTACH_HOLD_H
#define LS_ATTACH_HOLD_H

#include <sys/types.h>
#include <sys/user.h>

#include "core/base.h"

struct ls_held {
    pid_t tid;
    struct user_regs_struct registers;

    /* Private. */
    int signal;
    bool in_call;
    uint64_t deadline_ns;
};

struct ls_hold {
    pid_t tid;
    /* Runs while the thread stands still, on a thread of its own; may be NULL. */
    int (*act)(struct ls_held *held, void *context);
    void *context;
    uint64_t patience_ns; /* For the thread to stop, in all. */
    /* A stop makes epoll and a few other calls fail with EINTR. Unless this is set, they are begun
     * again instead. */
    bool wakes;
    uint64_t paused_ns; /* On return: from asking it to stop until letting it go. */
};

/* Returns what `act` does; or -ESRCH, -EPERM, or -ETIMEDOUT if it did not stop in time. */
int ls_hold_thread(struct ls_hold *hold);

/* The rest are for `act`. */

/* Lets the thread run, and take its signals, until it enters or leaves a system call. With
 * `interrupt`, a call that it is entering does not sleep. */
int ls_held_run_to_call(struct ls_held *held, bool interrupt);

/* Whether it stands at the end of a system call, with no signal to take. */
bool ls_held_has_left_call(const struct ls_held *held);

int ls_held_set_registers(struct ls_held *held, const struct user_regs_struct *registers);

#endif
