/* The daemon's log of stalls: one line of JSON each, on stdout. A reader that falls behind costs
 * lines, which are counted, but never holds up collection. */
#ifndef LS_DAEMON_LOG_H
#define LS_DAEMON_LOG_H

#include "store/store.h"

/* The lines of one pass, held back until it is committed. Zero-initialised is empty. */
struct ls_stall_log {
    struct ls_log_line *lines;
    uint64_t lost;
    bool line_is_open; /* The last one written was cut short. */
};

void ls_stall_log_add(struct ls_stall_log *log, struct ls_store *store, int64_t stall);

/* Writes the lines, and returns how many could not be made or written. */
uint64_t ls_stall_log_write(struct ls_stall_log *log);

/* Frees the lines. */
void ls_stall_log_clear(struct ls_stall_log *log);

#endif
