/* Makes a process's main thread call a function, as it comes back from its loop's poll and so holds
 * no lock. The call returns through a signal's frame that is built here, so the thread restores
 * itself, whether or not this process lives on. It is let go before the function runs. */
#ifndef LS_ATTACH_INJECT_H
#define LS_ATTACH_INJECT_H

#include "attach/subject.h"

struct ls_injector {
    const struct ls_subject *subject;
    int poll_fd; /* Of the main thread's loop. */
    uint64_t sigreturn, memfd_create, dlopen, close, getpid;
};

/* Returns NULL, or why the process cannot be made to call anything, as a clause. Only reads. */
const char *ls_injector_open(struct ls_injector *injector, const struct ls_subject *subject,
                             int poll_fd);

/* Both fail with -ETIMEDOUT if the thread does not come to its poll. */

/* Has it load a library from memory, so that it needs none of our files. */
int ls_inject_library(const struct ls_injector *injector, const char *bytes, size_t size);

/* Has it call `function` with a copy of at most LS_SETTINGS_BYTES. */
int ls_inject_call(const struct ls_injector *injector, uint64_t function, const char *bytes,
                   size_t size);

#endif
