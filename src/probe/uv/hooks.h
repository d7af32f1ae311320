/* Hooks libuv's calls to epoll, the clock, accept and waitpid. */
#ifndef LS_HOOKS_H
#define LS_HOOKS_H

#include <uv.h>

#include "probe/host/object.h"

/* For ls_libuv_bind. Each returns whether its hook works. */
bool ls_hook_poll(void);
bool ls_hook_clock(__typeof__(uv_update_time) *update_time, uv_loop_t *scratch);
void ls_hook_events(void);

/* False before ls_hook_poll, and once the library that it hooked has been unloaded. */
bool ls_hook_poll_holds(void);

/* Whether an object that is loaded now is the hooked library, loaded anew in the same place. */
bool ls_hook_poll_is_undone(const struct ls_object *loaded);

/* Calls `callback` just before this thread polls with no recorder, until it returns true. For a
 * loop that cannot be reached any earlier; needs ls_libuv_bind. NULL takes it back. */
void ls_hook_first_poll(bool (*callback)(int poll_fd));

/* Calls `callback` just before any thread polls, and before the recorder hears of it. NULL takes it
 * back. Any thread. */
void ls_hook_every_poll(void (*callback)(int poll_fd));

#endif
