/* When to sample busy time, and how much time each such sample stands for. Runs under the
 * watchdog's lock. */
#ifndef LS_RHYTHM_H
#define LS_RHYTHM_H

#include "core/hash.h"

/* Set `hz` and zero the rest. */
struct ls_rhythm {
    uint32_t hz;    /* 0 for the default. */
    uint64_t count; /* Of the instants that found the loop busy. */
    uint64_t last_ns, due_ns;
    /* Busy time that no sample stands for yet, oldest first. Only a sample from `since_ns` on may.
     */
    struct ls_owed {
        uint64_t ns, since_ns;
    } owed[2];
};

uint64_t ls_rhythm_period_ns(const struct ls_rhythm *rhythm);

/* Whether a sample must be taken just now. `busy_since_ns` is 0 for a loop that is not busy. */
bool ls_rhythm_is_due(struct ls_rhythm *rhythm, uint64_t now, uint64_t busy_since_ns);

static inline bool ls_rhythm_awaits_sample(const struct ls_rhythm *rhythm) {
    return rhythm->owed[0].ns || rhythm->owed[1].ns;
}

/* A sample was taken at `time_ns`. Returns how much busy time it stands for, which may be none. */
uint64_t ls_rhythm_take(struct ls_rhythm *rhythm, uint64_t time_ns);

/* Varied by a quarter either way, so as not to keep step with the program's own rhythm. */
static inline uint64_t ls_jittered(uint64_t period_ns, uint64_t now) {
    return period_ns * 3 / 4 + (ls_hash_word(0, now) >> 16) % (period_ns / 2 + 1);
}

#endif
