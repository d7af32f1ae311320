/* Durations as people type them: `50ms`, `0.05s`, `1h30m`, `2 Days`. */
#ifndef LS_DURATION_H
#define LS_DURATION_H

#include "core/error.h"

/* A bare number other than 0 is ambiguous and fails with -EINVAL, as does anything malformed or
 * over 100 years. Does not depend on the locale. */
int ls_duration_parse(const char *text, uint64_t *ns, struct ls_error *err);

#endif
