/* Decides what kind of stall a record describes. */
#ifndef LS_ANALYSIS_CAUSES_CLASSIFY_H
#define LS_ANALYSIS_CAUSES_CLASSIFY_H

#include "query/intervals/usage.h"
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
    /* The first is without time for which it was stopped, and the second also without its waits for
     * a CPU. In a note about such a wait, both are the wait. */
    uint64_t length_ns, own_ns;
    uint64_t pause_ns, callback_ns; /* The longest of each, counted as `length_ns` is. */
    uint64_t jobs;                  /* Those that its kind is about, or LS_UNKNOWN. */
    bool ended, open;
    bool goes_on; /* It is open, or was so when its recording ended. */
};

/* The one note whose kind is a fault at other times. */
static inline bool ls_is_slow_start(const struct ls_class *class) {
    return class->phase == LS_PHASE_STARTUP && class->standing == LS_STANDING_NOTE &&
           !ls_kinds[class->kind].note;
}

struct ls_class ls_classify(const struct ls_stall *stall, const struct ls_circumstances *given);

#endif
