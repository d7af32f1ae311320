/* Keeps the cumulative counts of stalls by kind, which /metrics reports. */
#ifndef LS_CLI_TALLY_H
#define LS_CLI_TALLY_H

#include <jansson.h>

#include "store/store.h"

/* Classifies and counts a stall that has settled, inside the collector's transaction. Returns its
 * summary, which the caller owns, or NULL if it is no finding. */
json_t *ls_tally_stall(struct ls_store *store, int64_t stall);

#endif
