/* Finds out which of libuv's private parts may be used, and hooks it. */
#ifndef LS_BIND_H
#define LS_BIND_H

#include "probe/uv/libuv.h"

/* Installs the hooks into `libuv`, unless it has them. The recorder serves one copy at a time, and
 * does not keep it loaded. Returns NULL if at least polling can be observed, or else why not. Any
 * thread. */
const char *ls_libuv_bind(const struct ls_object *libuv);

/* Takes them out again. No loop may be being recorded. */
void ls_libuv_unbind(void);

#endif
