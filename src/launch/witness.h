/* Tells a signal sent to this process from one sent to its whole group, as Ctrl-C is. The command
 * has had the second kind already, and must not get it twice. Nothing in a signal says which it
 * was, so an idle process in the same group is asked whether it got one too. */
#ifndef LS_LAUNCH_WITNESS_H
#define LS_LAUNCH_WITNESS_H

#include <sys/types.h>

#include "core/base.h"

struct ls_witness {
    pid_t pid; /* 0 if there is none. */
    int socket;
};

/* The signals in question must be blocked. The witness ends when this process does. */
void ls_witness_start(struct ls_witness *witness);

/* Whether it has received `signal` since it was last asked. */
bool ls_witness_saw(const struct ls_witness *witness, int signal);

/* Does nothing if there is none. */
void ls_witness_stop(struct ls_witness *witness);

#endif
