/* Every change to the queue is made under one mutex, so hooks on libuv's calls to
 * pthread_mutex_unlock and pthread_cond_wait see them all, with the lock still held. The queue is
 * first in, first out, so comparing its two ends with what they were is enough to keep a list of
 * times beside it. */
#include "probe/uv/pool-queue.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "core/clock.h"
#include "probe/host/got.h"
#include "probe/host/peek.h"
#include "probe/uv/chain.h"
#include "probe/uv/pool-search.h"

/* Only as much is touched as the queue has been long. */
enum { MOST_QUEUED = 256 * 1024, COMPACT_FROM = 512 };

struct entry {
    uintptr_t link;
    const uv_loop_t *loop;
    uint64_t queued_ns;
};

static __typeof__(pthread_mutex_unlock) *next_unlock;
static __typeof__(pthread_cond_wait) *next_wait;
static ls_pool_listener *listener;
static struct entry *entries;

/* Guarded by the pool's own mutex. */
static struct {
    pthread_mutex_t *mutex; /* NULL until found. */
    bool claimed;           /* By the thread that found it. */
    const struct ls_link *queue;
    uintptr_t head, tail; /* As they were at the last unlock. */
    size_t front, back;   /* Of `entries`. */
    /* Both hold until the queue is next empty. */
    bool has_stale; /* A job in the middle may have been cancelled, and still have its entry. */
    bool is_full;   /* New jobs get no entry. */
    unsigned threads;

    /* For other threads. */
    uint64_t missed_jobs;
    bool has_overflowed;
    uint64_t oldest_ns;
    const uv_loop_t *oldest_loop;
    uintptr_t running[LS_POOL_WATCHED_THREADS + 1]; /* The last is shared, and never read. */
} pool;

static LS_THREAD_LOCAL struct {
    bool queues_jobs; /* So it is no pool thread, and what it takes out is cancelled. */
    uintptr_t *running;
    const pthread_mutex_t *done_mutex; /* Unlocked when this thread's job is finished. */
    uint64_t finished_ns;
} self;

/* DNS lookups wait in a queue of their own, and one static link stands for them in the main one. */
static bool is_placeholder(uintptr_t link) {
    return ls_pool_is_near((uintptr_t)pool.queue, link);
}

static uintptr_t work_of(uintptr_t link) {
    return link - offsetof(struct uv__work, wq);
}

static void on_leaving(const struct entry *entry, uint64_t now) {
    if (self.queues_jobs)
        return;
    uint64_t waited_ns = now - entry->queued_ns;
    listener(entry->loop, entry->queued_ns, waited_ns,
             ls_minus(self.finished_ns, entry->queued_ns) > waited_ns / 2);
    if (!self.running) {
        self.running = &pool.running[pool.threads];
        pool.threads += pool.threads < LS_POOL_WATCHED_THREADS;
    }
    LS_STORE(*self.running, is_placeholder(entry->link) ? LS_POOL_SLOW_JOB : work_of(entry->link));
    self.done_mutex = entry->loop ? &entry->loop->wq_mutex : NULL;
}

/* A job is queued by its loop's thread, so it need be read only if no loop is running yet. */
static const uv_loop_t *loop_of_new(uintptr_t link) {
    const struct ls_phases *phases = ls_outermost;
    if (phases)
        return phases->loop;
    if (is_placeholder(link))
        return pool.oldest_loop;
    return (const uv_loop_t *)ls_peek_word(work_of(link) + offsetof(struct uv__work, loop));
}

static void append(uintptr_t link, uint64_t now) {
    size_t count = pool.back - pool.front;
    if (pool.front >= LS_MAX(count, (size_t)COMPACT_FROM)) {
        memcpy(entries, entries + pool.front, count * sizeof(*entries));
        pool.front = 0;
        pool.back = count;
    }
    self.queues_jobs |= !is_placeholder(link);
    pool.is_full |= pool.back == MOST_QUEUED;
    if (pool.is_full)
        LS_STORE(pool.has_overflowed, true);
    else
        entries[pool.back++] = (struct entry){link, loop_of_new(link), now};
}

/* The tail moves when a job is added, but also when the last one is cancelled. */
static bool tail_is_new(uintptr_t tail) {
    if (pool.tail == (uintptr_t)pool.queue || pool.is_full)
        return true;
    if (pool.has_stale && !is_placeholder(tail))
        return ls_peek_word(tail + offsetof(struct ls_link, prev)) == pool.tail;
    return pool.back - pool.front < 2 || entries[pool.back - 2].link != tail;
}

static void follow_head(uintptr_t head, uint64_t now) {
    if (pool.front < pool.back && entries[pool.front].link == pool.head)
        on_leaving(&entries[pool.front++], now);
    while (pool.front < pool.back && entries[pool.front].link != head)
        pool.front++;
}

static void follow_tail(uintptr_t tail, uint64_t now) {
    if (tail_is_new(tail)) {
        append(tail, now);
        return;
    }
    if (pool.front < pool.back)
        on_leaving(&entries[--pool.back], now);
    while (pool.front < pool.back && entries[pool.back - 1].link != tail)
        pool.back--;
}

/* While DNS has all the threads that it may have, a thread moves the placeholder to the back and
 * takes the job behind it, so P A B becomes B P. Had it taken a lookup, that would be A B P. */
static void follow_rotation(uintptr_t head, uintptr_t tail) {
    const struct entry *first = &entries[pool.front];
    if (pool.back - pool.front < 2 || pool.back == MOST_QUEUED || pool.is_full ||
        first->link != tail || tail == pool.tail || first[1].link == head || !is_placeholder(tail))
        return;
    entries[pool.back++] = *first;
    pool.head = entries[++pool.front].link;
    pool.tail = tail;
}

static __attribute__((noinline)) void on_pool_unlock(void) {
    uintptr_t head = (uintptr_t)pool.queue->next, tail = (uintptr_t)pool.queue->prev;
    bool empty = head == (uintptr_t)pool.queue;
    if (head == pool.head && tail == pool.tail) {
        pool.has_stale = !empty;
        return;
    }
    int saved_errno = errno;
    uint64_t now = ls_monotonic_ns();
    follow_rotation(head, tail);
    if (head != pool.head)
        follow_head(head, now);
    if (empty)
        pool.front = pool.back = pool.has_stale = pool.is_full = 0;
    else if (tail != pool.tail)
        follow_tail(tail, now);
    pool.head = head;
    pool.tail = tail;

    bool known = pool.front < pool.back;
    if (known)
        LS_STORE(pool.oldest_loop, entries[pool.front].loop);
    LS_STORE(pool.oldest_ns, known ? entries[pool.front].queued_ns : 0);
    if (known)
        ls_alarm_ring_if_parked();
    errno = saved_errno;
}

static bool make_entries(void) {
    void *memory = mmap(NULL, MOST_QUEUED * sizeof(*entries), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    entries = memory == MAP_FAILED ? NULL : memory;
    return entries;
}

static void search_near(pthread_mutex_t *mutex) {
    int saved_errno = errno;
    struct ls_pool_sighting found = ls_pool_search(&ls_libuv.object, mutex);
    if (found.queue && !__atomic_exchange_n(&pool.claimed, true, __ATOMIC_RELAXED) &&
        (entries || make_entries())) {
        pool.queue = found.queue;
        pool.head = pool.tail = (uintptr_t)found.queue;
        LS_STORE(pool.oldest_loop, found.loop);
        on_pool_unlock();
        /* Pairs with the hook's first load. */
        LS_RELEASE(pool.mutex, mutex);
    }
    errno = saved_errno;
}

static int hook_unlock(pthread_mutex_t *mutex) {
    const pthread_mutex_t *pool_mutex = LS_ACQUIRE(pool.mutex);
    if (LS_UNLIKELY(mutex == pool_mutex)) {
        on_pool_unlock();
    } else if (LS_UNLIKELY(mutex == self.done_mutex)) {
        self.finished_ns = ls_monotonic_ns();
        LS_STORE(*self.running, 0);
    } else if (!pool_mutex) {
        const struct ls_phases *phases = ls_outermost;
        if (ls_object_holds(&ls_libuv.object, (uintptr_t)mutex))
            search_near(mutex);
        /* A running loop takes this lock only to collect its finished jobs. */
        if (phases && mutex == &phases->loop->wq_mutex &&
            phases->timeline.loop_phase == LS_PHASE_POLL)
            LS_ADD(pool.missed_jobs, 1);
    }
    return next_unlock(mutex);
}

/* A thread that finds the placeholder's lookups all cancelled drops it, and waits for more. */
static int hook_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    if (mutex == LS_ACQUIRE(pool.mutex)) {
        on_pool_unlock();
        if (self.running)
            LS_STORE(*self.running, 0);
    }
    return next_wait(condition, mutex);
}

bool ls_pool_queue_hook(ls_pool_listener *on_wait) {
    listener = on_wait;
    ls_pool_queue_forget();
    LS_GOT_PATCH(&ls_libuv.object, pthread_cond_wait, hook_wait, next_wait);
    return LS_GOT_PATCH(&ls_libuv.object, pthread_mutex_unlock, hook_unlock, next_unlock);
}

void ls_pool_queue_forget(void) {
    memset(&pool, 0, sizeof(pool));
    memset(&self, 0, sizeof(self));
}

uint64_t ls_pool_queue_oldest_ns(const uv_loop_t *loop) {
    return LS_LOAD(pool.oldest_loop) == loop ? LS_LOAD(pool.oldest_ns) : 0;
}

uint64_t ls_pool_queue_missed_jobs(void) {
    return LS_LOAD(pool.mutex) ? 0 : LS_LOAD(pool.missed_jobs);
}

bool ls_pool_queue_has_overflowed(void) {
    return LS_LOAD(pool.has_overflowed);
}

uintptr_t ls_pool_queue_running(unsigned thread) {
    return LS_LOAD(pool.running[thread]);
}
