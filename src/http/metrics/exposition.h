/* Prometheus's two formats. An encoder keeps no state, and returns false if it could not write. */
#ifndef LS_HTTP_EXPOSITION_H
#define LS_HTTP_EXPOSITION_H

#include <stdio.h>

#include "core/histogram.h"

enum ls_family_type { LS_COUNTER, LS_GAUGE, LS_HISTOGRAM };

struct ls_family {
    const char *name, *help;
    enum ls_family_type type;
};

enum { LS_MOST_LABELS = 3, LS_MOST_BOUNDS = 20 };

struct ls_label {
    const char *name, *value; /* Valid UTF-8. */
};

struct ls_series {
    struct ls_label labels[LS_MOST_LABELS + 1]; /* Up to one without a name. */
    double value;                               /* For a histogram, its sum in seconds. */
    const struct ls_histogram *histogram;       /* Only its count and buckets are used. */
    bool often_zero; /* Its first bucket gets a classic one of its own, so that 0 reads as 0. */
};

struct ls_encoder {
    const char *content_type;
    bool (*series)(FILE *out, const struct ls_family *family, const struct ls_series *series);
    /* Writes what goes before the `size` bytes that `series` wrote for one family. */
    bool (*head)(FILE *out, const struct ls_family *family, size_t size);
};

extern const struct ls_encoder ls_text_encoder, ls_protobuf_encoder;

struct ls_classic_bucket {
    const char *label;
    double seconds;
    uint64_t count; /* Cumulative. */
};

/* Fills in the classic buckets short of +Inf, and returns how many there are. Values within 2.2%
 * below a bound may be counted under the next one; none is counted under a bound that it exceeds.
 */
size_t ls_classic_buckets(const struct ls_series *series,
                          struct ls_classic_bucket buckets[LS_MOST_BOUNDS]);

#endif
