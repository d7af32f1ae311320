/* The decoders of the database's blobs. What decodes must also survive a round trip. */
#include <stdlib.h>
#include <string.h>

#include "store/interval.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_buckets(struct ls_blob blob) {
    struct ls_histogram first = {0}, second = {0};
    uint8_t bytes[LS_BUCKETS_MOST_BYTES];
    if (!ls_buckets_add(blob, &first))
        return;
    if (!ls_buckets_add((struct ls_blob){bytes, ls_buckets_put(bytes, first.buckets)}, &second) ||
        memcmp(&first, &second, sizeof(first)) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct ls_interval interval;
    struct ls_blob blob = ls_blob_of(data, size);
    check_buckets(blob);
    ls_interval_clear(&interval);
    ls_interval_unpack(blob, &interval);

    struct ls_span span;
    for (uint64_t clock_ns = 0; ls_spans_next(&blob, &clock_ns, &span);) {
        if (span.phase >= LS_PHASE_COUNT)
            abort();
    }
    return 0;
}
