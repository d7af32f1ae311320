/* Points in time as people type them. */
#ifndef LS_INSTANT_H
#define LS_INSTANT_H

#include "query/selector.h"

/* Reads the forms that selector.h lists for `since`. A time without a zone is local, and one
 * without a date is the last time the clock showed it. Fails with -EINVAL. */
int ls_instant_parse(const char *text, struct ls_instant *instant, struct ls_error *err);

/* Chooses the day for an `until` that has none, so that "until 11:59" at 11:09 is not yesterday.
 * It is the time still to come if the last one is not after `since_ns`, or, with `since_ns` 0, if
 * that is nearer to now. */
uint64_t ls_instant_end_of_window(uint64_t last_shown_ns, uint64_t since_ns, uint64_t now_ns);

#endif
