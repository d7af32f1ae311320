#include "store/blob.h"

uint8_t *ls_numbers_put(uint8_t *out, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        out = ls_varint_put(out, numbers[i]);
    return out;
}

bool ls_numbers_get(struct ls_blob *blob, uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!ls_varint_get(blob, &numbers[i]))
            return false;
    }
    return true;
}

uint8_t *ls_buckets_put(uint8_t *out, const uint64_t buckets[LS_BUCKET_COUNT]) {
    uint64_t before = 0;
    unsigned next = 0;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        if (!buckets[i])
            continue;
        if (i > next)
            out = ls_varint_put(out, (i - next) << 1 | 1);
        uint64_t step = buckets[i] - before;
        out = ls_varint_put(out, ((step << 1) ^ -(step >> 63)) << 1);
        before = buckets[i];
        next = i + 1;
    }
    return out;
}

bool ls_buckets_add(struct ls_blob blob, struct ls_histogram *histogram) {
    uint64_t bucket = 0, count = 0, total = 0, token;
    bool valid = true;
    while (blob.at < blob.end) {
        valid = bucket < LS_BUCKET_COUNT && ls_varint_get(&blob, &token);
        if (LS_UNLIKELY(!valid))
            break;
        if (token & 1) {
            bucket += token >> 1;
            continue;
        }
        count += (token >> 2) ^ -((token >> 1) & 1);
        valid = count >> 62 == 0;
        if (LS_UNLIKELY(!valid))
            break;
        histogram->buckets[bucket++] += count;
        total += count;
    }
    histogram->count += total;
    return valid;
}

uint8_t *ls_spans_put(uint8_t *out, uint64_t *clock_ns, const struct ls_span *span) {
    uint64_t head = (uint64_t)span->phase << LS_QUEUE_COUNT;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        head |= (uint64_t)(span->time_ns[queue] != 0) << queue;
    uint64_t gap_ns = ls_minus(span->start_ns, *clock_ns);
    out = ls_varint_put(ls_varint_put(out, gap_ns), head);
    *clock_ns += gap_ns;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        if (span->time_ns[queue])
            out = ls_varint_put(out, span->time_ns[queue]);
        *clock_ns += span->time_ns[queue];
    }
    return out;
}

bool ls_spans_next(struct ls_blob *blob, uint64_t *clock_ns, struct ls_span *span) {
    uint64_t gap_ns, head;
    if (!ls_varint_get(blob, &gap_ns) || !ls_varint_get(blob, &head) ||
        head >> LS_QUEUE_COUNT >= LS_PHASE_COUNT)
        return false;
    *clock_ns += gap_ns;
    *span = (struct ls_span){.start_ns = *clock_ns, .phase = (uint8_t)(head >> LS_QUEUE_COUNT)};
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++) {
        if (head >> queue & 1 && !ls_varint_get(blob, &span->time_ns[queue]))
            return false;
        *clock_ns += span->time_ns[queue];
    }
    return true;
}
