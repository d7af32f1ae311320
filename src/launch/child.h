/* Runs a command as if this process were not there: it shares our descriptors, terminal and process
 * group, gets each signal once, and when job control stops it we stop too. */
#ifndef LS_LAUNCH_CHILD_H
#define LS_LAUNCH_CHILD_H

#include <signal.h>
#include <sys/resource.h>

#include "core/error.h"
#include "launch/tree.h"
#include "launch/witness.h"

struct ls_child {
    pid_t pid;
    bool ended;
    int wait_status;  /* Once it has ended. */
    bool interrupted; /* We were asked to stop after it had ended. */
    struct ls_tree tree;

    /* Optional, and set after ls_child_open: told of the command, and of each orphan that we
     * inherit, if it dies of a signal. */
    void (*on_death)(void *context, pid_t pid, int signal);
    void *context;

    /* Private. */
    int signals;
    bool asked_to_stop;
    struct ls_witness witness;
    sigset_t blocked, old_mask;
    struct sigaction old_sigchld;
    struct rlimit old_files;
};

/* Takes over this process's signals, and raises its limit on open files. The command gets both as
 * they were. Call before starting any thread, and ls_child_close after. */
int ls_child_open(struct ls_child *child, struct ls_error *err);

/* Returns 0 or the errno of the fork or exec. */
int ls_child_start(struct ls_child *child, char *const *argv, char *const *environment);

/* Waits until `deadline_ns` on the monotonic clock, or until there is a signal or a child to deal
 * with, and deals with those. */
void ls_child_wait(struct ls_child *child, uint64_t deadline_ns);

/* Gives the signals back, discarding those that are pending. Leaves the command alone. */
void ls_child_close(struct ls_child *child);

#endif
