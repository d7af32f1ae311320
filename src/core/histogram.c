#include "core/histogram.h"

/* The bucket bounds within one octave of nanoseconds, as mantissas with the top bit set: entry k
 * is 1e9 * 2^((k - 28)/32) * 2^34. */
const uint64_t ls_bucket_mantissas[LS_BUCKETS_PER_OCTAVE] = {
    0x81ffa7a9549ca6e3, 0x84d8626d3118d396, 0x87c11235836d16a3, 0x8aba10758e1ea3cf,
    0x8dc3b8960164a7d9, 0x90de67fff600044c, 0x940a7e28259fb382, 0x97485c9a622adb60,
    0x9a9867054d512391, 0x9dfb034651c99c68, 0xa1709975dfb06757, 0xa4f993f3ed7b61ca,
    0xa8965f74bf065071, 0xac476b0df43f745f, 0xb00d2843e1060dc2, 0xb3e80b172fd51af7,
    0xb7d88a12d0dd9ea0, 0xbbdf1e5a373ce5c6, 0xbffc43b7e604a922, 0xc43078ac4ed47ae7,
    0xc87c3e7d03cdbec3, 0xcce019443eb56ce4, 0xd15c9000bf211c1f, 0xd5f22ca6019743e0,
    0xdaa17c2cd19555db, 0xdf6b0ea438793a89, 0xe44f7742cb56e3dd, 0xe94f4c7859ce1066,
    0xee6b280000000000, 0xf3a3a6f29dd0c333, 0xf8f969d9b5abf948, 0xfe6d14c2b5114024,
};

/* How many of those bounds lie below each 64th of an octave. A 64th is narrower than a bucket, so
 * one comparison settles the rest. */
const uint8_t ls_bucket_guesses[64] = {
    0,  1,  1,  2,  3,  3,  4,  5,  5,  6,  6,  7,  8,  8,  9,  10, 10, 11, 11, 12, 12, 13,
    13, 14, 14, 15, 16, 16, 17, 17, 18, 18, 19, 19, 19, 20, 20, 21, 21, 22, 22, 23, 23, 24,
    24, 24, 25, 25, 26, 26, 26, 27, 27, 28, 28, 28, 29, 29, 30, 30, 30, 31, 31, 31,
};

void ls_histogram_add(struct ls_histogram *histogram, uint64_t ns) {
    histogram->count++;
    histogram->sum_ns += ns;
    histogram->max_ns = LS_MAX(histogram->max_ns, ns);
    histogram->buckets[ls_bucket_of(ns)]++;
}

void ls_histogram_merge(struct ls_histogram *into, const struct ls_histogram *from) {
    into->count += from->count;
    into->sum_ns += from->sum_ns;
    into->max_ns = LS_MAX(into->max_ns, from->max_ns);
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++)
        into->buckets[i] += from->buckets[i];
}

double ls_histogram_quantile_ns(const struct ls_histogram *histogram, double q) {
    double rank = q * (double)histogram->count, max_ns = (double)histogram->max_ns;
    uint64_t seen = 0;
    for (unsigned i = 0; i < LS_BUCKET_COUNT; i++) {
        seen += histogram->buckets[i];
        if (seen == 0 || (double)seen < rank)
            continue;
        /* The last value of all is known exactly. */
        bool last = seen == histogram->count && rank > (double)(seen - 1);
        return last ? max_ns : LS_MIN(ls_bucket_middle_ns(i), max_ns);
    }
    return max_ns;
}
