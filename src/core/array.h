/* A growing array that reports a failed allocation, where utarray would end the process. */
#ifndef LS_ARRAY_H
#define LS_ARRAY_H

#include <stdlib.h>

#include "core/base.h"

/* Zero-initialised is empty; free `items` when done. */
#define LS_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends a value, or is false when out of memory. */
#define LS_ARRAY_PUSH(array, value)                                                                \
    (((array).count < (array).capacity ||                                                          \
      ((array).items = ls_array_grow((array).items, &(array).capacity, sizeof(*(array).items)),    \
       (array).count < (array).capacity)) &&                                                       \
     ((array).items[(array).count++] = (value), true))

/* The item after `item`, or the first if that is NULL; NULL after the last. */
#define LS_ARRAY_NEXT(array, item)                                                                 \
    ((item) ? ((item) + 1 < (array).items + (array).count ? (item) + 1 : NULL)                     \
            : ((array).count ? (array).items : NULL))

#define LS_ARRAY_SORT(array, compare)                                                              \
    ((array).count > 1 ? qsort((array).items, (array).count, sizeof(*(array).items), compare)      \
                       : (void)0)

#define LS_ARRAY_BYTES(array) ((array).count * sizeof(*(array).items))

static inline void *ls_array_grow(void *items, size_t *capacity, size_t item_size) {
    size_t wanted = LS_MAX(2 * *capacity, 16);
    void *grown = reallocarray(items, wanted, item_size);
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}

/* How many items have a key of at most `key`. Each starts with its uint64_t key, in rising order.
 */
#define LS_ARRAY_RANK(array, key)                                                                  \
    ls_array_rank((array).items, (array).count, sizeof(*(array).items), key)

static inline size_t ls_array_rank(const void *items, size_t count, size_t item_size,
                                   uint64_t key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Orders such items for qsort. */
static inline int ls_array_by_key(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

#endif
