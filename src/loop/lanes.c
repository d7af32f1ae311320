#include "loop/lanes.h"

#include <errno.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash)                                                             \
    ((hash) = (unsigned)(*(const uint64_t *)(key)*UINT64_C(0x9e3779b97f4a7c15) >> 32))
#include <uthash.h>
#include <utlist.h>

struct ls_lane {
    uint64_t delay_ms;
    struct ls_timer *timers;
    size_t members;
    /* The place in the heap, while `timers` is not empty. The key is the first timer's due time or
     * an earlier one's: it is brought up to date only when the lane reaches the top. */
    size_t position;
    uint64_t key_ns, order;
    struct ls_lane *next; /* Among the spare ones. */
    UT_hash_handle hh;
};

static bool before(const struct ls_lane *a, const struct ls_lane *b) {
    return a->key_ns != b->key_ns ? a->key_ns < b->key_ns : a->order < b->order;
}

static void put(struct ls_lanes *lanes, struct ls_lane *lane, size_t position) {
    lanes->heap[position] = lane;
    lane->position = position;
}

/* Puts `lane` into the hole at `at`, or as far above or below it as its key requires. */
static void sift(struct ls_lanes *lanes, struct ls_lane *lane, size_t at) {
    struct ls_lane **heap = lanes->heap;
    for (; at > 0 && before(lane, heap[(at - 1) / 2]); at = (at - 1) / 2)
        put(lanes, heap[(at - 1) / 2], at);
    for (size_t child; (child = 2 * at + 1) < lanes->heap_size; at = child) {
        child += child + 1 < lanes->heap_size && before(heap[child + 1], heap[child]);
        if (!before(heap[child], lane))
            break;
        put(lanes, heap[child], at);
    }
    put(lanes, lane, at);
}

static void rekey(struct ls_lanes *lanes, struct ls_lane *lane, size_t at) {
    lane->key_ns = lane->timers->due_ns;
    lane->order = lanes->order++;
    sift(lanes, lane, at);
}

static bool reserve_heap(struct ls_lanes *lanes) {
    if (HASH_COUNT(lanes->by_delay) < lanes->heap_capacity)
        return true;
    size_t capacity = LS_MAX(2 * lanes->heap_capacity, 8);
    struct ls_lane **heap = realloc(lanes->heap, capacity * sizeof(*heap));
    if (!heap)
        return false;
    lanes->heap = heap;
    lanes->heap_capacity = capacity;
    return true;
}

static struct ls_lane *open_lane(struct ls_lanes *lanes, uint64_t delay_ms) {
    if (!reserve_heap(lanes) ||
        (!lanes->spare && !(lanes->spare = calloc(1, sizeof(struct ls_lane)))))
        return NULL;
    struct ls_lane *lane = lanes->spare;
    lane->delay_ms = delay_ms;
    HASH_ADD(hh, lanes->by_delay, delay_ms, sizeof(delay_ms), lane);
    if (!lane->hh.tbl)
        return NULL;
    lanes->spare = lane->next;
    return lane;
}

int ls_lanes_join(struct ls_lanes *lanes, struct ls_timer *timer, uint64_t delay_ms) {
    struct ls_lane *lane;
    HASH_FIND(hh, lanes->by_delay, &delay_ms, sizeof(delay_ms), lane);
    if (!lane && !(lane = open_lane(lanes, delay_ms)))
        return -ENOMEM;
    lane->members++;
    timer->lane = lane;
    timer->prev = NULL;
    return 0;
}

void ls_lanes_leave(struct ls_lanes *lanes, struct ls_timer *timer) {
    struct ls_lane *lane = timer->lane;
    ls_lanes_remove(lanes, timer);
    /* The first lane stays for good, because uthash frees its table with its last item. */
    if (--lane->members > 0 || lane == lanes->by_delay)
        return;
    HASH_DELETE(hh, lanes->by_delay, lane);
    LL_PREPEND(lanes->spare, lane);
}

void ls_lanes_add(struct ls_lanes *lanes, struct ls_timer *timer, uint64_t due_ns) {
    struct ls_lane *lane = timer->lane;
    timer->due_ns = due_ns;
    DL_APPEND(lane->timers, timer);
    if (lane->timers == timer)
        rekey(lanes, lane, lanes->heap_size++);
}

void ls_lanes_remove(struct ls_lanes *lanes, struct ls_timer *timer) {
    struct ls_lane *lane = timer->lane;
    if (!timer->prev)
        return;
    DL_DELETE(lane->timers, timer);
    timer->prev = NULL;
    if (!lane->timers && lane->position < --lanes->heap_size)
        sift(lanes, lanes->heap[lanes->heap_size], lane->position);
}

uint64_t ls_timer_delay_ms(const struct ls_timer *timer) {
    return timer->lane->delay_ms;
}

struct ls_timer *ls_lanes_due(struct ls_lanes *lanes, uint64_t now_ns, bool by_lane) {
    while (ls_lanes_next_ns(lanes) <= now_ns) {
        struct ls_lane *lane = lanes->heap[0];
        if (lane->timers->due_ns <= (by_lane ? now_ns : lane->key_ns))
            return lane->timers;
        rekey(lanes, lane, 0);
    }
    return NULL;
}

uint64_t ls_lanes_next_ns(const struct ls_lanes *lanes) {
    return lanes->heap_size ? lanes->heap[0]->key_ns : UINT64_MAX;
}

void ls_lanes_free(struct ls_lanes *lanes) {
    struct ls_lane *lane = lanes->by_delay, *next;
    HASH_CLEAR(hh, lanes->by_delay);
    for (; lane; lane = next) {
        next = lane->hh.next;
        free(lane);
    }
    for (lane = lanes->spare; lane; lane = next) {
        next = lane->next;
        free(lane);
    }
    free(lanes->heap);
}
