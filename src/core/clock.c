#include "core/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint64_t ls_clock_ns(clockid_t clock) {
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? ls_timespec_ns(&time) : 0;
}

/* The file's first line is "monotonic SECONDS NANOSECONDS". */
int64_t ls_clock_skew_in(const char *path) {
    char text[128] = "", *rest = text + strlen("monotonic");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, text, sizeof(text) - 1);
    close(fd);
    int64_t seconds = size > 0 ? strtoll(rest, &rest, 10) : 0;
    return seconds * (int64_t)LS_SECOND + strtoll(rest, NULL, 10);
}
