/* Builds a stall's record from the ledger. */
#ifndef LS_STALL_H
#define LS_STALL_H

#include "probe/ledger/ledger.h"

/* No two stalls of one cause start at the same instant. */
static inline uint64_t ls_stall_id(const struct ls_segment *segment, enum ls_stall_cause cause,
                                   uint64_t start_ns) {
    return (start_ns - segment->identity.start_ns + 1) % (UINT64_C(1) << 61) * 4 + cause;
}

/* Copies what another thread may be changing. */
struct ls_counts ls_counts_load(const struct ls_counts *counts);
struct ls_piece ls_piece_load(const struct ls_piece *piece);

/* For a loop that was kept from leaving its wait for `ns`, until `end_ns`. Any thread. */
struct ls_stall ls_stall_of_hold(const struct ls_segment *segment, uint64_t end_ns, uint64_t ns);

/* Fills in a stall whose `state`, `start_ns` and `duration_ns` are set, given the loop's totals.
 * Runs on the loop's thread once the stretch's last span has ended, or on the watchdog for an open
 * stall: that copy is right only if the loop is still in the stretch afterwards. */
void ls_stall_describe(const struct ls_ledger *ledger, struct ls_counts counts,
                       struct ls_stall *stall);

#endif
