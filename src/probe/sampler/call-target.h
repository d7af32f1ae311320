/* Finds what a blocked system call is waiting on. Runs under the watchdog's lock. */
#ifndef LS_CALL_TARGET_H
#define LS_CALL_TARGET_H

#include "probe/spool/sample-ring.h"
#include "target/target.h"

/* The payload of a TARGET record. */
struct ls_call_record {
    struct ls_call_target call;
    char name[256];
};

/* For a thread of any process, whose memory is `target` and whose place in /proc is `folder`.
 * Returns the size, or 0. It is right only if the thread has not run since `status`. */
size_t ls_call_target_find(const struct ls_target *target, const char *folder, pid_t tid,
                           const struct ls_thread_status *status, struct ls_call_record *record);

/* For one of this process. Returns the position of a TARGET record, or LS_NO_RECORD. */
uint64_t ls_call_target_write(struct ls_sample_ring *ring, const struct ls_thread_handle *thread,
                              const struct ls_thread_status *status);

#endif
