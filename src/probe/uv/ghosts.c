#include "probe/uv/ghosts.h"

enum { MOST_SETS = 1024 };

/* In one array, so that an address tells a ghost from the program's own handles. */
static struct ls_ghosts sets[MOST_SETS];

/* How many sets are strays. Its address is their owner. */
static unsigned strays;

#define NO_POLL_END ((void *)&ls_no_ghosts.poll_end.io_watcher.pending_queue)
struct ls_ghosts ls_no_ghosts = {.poll_end.io_watcher.pending_queue = {NO_POLL_END, NO_POLL_END}};

static void init(struct ls_ghosts *ghosts) {
    ghosts->check_end = (uv_check_t){.data = ghosts};
    ghosts->close_end = (uv_check_t){.data = ghosts, .type = UV_CHECK};
    ghosts->idle_end = (uv_idle_t){.data = ghosts};
    ghosts->poll_end = ghosts->pending_end = ls_libuv.poll_template;
    ghosts->poll_end.data = ghosts->pending_end.data = ghosts;
    ghosts->timers_end = ghosts->run_begins = (uv_timer_t){.data = ghosts, .type = UV_TIMER};
    ls_link_init(LS_LINK(ghosts->check_end.queue));
    ls_link_init(LS_LINK(ghosts->idle_end.queue));
    ls_link_init(ls_pending_link(&ghosts->poll_end));
    ls_link_init(ls_pending_link(&ghosts->pending_end));
    ls_link_init(ls_timer_node(&ghosts->timers_end));
    ls_link_init(ls_timer_node(&ghosts->run_begins));
}

struct ls_ghosts *ls_ghosts_take(void *owner) {
    for (struct ls_ghosts *ghosts = sets; ghosts < sets + MOST_SETS; ghosts++) {
        void *none = NULL;
        /* Pairs with the release in ls_ghosts_give. */
        if (__atomic_compare_exchange_n(&ghosts->owner, &none, owner, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
            init(ghosts);
            return ghosts;
        }
    }
    return NULL;
}

/* Before 1.48 a timer's node is only ever in the heap, and keeps its stale pointers afterwards. */
static bool timer_is_linked(uv_timer_t *timer) {
    return ls_timer_is_in_heap(timer) ||
           (ls_libuv.timers_batched && !ls_link_is_alone(ls_timer_node(timer)));
}

bool ls_ghosts_are_linked(struct ls_ghosts *ghosts) {
    return ghosts->close_end.flags || !ls_link_is_alone(LS_LINK(ghosts->check_end.queue)) ||
           !ls_link_is_alone(LS_LINK(ghosts->idle_end.queue)) ||
           !ls_link_is_alone(ls_pending_link(&ghosts->poll_end)) ||
           !ls_link_is_alone(ls_pending_link(&ghosts->pending_end)) ||
           timer_is_linked(&ghosts->timers_end) || timer_is_linked(&ghosts->run_begins);
}

void ls_ghosts_give(struct ls_ghosts *ghosts) {
    bool linked = ls_ghosts_are_linked(ghosts);
    if (linked)
        __atomic_add_fetch(&strays, 1, __ATOMIC_RELAXED);
    LS_RELEASE(ghosts->owner, linked ? &strays : NULL);
}

/* The set that `address` is in, if that is `wanted` or a stray. */
static struct ls_ghosts *set_to_sweep(const void *address, const struct ls_ghosts *wanted) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)sets;
    struct ls_ghosts *set = offset < sizeof(sets) ? &sets[offset / sizeof(*sets)] : NULL;
    return set && (set == wanted || LS_ACQUIRE(set->owner) == &strays) ? set : NULL;
}

static void free_if_unlinked(struct ls_ghosts *set) {
    if (LS_LOAD(set->owner) == &strays && !ls_ghosts_are_linked(set)) {
        __atomic_sub_fetch(&strays, 1, __ATOMIC_RELAXED);
        ls_ghosts_give(set);
    }
}

static void sweep_list(struct ls_link *head, const struct ls_ghosts *wanted) {
    for (struct ls_link *link = head->next, *next; link != head; link = next) {
        struct ls_ghosts *set = set_to_sweep(link, wanted);
        next = link->next;
        if (set) {
            ls_link_remove(link);
            free_if_unlinked(set);
        }
    }
}

/* Ghosts are always due, so the search leaves out the timers that are not. A node's first two words
 * are its children. */
static uv_timer_t *find_timer(const uv_loop_t *loop, void *node, const struct ls_ghosts *wanted,
                              const uv_timer_t *only) {
    uv_timer_t *timer = ls_node_timer(node);
    if (!timer || timer->timeout > loop->time)
        return NULL;
    if (only ? timer == only : set_to_sweep(timer, wanted) != NULL)
        return timer;
    timer = find_timer(loop, ((struct ls_link *)node)->next, wanted, only);
    return timer ? timer : find_timer(loop, ((struct ls_link *)node)->prev, wanted, only);
}

bool ls_ghost_is_in_heap(const uv_loop_t *loop, const uv_timer_t *timer) {
    return ls_timer_is_in_heap(timer) && find_timer(loop, loop->timer_heap.min, NULL, timer);
}

void ls_ghosts_sweep(uv_loop_t *loop, struct ls_ghosts *ghosts) {
    if (LS_LIKELY(!ghosts && !LS_LOAD(strays)))
        return;
    sweep_list(LS_LINK(loop->pending_queue), ghosts);
    sweep_list(LS_LINK(loop->idle_handles), ghosts);
    sweep_list(LS_LINK(loop->check_handles), ghosts);
    for (uv_timer_t *timer; (timer = find_timer(loop, loop->timer_heap.min, ghosts, NULL));) {
        ls_libuv.timer_stop(timer);
        free_if_unlinked(timer->data);
    }
}
