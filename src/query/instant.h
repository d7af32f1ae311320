/* Points in time as people type them. */
#ifndef LS_INSTANT_H
#define LS_INSTANT_H

#include "query/selector.h"

/* Reads the forms that selector.h lists for `since`. A time without a zone is local, and one
 * without a date is the last time the clock showed it. Fails with -EINVAL. */
int ls_instant_parse(const char *text, struct ls_instant *instant, struct ls_error *err);

#endif
