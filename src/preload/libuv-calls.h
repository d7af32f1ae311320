/* Finds the libuv functions that the preloaded probe stands in front of. */
#ifndef LS_LIBUV_CALLS_H
#define LS_LIBUV_CALLS_H

#include <uv.h>

struct ls_libuv_calls {
    void *library; /* For dlsym. */
    __typeof__(uv_run) *run;
    __typeof__(uv_loop_close) *loop_close;
    __typeof__(uv_loop_alive) *loop_alive;
    __typeof__(uv_backend_timeout) *backend_timeout;
    __typeof__(uv_version) *version;
    __typeof__(uv_version_string) *version_string;
};

/* The libuv that was loaded with the program, or NULL. */
const struct ls_libuv_calls *ls_libuv_calls_global(void);

/* The libuv that code at `caller` would have reached without the probe, which for a plug-in may be
 * its own. Any thread. */
struct ls_libuv_calls ls_libuv_calls_for(const void *caller);

#endif
