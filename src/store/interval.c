#include "store/interval.h"

#include <string.h>

/* The counters that lie end to end from `wait_ns` to the histograms. */
enum {
    PLAIN_OFFSET = offsetof(struct ls_interval, wait_ns),
    PLAIN_COUNT = (offsetof(struct ls_interval, metrics) - PLAIN_OFFSET) / sizeof(uint64_t),
};

void ls_interval_clear(struct ls_interval *interval) {
    memset(interval, 0, offsetof(struct ls_interval, metrics));
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        struct ls_histogram *metric = &interval->metrics[i];
        memset(metric, 0, metric->count ? sizeof(*metric) : offsetof(struct ls_histogram, buckets));
    }
}

static void add_plain(struct ls_interval *into, const void *numbers) {
    uint64_t plain[PLAIN_COUNT], more[PLAIN_COUNT];
    memcpy(plain, (char *)into + PLAIN_OFFSET, sizeof(plain));
    memcpy(more, numbers, sizeof(more));
    for (unsigned i = 0; i < PLAIN_COUNT; i++)
        plain[i] += more[i];
    memcpy((char *)into + PLAIN_OFFSET, plain, sizeof(plain));
}

void ls_interval_merge(struct ls_interval *into, const struct ls_interval *from) {
    into->suspended_ns += from->suspended_ns;
    add_plain(into, (const char *)from + PLAIN_OFFSET);
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (from->metrics[i].count)
            ls_histogram_merge(&into->metrics[i], &from->metrics[i]);
    }
}

uint64_t ls_interval_wall_ns(const struct ls_interval *interval) {
    uint64_t wall_ns = interval->wait_ns;
    for (unsigned phase = 0; phase < LS_PHASE_COUNT; phase++) {
        for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
            wall_ns += interval->time_ns[phase][queue];
    }
    return wall_ns;
}

uint8_t *ls_interval_pack(uint8_t *out, const struct ls_interval *interval) {
    uint64_t plain[PLAIN_COUNT];
    memcpy(plain, (const char *)interval + PLAIN_OFFSET, sizeof(plain));
    out = ls_numbers_put(out, plain, PLAIN_COUNT);

    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        const struct ls_histogram *metric = &interval->metrics[i];
        uint8_t buckets[LS_BUCKETS_MOST_BYTES];
        size_t size =
            metric->count ? (size_t)(ls_buckets_put(buckets, metric->buckets) - buckets) : 0;
        out = ls_numbers_put(out, (uint64_t[]){metric->sum_ns, metric->max_ns, size}, 3);
        out = mempcpy(out, buckets, size);
    }
    return ls_numbers_put(out, &interval->suspended_ns, 1);
}

static bool unpack_metric(struct ls_blob *blob, struct ls_histogram *into) {
    uint64_t sum_ns, max_ns, size;
    if (!ls_varint_get(blob, &sum_ns) || !ls_varint_get(blob, &max_ns) ||
        !ls_varint_get(blob, &size) || size > (uint64_t)(blob->end - blob->at))
        return false;
    into->sum_ns += sum_ns;
    into->max_ns = LS_MAX(into->max_ns, max_ns);
    blob->at += size;
    return ls_buckets_add(ls_blob_of(blob->at - size, size), into);
}

bool ls_interval_unpack(struct ls_blob blob, struct ls_interval *into) {
    uint64_t plain[PLAIN_COUNT];
    if (blob.at == blob.end)
        return true;
    if (!ls_numbers_get(&blob, plain, PLAIN_COUNT))
        return false;
    add_plain(into, plain);
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++) {
        if (!unpack_metric(&blob, &into->metrics[i]))
            return false;
    }
    /* Format 1 ends here. */
    uint64_t suspended_ns = 0;
    if (blob.at != blob.end && !ls_varint_get(&blob, &suspended_ns))
        return false;
    into->suspended_ns += suspended_ns;
    return blob.at == blob.end;
}
