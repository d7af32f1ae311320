/* Splits a stall into the work of its causes. Each callback or drain whose own time reached the
 * threshold is one, and so is all the rest if together it did. */
#ifndef LS_ANALYSIS_CAUSES_SPLIT_H
#define LS_ANALYSIS_CAUSES_SPLIT_H

#include "analysis/causes/classify.h"
#include "query/scope.h"

struct ls_work {
    struct ls_stall stall; /* As if it had been a stall by itself. */
    struct ls_class class; /* For the caller. */
    uint64_t job;          /* The number in its samples; 0 for the rest. */
    unsigned queues;       /* A bit for each queue whose samples are its own. */
};

/* In order of time, with the rest last. */
typedef LS_ARRAY(struct ls_work) ls_work_array;

/* Leaves `works` empty if the whole stall is its one cause. False if out of memory. */
bool ls_split_stall(struct ls_store *store, const struct ls_stall_row *row, uint64_t threshold_ns,
                    ls_work_array *works);

/* Whether a sample of the stall is one of this work's. */
bool ls_work_has_sample(const ls_work_array *works, const struct ls_work *work, uint64_t job,
                        unsigned queue);

#endif
