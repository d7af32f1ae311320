/* Small macros that every module uses. */
#ifndef LS_BASE_H
#define LS_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LS_COUNTOF(array) (sizeof(array) / sizeof((array)[0]))
#define LS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define LS_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define LS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LS_EXPORT __attribute__((visibility("default")))
#define LS_UNUSED __attribute__((unused))
#define LS_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

#define LS_FRAME_ADDRESS ((uintptr_t)__builtin_frame_address(0))
/* Where the stack ended just before the current function was called. */
#define LS_CALLER_STACK ((uintptr_t)__builtin_dwarf_cfa())

/* Reached with one instruction, and without the allocation that a library's first access can make.
 */
#define LS_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Nanoseconds in each unit. */
#define LS_US UINT64_C(1000)
#define LS_MS UINT64_C(1000000)
#define LS_SECOND UINT64_C(1000000000)

/* Access to a field that has one writer and that other threads read: plain moves, never torn,
 * with no ordering. */
#define LS_LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define LS_STORE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)
#define LS_ADD(field, amount) LS_STORE(field, LS_LOAD(field) + (amount))

/* The same where one field publishes others. */
#define LS_ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define LS_RELEASE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELEASE)

/* a - b, or 0 where that would wrap. */
static inline uint64_t ls_minus(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

/* `value` times `part` over `whole`, and never more than `value`. */
static inline uint64_t ls_scaled(uint64_t value, uint64_t part, uint64_t whole) {
    return whole ? (uint64_t)((double)value * (double)LS_MIN(part, whole) / (double)whole) : 0;
}

#endif
