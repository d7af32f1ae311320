/* Hooks libuv's calls to epoll and to the clock. */
#ifndef LS_HOOKS_H
#define LS_HOOKS_H

#include <uv.h>

#include "core/base.h"

/* For ls_libuv_bind. Each returns whether its hook works. */
bool ls_hook_poll(void);
bool ls_hook_clock(__typeof__(uv_update_time) *update_time, uv_loop_t *scratch);

/* Calls `callback` once, just before this thread first polls. For a loop that cannot be reached
 * any earlier; needs ls_libuv_bind. */
void ls_hook_first_poll(void (*callback)(void));

#endif
