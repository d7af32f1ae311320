#include "daemon/log.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "render/json/documents.h"

#define PATIENCE_NS (250 * LS_MS)

static bool line_is_open; /* The last line was cut short. */

/* stdout is shared with other processes, so it is not ours to make non-blocking. A pipe that polls
 * writable takes PIPE_BUF bytes without blocking. */
static bool write_by(const char *text, size_t size, uint64_t deadline_ns) {
    while (size) {
        struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};
        if (poll(&out, 1, (int)(ls_minus(deadline_ns, ls_monotonic_ns()) / LS_MS)) <= 0)
            return false;
        ssize_t written = write(STDOUT_FILENO, text, LS_MIN(size, PIPE_BUF));
        if (written <= 0)
            return false;
        line_is_open = text[written - 1] != '\n';
        text += written;
        size -= (size_t)written;
    }
    return true;
}

static bool write_line(const json_t *stall, uint64_t deadline_ns) {
    if (line_is_open && !write_by("\n", 1, deadline_ns))
        return false;
    char *line = json_dumps(stall, JSON_COMPACT | LS_JSON_FLAGS);
    if (!line)
        return false;
    size_t length = strlen(line);
    line[length] = '\n';
    bool written = write_by(line, length + 1, deadline_ns);
    free(line);
    return written;
}

uint64_t ls_log_stalls(const json_t *stalls) {
    uint64_t deadline_ns = ls_monotonic_ns() + PATIENCE_NS, lost = 0;
    for (size_t i = 0; i < json_array_size(stalls); i++)
        lost += !write_line(json_array_get(stalls, i), deadline_ns);
    return lost;
}
