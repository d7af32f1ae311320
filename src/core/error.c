#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

int ls_fail(struct ls_error *err, int code, const char *format, ...) {
    if (err) {
        va_list args;
        va_start(args, format);
        vsnprintf(err->message, sizeof(err->message), format, args);
        va_end(args);
    }
    return code;
}
