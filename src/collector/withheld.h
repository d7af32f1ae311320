/* Keeps out of a service's cumulative lag what may not belong there: an early stall, which could
 * prove to be start-up, and the part of a wait in which the loop was held. No total may ever fall,
 * so each is taken off with the very interval that adds it. Settling its stall then adds the true
 * lag. For the files of this folder only. */
#ifndef LS_COLLECTOR_WITHHELD_H
#define LS_COLLECTOR_WITHHELD_H

#include "collector/batch.h"

/* What the loop's next interval will hold. Zero-initialised is empty. */
struct ls_withheld {
    uint64_t wait_ns;
    LS_ARRAY(uint64_t) busy_ns;
};

void ls_withheld_note(struct ls_withheld *withheld, const struct ls_batch *batch);

/* In the transaction that adds `interval` to the totals. */
void ls_withheld_deduct(struct ls_withheld *withheld, struct ls_store *store, int64_t loop,
                        const struct ls_interval *interval);

#endif
