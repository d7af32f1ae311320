/* Whole numbers as people type them: `1000`, `1,000`, `1_000`; and switches. */
#ifndef LS_NUMBER_H
#define LS_NUMBER_H

#include "core/error.h"

/* Fails with -EINVAL for anything else, or above INT64_MAX. */
int ls_number_parse(const char *text, uint64_t *number, struct ls_error *err);

/* 1, true, yes or on, in any case; or their opposites, or nothing. Returns 1, 0 or -EINVAL. */
int ls_switch_parse(const char *text, struct ls_error *err);

#endif
