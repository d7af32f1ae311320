/* Enters and leaves the calling thread's Node, long after it has started. */
#ifndef LS_LATE_H
#define LS_LATE_H

#include <uv.h>

#include "probe/recorder/recorder.h"

/* The thread's own loop, if it is about to poll that with no JavaScript on its stack, and is
 * neither starting nor ending; otherwise NULL. ls_late_call and ls_late_leave may be called only
 * then. */
uv_loop_t *ls_late_loop(int poll_fd);

/* Has `callback(loop)` run as a microtask: at once if that disturbs no order, and otherwise with
 * the program's next. It may never run. */
void ls_late_call(void (*callback)(void *), uv_loop_t *loop);

/* Whether Node has not begun to close this loop of its own. */
bool ls_late_is_running(const uv_loop_t *loop);

/* For such a callback. Returns false if nothing was done. Otherwise `on_end` is called if the
 * thread's Node ends before ls_late_leave, and `*recorder` may be used until either. It is NULL for
 * a thread that is not to be recorded. */
bool ls_late_enter(void (*on_end)(void), struct ls_recorder **recorder);

void ls_late_leave(void);

#endif
