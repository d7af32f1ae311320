/* Decides what kind of stall a record describes. */
#ifndef LS_CLASSIFY_H
#define LS_CLASSIFY_H

#include "core/segment.h"
#include "query/kind.h"

/* What the stall's own record does not say. */
struct ls_circumstances {
    uint64_t threshold_ns;
    unsigned measures; /* enum ls_measure */
    bool worker;
    bool killed; /* The probe left it open, and its process is gone. */
};

enum ls_standing {
    LS_STANDING_FAULT,
    LS_STANDING_NOTE, /* Shown under the verdict; fails no budget that does not name it. */
    LS_STANDING_NONE, /* Work after the loop, such as exit handlers: it delays no event. */
};

enum { LS_NO_PHASE = LS_PHASE_COUNT + 1, LS_NO_QUEUE = LS_QUEUE_COUNT };

struct ls_class {
    enum ls_kind kind;
    enum ls_standing standing;
    unsigned phase; /* As reported; LS_NO_PHASE when it has none or it is unknown. */
    unsigned queue; /* Or LS_NO_QUEUE. */
    /* The phase in which the deciding work was booked, for choosing samples. */
    unsigned booked_phase;
    uint64_t length_ns; /* Without suspended time, unless that is its kind. */
    uint64_t jobs;      /* Those that its kind is about, or LS_UNKNOWN. */
    bool ended, open;
};

struct ls_class ls_classify(const struct ls_stall *stall, const struct ls_circumstances *given);

static inline uint64_t ls_split_ns(const uint64_t time_ns[LS_QUEUE_COUNT]) {
    uint64_t total_ns = 0;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        total_ns += time_ns[queue];
    return total_ns;
}

/* The phase with the most of its time. */
unsigned ls_stall_phase(const struct ls_stall *stall);

/* Whether the stall's time belongs in `busy` and so in lag. */
bool ls_stall_is_busy(const struct ls_stall *stall);

#endif
