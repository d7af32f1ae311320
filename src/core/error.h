/* Failures travel as a negative errno plus one line for the user. */
#ifndef LS_ERROR_H
#define LS_ERROR_H

#include "core/base.h"

struct ls_error {
    char message[512];
};

/* Formats the message into `err`, which may be NULL, and returns `code`. */
int ls_fail(struct ls_error *err, int code, const char *format, ...) LS_PRINTF(3, 4);

#endif
