#include "daemon/log.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "core/clock.h"
#include "render/json/print.h"
#include "render/json/stalls.h"

/* For all the lines of a pass, which leaves most of its second for collecting. */
#define PATIENCE_NS (250 * LS_MS)

struct ls_log_line {
    struct ls_log_line *prev, *next;
    size_t size;
    char text[];
};

/* stdout is shared with other processes, so it is not ours to make non-blocking. A pipe that polls
 * writable takes PIPE_BUF bytes without blocking. */
static bool write_by(struct ls_stall_log *log, const char *text, size_t size,
                     uint64_t deadline_ns) {
    while (size) {
        struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};
        if (poll(&out, 1, (int)(ls_minus(deadline_ns, ls_monotonic_ns()) / LS_MS)) <= 0)
            return false;
        ssize_t written = write(STDOUT_FILENO, text, LS_MIN(size, PIPE_BUF));
        if (written <= 0)
            return false;
        log->line_is_open = text[written - 1] != '\n';
        text += written;
        size -= (size_t)written;
    }
    return true;
}

static struct ls_log_line *make_line(const struct ls_incident *stall) {
    json_t *object = ls_json_stall_line(stall);
    char *text = ls_json_print(object, JSON_COMPACT);
    size_t length = text ? strlen(text) : 0;
    struct ls_log_line *line = text ? malloc(sizeof(*line) + length + 1) : NULL;
    if (line) {
        *(char *)mempcpy(line->text, text, length) = '\n';
        line->size = length + 1;
    }
    free(text);
    json_decref(object);
    return line;
}

void ls_stall_log_add(struct ls_stall_log *log, struct ls_store *store, int64_t stall) {
    struct ls_stall_brief brief;
    if (ls_stall_brief_read(store, stall, &brief, NULL) < 0)
        return;
    struct ls_log_line *line = make_line(&brief.stall);
    ls_scope_free(&brief.scope);
    if (line)
        DL_APPEND(log->lines, line);
    else
        log->lost++;
}

uint64_t ls_stall_log_write(struct ls_stall_log *log) {
    uint64_t deadline_ns = ls_monotonic_ns() + PATIENCE_NS, lost = log->lost;
    for (const struct ls_log_line *line = log->lines; line; line = line->next) {
        bool ready = !log->line_is_open || write_by(log, "\n", 1, deadline_ns);
        lost += !ready || !write_by(log, line->text, line->size, deadline_ns);
    }
    return lost;
}

void ls_stall_log_clear(struct ls_stall_log *log) {
    while (log->lines) {
        struct ls_log_line *next = log->lines->next;
        free(log->lines);
        log->lines = next;
    }
    log->lost = 0;
}
