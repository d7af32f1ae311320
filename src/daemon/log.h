/* The daemon's log of stalls: one line of JSON each, on stdout. A reader that falls behind costs
 * lines, which are counted, but never holds up collection. */
#ifndef LS_CLI_DAEMON_LOG_H
#define LS_CLI_DAEMON_LOG_H

#include <jansson.h>

#include "core/base.h"

/* Writes each element of the array `stalls`, and returns how many could not be written. */
uint64_t ls_log_stalls(const json_t *stalls);

#endif
