/* What a loop, or many loops, did over some time: a row of `intervals` in memory. */
#ifndef LS_STORE_INTERVAL_H
#define LS_STORE_INTERVAL_H

#include "store/blob.h"

/* About 150 KB. Zero-initialised is empty, and the functions skip metrics whose count is 0. */
struct ls_interval {
    uint64_t start_ns, end_ns;
    uint64_t suspended_ns; /* Of the time in the loop's phases. */
    uint64_t wait_ns;
    struct ls_counts counts;
    uint64_t time_ns[LS_PHASE_COUNT][LS_QUEUE_COUNT];
    struct ls_histogram metrics[LS_METRIC_RECORDED];
};

enum {
    LS_SPLIT_COUNT = LS_PHASE_COUNT * LS_QUEUE_COUNT,
    LS_INTERVAL_MOST_BYTES = (8 + LS_SPLIT_COUNT + 3 * LS_METRIC_RECORDED) * LS_VARINT_MOST_BYTES +
                             LS_METRIC_RECORDED * LS_BUCKETS_MOST_BYTES,
};

void ls_interval_clear(struct ls_interval *interval);

/* Adds everything but `start_ns` and `end_ns`. */
void ls_interval_merge(struct ls_interval *into, const struct ls_interval *from);

/* Wait plus all phases. */
uint64_t ls_interval_wall_ns(const struct ls_interval *interval);

/* As one blob, without `start_ns` and `end_ns`. Returns the end of what it wrote. */
uint8_t *ls_interval_pack(uint8_t *out, const struct ls_interval *interval);

/* Adds a packed interval to `into`. An empty blob adds nothing. False if it is malformed. */
bool ls_interval_unpack(struct ls_blob blob, struct ls_interval *into);

#endif
