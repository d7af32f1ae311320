/* Keeps out of a service's cumulative lag what may not belong there: an early stall, which could
 * prove to be start-up, and the part of a wait in which the loop was held. No total may ever fall,
 * so each is taken off with the very interval that adds it. Settling its stall then adds the true
 * lag. */
#ifndef LS_STORE_WITHHELD_H
#define LS_STORE_WITHHELD_H

#include "store/write.h"

/* Call once for each record that changes a stall. */
void ls_store_withhold(struct ls_store *store, int64_t loop, const struct ls_stall *stall);

/* Call in the transaction that adds the loop's `interval` to the totals. Returns whether any is
 * left for the next. */
bool ls_store_deduct_withheld(struct ls_store *store, int64_t loop,
                              const struct ls_interval *interval);

#endif
