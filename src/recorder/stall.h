/* Builds stall records from the ledger and the sampler. */
#ifndef LS_STALL_H
#define LS_STALL_H

#include "core/segment.h"

struct ls_recorder;

/* No two stalls of one cause start at the same instant. */
static inline uint64_t ls_stall_id(const struct ls_segment *segment, enum ls_stall_cause cause,
                                   uint64_t start_ns) {
    return (start_ns - segment->identity.start_ns + 1) % (UINT64_C(1) << 61) * 4 + cause;
}

/* The loop's totals, the drain in progress included. Any thread. */
struct ls_counts ls_stall_counts(const struct ls_recorder *recorder);

/* Describes the stretch that began at `start_ns`, as of `now`. Runs on the loop's thread once the
 * stretch's last span has ended, or on the watchdog for an open stall: that copy is right only if
 * the loop is still in the stretch afterwards. */
void ls_stall_describe(const struct ls_recorder *recorder, uint64_t start_ns, uint64_t now,
                       enum ls_stall_state state, struct ls_stall *stall);

/* Poll came back `late_ns` after its timeout, at `now`. */
void ls_stall_overslept(struct ls_recorder *recorder, uint64_t now, uint64_t late_ns);

/* The poll after a stall found `events` waiting. */
void ls_stall_victims(struct ls_recorder *recorder, uint64_t events);

#endif
