/* Prometheus's three formats. An encoder keeps no state, and returns false if it could not write.
 */
#ifndef LS_HTTP_EXPOSITION_H
#define LS_HTTP_EXPOSITION_H

#include <stdio.h>

#include "analysis/totals.h"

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
    const struct ls_example *examples; /* One for a counter; any number for a histogram. */
    size_t example_count;
};

struct ls_encoder {
    const char *content_type;
    bool (*series)(FILE *out, const struct ls_family *family, const struct ls_series *series);
    /* Writes what goes before the `size` bytes that `series` wrote for one family. */
    bool (*head)(FILE *out, const struct ls_family *family, size_t size);
    const char *ending; /* What follows the last family. */
};

extern const struct ls_encoder ls_text_encoder, ls_openmetrics_encoder, ls_protobuf_encoder;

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

struct ls_exemplar {
    struct ls_label labels[3]; /* Up to one without a name; there is no exemplar without any. */
    double value;
    uint64_t time_ns;
};

/* A counter's, whose value is the step of 1. */
struct ls_exemplar ls_counter_exemplar(const struct ls_series *series);

/* The latest whose lag is in bucket `index` of those `count`; an index of `count` is +Inf. */
struct ls_exemplar ls_bucket_exemplar(const struct ls_series *series,
                                      const struct ls_classic_bucket *buckets, size_t count,
                                      size_t index);

#endif
