#include "core/format.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

LS_PRINTF(1, 2) static struct ls_text text_of(const char *format, ...) {
    struct ls_text result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof(result.text), format, args);
    va_end(args);
    return result;
}

/* Each limit is the value from which rounding would print the next unit's first figure. */
struct ls_text ls_format_ns(double ns) {
    double ms = ns / 1e6, seconds = ns / 1e9;
    if (!(ns > 0))
        return text_of("0 ms");
    if (ms < 0.0005)
        return text_of("<0.001 ms");
    if (ms < 0.0995)
        return text_of("%.3f ms", ms);
    if (ms < 0.995)
        return text_of("%.2f ms", ms);
    if (ms < 9.95)
        return text_of("%.1f ms", ms);
    if (ms < 999.5)
        return text_of("%.0f ms", ms);
    if (seconds < 119.95)
        return text_of("%.1f s", seconds);
    if (seconds < 5997)
        return text_of("%.1f min", seconds / 60);
    if (seconds < 172620)
        return text_of("%.1f h", seconds / 3600);
    return text_of("%.1f d", LS_MIN(seconds / 86400, 1e15));
}

struct ls_text ls_format_count(uint64_t count) {
    struct ls_text digits = text_of("%llu", (unsigned long long)count), result = {{0}};
    size_t length = strlen(digits.text), out = 0;
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            result.text[out++] = ',';
        result.text[out++] = digits.text[i];
    }
    return result;
}

struct ls_text ls_format_share(double share) {
    if (share > 0 && share < 0.005)
        return text_of("<1%%");
    return text_of("%.0f%%", share < 1 ? LS_MIN(share * 100, 99) : share * 100);
}

struct ls_text ls_format_time(uint64_t wall_ns) {
    struct ls_text result = {{0}};
    time_t seconds = (time_t)(wall_ns / LS_SECOND);
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(result.text, sizeof(result.text), "%Y-%m-%d %H:%M:%S", &local);
    return result;
}
