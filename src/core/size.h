/* Sizes as people type them: `500MB`, `1.5 GiB`, `2g`. */
#ifndef LS_SIZE_H
#define LS_SIZE_H

#include "core/error.h"

/* KB and K are 1,000 bytes and KiB is 1,024, in any letter case. A bare number is bytes. Fails with
 * -EINVAL. */
int ls_size_parse(const char *text, uint64_t *bytes, struct ls_error *err);

#endif
