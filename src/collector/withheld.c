#include "collector/withheld.h"

void ls_withheld_note(struct ls_withheld *withheld, const struct ls_batch *batch) {
    for (const struct ls_stall *stall = NULL; (stall = LS_ARRAY_NEXT(batch->stalls, stall));) {
        if (stall->cause == LS_STALL_OVERSLEPT)
            withheld->wait_ns += stall->duration_ns;
        else if (stall->early && stall->state != LS_STALL_OPEN)
            (void)LS_ARRAY_PUSH(withheld->busy_ns,
                                ls_minus(stall->duration_ns, stall->suspended_ns));
    }
}

void ls_withheld_deduct(struct ls_withheld *withheld, struct ls_store *store, int64_t loop,
                        const struct ls_interval *interval) {
    uint64_t wait_ns = LS_MIN(withheld->wait_ns, interval->wait_ns);
    withheld->wait_ns -= wait_ns;
    ls_store_move_to_lag(store, loop, wait_ns);

    const struct ls_histogram *busy = &interval->metrics[LS_METRIC_BUSY];
    if (!busy->count)
        return;
    LS_ARRAY_SORT(withheld->busy_ns, ls_array_by_key);
    const uint64_t *ns = withheld->busy_ns.items;
    /* The first work of all is early too, but is in no bucket. */
    for (size_t i = 0, taken = 0; i < withheld->busy_ns.count; i++) {
        taken = i && ls_bucket_of(ns[i - 1]) == ls_bucket_of(ns[i]) ? taken + 1 : 1;
        if (taken <= busy->buckets[ls_bucket_of(ns[i])])
            ls_store_correct_lag(store, loop, ns[i], 0);
    }
    withheld->busy_ns.count = 0;
}
