/* Timers, kept as Node keeps them: those with one delay wait in a lane, oldest first, and a heap
 * orders the lanes. Adding, cancelling and firing a timer take constant time however many wait. */
#ifndef LS_LOOP_LANES_H
#define LS_LOOP_LANES_H

#include "loop/slab.h"

struct ls_lane;

struct ls_timer {
    struct ls_slot slot;
    struct ls_lane *lane;
    struct ls_timer *prev, *next; /* `prev` is NULL unless the timer is waiting in its lane. */
    uint64_t due_ns;
    bool repeats, keeps_alive;
};

/* Zero is empty. */
struct ls_lanes {
    struct ls_lane *by_delay, *spare;
    struct ls_lane **heap;
    size_t heap_size, heap_capacity;
    uint64_t order;
};

/* Gives the timer its lane, after which nothing about it can fail. Returns 0 or -ENOMEM. */
int ls_lanes_join(struct ls_lanes *lanes, struct ls_timer *timer, uint64_t delay_ms);
void ls_lanes_leave(struct ls_lanes *lanes, struct ls_timer *timer);

/* Between those two, a timer can wait any number of times. */
void ls_lanes_add(struct ls_lanes *lanes, struct ls_timer *timer, uint64_t due_ns);
void ls_lanes_remove(struct ls_lanes *lanes, struct ls_timer *timer);

uint64_t ls_timer_delay_ms(const struct ls_timer *timer);

/* The next timer that is due, or NULL. With `by_lane`, all that are due in one lane come before the
 * next lane's, as in Node; otherwise the earliest comes first. */
struct ls_timer *ls_lanes_due(struct ls_lanes *lanes, uint64_t now_ns, bool by_lane);

/* No timer is due before this; UINT64_MAX if none waits. */
uint64_t ls_lanes_next_ns(const struct ls_lanes *lanes);

void ls_lanes_free(struct ls_lanes *lanes);

#endif
