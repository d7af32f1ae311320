/* The process's own libuv, found at run time, and what the recorder knows of its private parts.
 *
 * libuv keeps the layout of its structs for all of 1.x, so one build serves every version. How it
 * uses them changes, which is why the private parts are touched only in versions that the
 * differential fuzzer in tests/ has passed. */
#ifndef LS_LIBUV_H
#define LS_LIBUV_H

#include <uv.h>

#include "probe/host/object.h"

struct ls_libuv {
    unsigned generation; /* Rises each time that a copy of libuv is bound. */
    __typeof__(uv_timer_start) *timer_start;
    __typeof__(uv_timer_stop) *timer_stop;
    struct ls_object object;
    unsigned version;
    bool timers_after_poll; /* From 1.45; before, they open each iteration. */
    bool timers_batched;    /* From 1.48, all due timers leave the heap before the first runs. */
    clockid_t loop_clock;   /* What uv_update_time reads. */
    /* Initialised by libuv itself, since how a watcher names its callback changed in 1.52. */
    uv_poll_t poll_template;
    bool has_phases; /* Ghosts may be used. */
    /* Why its private parts are left alone, or NULL. */
    const char *limitation;
};

/* Constant for as long as the bound copy stays loaded. */
extern struct ls_libuv ls_libuv;

/* Finds the copy of libuv that initialised `loop`. */
static inline bool ls_libuv_of(const uv_loop_t *loop, struct ls_object *libuv) {
    return ls_object_find(loop->wq_async.async_cb, libuv);
}

/* Whether that is the bound copy. */
static inline bool ls_libuv_made(const uv_loop_t *loop) {
    return ls_object_holds(&ls_libuv.object, (uintptr_t)loop->wq_async.async_cb);
}

/* libuv's circular list. Its headers spell the type differently from version to version. */
struct __attribute__((may_alias)) ls_link {
    struct ls_link *next, *prev;
};

#define LS_LINK(field) ((struct ls_link *)&(field))

static inline bool ls_link_is_alone(const struct ls_link *link) {
    return link->next == link;
}

static inline void ls_link_init(struct ls_link *link) {
    link->next = link->prev = link;
}

/* Harmless if the link is in no list. */
static inline void ls_link_remove(struct ls_link *link) {
    link->prev->next = link->next;
    link->next->prev = link->prev;
    ls_link_init(link);
}

/* With a list's head as `before`, appends. */
static inline void ls_link_insert(struct ls_link *link, struct ls_link *before) {
    link->next = before;
    link->prev = before->prev;
    before->prev->next = link;
    before->prev = link;
}

/* A timer's node in the heap, or from 1.48 in the list of those about to run. */
#define LS_TIMER_NODE_OFFSET (offsetof(uv_timer_t, timer_cb) + sizeof(uv_timer_cb))

static inline struct ls_link *ls_timer_node(uv_timer_t *timer) {
    return (struct ls_link *)((char *)timer + LS_TIMER_NODE_OFFSET);
}

/* NULL for NULL. */
static inline uv_timer_t *ls_node_timer(void *node) {
    return node ? (uv_timer_t *)((char *)node - LS_TIMER_NODE_OFFSET) : NULL;
}

/* Private bits of a handle's flags. */
enum { LS_HANDLE_CLOSING = 1, LS_HANDLE_ACTIVE = 4 };

static inline bool ls_timer_is_in_heap(const uv_timer_t *timer) {
    return timer->flags & LS_HANDLE_ACTIVE;
}

#endif
