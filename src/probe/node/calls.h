/* V8 can announce each call from C++ into JavaScript, at a moment when JavaScript may run. It walks
 * its list of listeners as it does, so we keep one entry there, and change only who is behind it.
 */
#ifndef LS_CALLS_H
#define LS_CALLS_H

#include "probe/node/api.h"

/* Replaces this thread's listener. A listener is not told of the calls that it makes itself. */
void ls_calls_listen(void *isolate, ls_v8_call_callback *listener);

/* Takes the listener away, and leaves the entry for ls_calls_stop. */
void ls_calls_mute(void);

/* Never call it from a listener. */
void ls_calls_stop(void *isolate);

/* The same for a listener: the entry goes at the next microtask checkpoint. */
void ls_calls_stop_soon(void *isolate);

#endif
