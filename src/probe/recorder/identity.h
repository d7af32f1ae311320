/* Who a loop is, from the process and its environment. */
#ifndef LS_IDENTITY_H
#define LS_IDENTITY_H

#include "core/segment.h"

/* `script` and `service` may be NULL. The environment is read once, for the first loop. */
struct ls_identity ls_identity_make(enum ls_source source, const char *version, const char *script,
                                    const char *service);

/* Sets the rest: the calling thread and the time. */
void ls_identity_stamp(struct ls_identity *identity);

#endif
