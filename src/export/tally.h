/* The stack samples of a selection, added up. */
#ifndef LS_EXPORT_TALLY_H
#define LS_EXPORT_TALLY_H

#include "analysis/stacks/catalogue.h"

/* Samples that agree in all but their time. */
struct ls_tally {
    struct {
        const struct ls_trace *trace;
        const struct ls_loop_row *loop;
        const char *phase, *queue, *kind, *route; /* Names; NULL where unknown. */
    } key;
    uint64_t count, weight_ns;
    UT_hash_handle hh;
};

#define LS_NO_SAMPLES                                                                              \
    "no stack was sampled in this selection; record for longer, or with --sample-hz 99"

typedef void ls_tally_fn(const struct ls_tally *tally, void *context);

/* Uses the selector's `stall`, `phase` and `route`. Memory is bounded, so a key may come more than
 * once. Returns whether there were any samples. */
bool ls_tally_samples(struct ls_scope *scope, const struct ls_selector *selector,
                      ls_tally_fn *visit, void *context);

#endif
