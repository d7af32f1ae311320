/* Finds the libuv functions that the preloaded probe stands in front of. */
#ifndef LS_LIBUV_CALLS_H
#define LS_LIBUV_CALLS_H

#include <uv.h>

#include "probe/host/object.h"

struct ls_libuv_calls {
    __typeof__(uv_run) *run;
    __typeof__(uv_loop_close) *loop_close;
    __typeof__(uv_loop_alive) *loop_alive;
    __typeof__(uv_backend_timeout) *backend_timeout;
    __typeof__(uv_check_start) *check_start;
    __typeof__(uv_version_string) *version_string;
};

/* Those of the libuv that was loaded with the program, or NULL. */
const struct ls_libuv_calls *ls_libuv_calls_global(void);

/* Those that a call about `loop` would have reached without the probe. They are valid until this
 * thread asks again. Sets `*is_new` if that libuv is not the one that it last asked about, or has
 * been loaded again. */
const struct ls_libuv_calls *ls_libuv_calls_for(const uv_loop_t *loop, bool *is_new);

#endif
