/* Finds what a blocked system call is waiting on. Runs under the watchdog's lock. */
#ifndef LS_CALL_TARGET_H
#define LS_CALL_TARGET_H

#include "probe/spool/sample-ring.h"

/* Returns the position of a TARGET record, or LS_NO_RECORD. */
uint64_t ls_call_target_write(struct ls_sample_ring *ring, const struct ls_thread_handle *thread,
                              const struct ls_thread_status *status);

#endif
