#include "probe/uv/pool-search.h"

#include "probe/host/peek.h"

/* The search reads other variables than the pool's, and the gaps that a sanitizer puts between. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

static const uv_loop_t *loop_of_only_job(const struct ls_object *libuv, const struct ls_link *list,
                                         uintptr_t link) {
    struct uv__work work;
    if (ls_peek(link - offsetof(struct uv__work, wq), &work, sizeof(work)) != sizeof(work))
        return NULL;
    const struct ls_link *own = LS_LINK(work.wq);
    bool is_job = own->next == list && own->prev == list &&
                  ls_object_holds(libuv, (uintptr_t)work.work) &&
                  ls_object_holds(libuv, (uintptr_t)work.done);
    return is_job ? work.loop : NULL;
}

/* Where a list with one member points; 0 for anything else. */
UNCHECKED static uintptr_t only_member(uintptr_t list) {
    const volatile uintptr_t *words = (const uintptr_t *)list;
    uintptr_t next = words ? words[0] : 0;
    return next && next == words[1] && next % sizeof(void *) == 0 ? next : 0;
}

static uintptr_t distance(uintptr_t a, uintptr_t b) {
    return LS_MAX(a, b) - LS_MIN(a, b);
}

/* With one ordinary job queued, the pool has a list that holds it and two that are empty.
 *
 * A DNS lookup goes to one of those two, and the other is linked into the queue in its place. That
 * link and the queue then look alike, but the link is declared between the two lists. */
struct ls_pool_sighting ls_pool_search(const struct ls_object *libuv, const void *mutex) {
    uintptr_t from = LS_MAX((uintptr_t)mutex - LS_POOL_REACH, libuv->data_start);
    uintptr_t to = LS_MIN((uintptr_t)mutex + LS_POOL_REACH, libuv->end - sizeof(struct ls_link));
    uintptr_t pair = 0;
    unsigned empty = 0;
    for (uintptr_t at = from; at <= to; at += sizeof(void *)) {
        uintptr_t member = only_member(at);
        empty += member == at;
        if (member > at && member <= to && only_member(member) == at)
            pair = at;
    }

    for (uintptr_t at = from; (empty >= 2 || pair) && at <= to; at += sizeof(void *)) {
        uintptr_t member = only_member(at);
        const uv_loop_t *loop = member && !ls_pool_is_near(at, member)
                                    ? loop_of_only_job(libuv, (const struct ls_link *)at, member)
                                    : NULL;
        if (!loop)
            continue;
        uintptr_t queue = at;
        if (pair)
            queue = distance(pair, at) > distance(only_member(pair), at) ? pair : only_member(pair);
        if (queue >= from && queue <= to)
            return (struct ls_pool_sighting){(const struct ls_link *)queue, loop};
    }
    return (struct ls_pool_sighting){0};
}
