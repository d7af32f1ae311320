/* The recorders of a plain libuv program. A series is one loop on one thread, and these functions
 * concern the calling thread's. They keep errno. */
#ifndef LS_SERIES_H
#define LS_SERIES_H

#include <uv.h>

struct ls_recorder;

/* Opens one if need be. Returns NULL if the loop is not recorded. */
struct ls_recorder *ls_series_of(uv_loop_t *loop, const char *(*libuv_version)(void));

/* The loop has been closed. */
void ls_series_end(const uv_loop_t *loop);

/* Ends them all. */
void ls_series_end_all(void);

#endif
