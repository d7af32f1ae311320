/* What every unit test includes: cmocka, and a seeded generator for property tests. */
#ifndef LS_TEST_SUPPORT_H
#define LS_TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* SplitMix64. */
static inline uint64_t ls_test_random(uint64_t *seed) {
    uint64_t z = (*seed += 0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/* Spread evenly over the octaves from 64 ns to about half an hour. */
static inline uint64_t ls_test_duration_ns(uint64_t *seed) {
    uint64_t floor = UINT64_C(64) << (ls_test_random(seed) % 35);
    return floor + ls_test_random(seed) % floor;
}

#endif
