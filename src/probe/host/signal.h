/* Copies a running thread's stack, from a signal handler on that thread. The program can neither
 * see the signal nor be hurt by it. */
#ifndef LS_SIGNAL_H
#define LS_SIGNAL_H

#include "core/gap.h"
#include "probe/host/thread.h"

/* A request for a running thread's stack. Zero-initialised is none. */
struct ls_stack_request {
    struct ls_signal_slot *slot;
    unsigned ticket;
};

/* May give the calling thread a stack for the handler, unless it has one. Notes in its handle what
 * stands in the way of signals to it, if anything. */
void ls_signal_prepare_thread(struct ls_thread_handle *thread, bool may_give_stack);

/* The thread is ending. */
void ls_signal_release_thread(void);

/* The rest run under the watchdog's lock. */

/* Asks for the stack at the thread's next scheduler tick on the CPU. The thread then also calls
 * `observe(data)`, in the handler. Returns why not, or LS_GAP_NONE. */
enum ls_gap ls_signal_request_stack(const struct ls_thread_handle *thread,
                                    struct ls_stack_request *request, void (*observe)(void *),
                                    void *data);

/* No request made so far will signal that thread. */
void ls_signal_stop_timers(pid_t tid);

/* Ends the request and returns true if the stack has come. */
bool ls_signal_collect_stack(struct ls_stack_request *request, struct ls_stack_copy *copy);

/* Harmless without a request. */
void ls_signal_cancel_stack(struct ls_stack_request *request);

#endif
