/* Every change to the queue is made under one mutex, so a hook on libuv's calls to
 * pthread_mutex_unlock sees them all, with the lock still held. The time a job was queued is kept
 * in its request's reserved fields.
 *
 * The mutex and the queue are static. They are found by queueing one empty job, but only after the
 * program has started the pool itself, since UV_THREADPOOL_SIZE may be set until then. */
#include "recorder/pool-queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/work-label.h"
#include "recorder/recorder.h"

/* libuv's own placeholder for slow jobs lies this close to the queue. */
#define PLACEHOLDER_REACH 128

static __typeof__(pthread_mutex_unlock) *next_unlock;
static __typeof__(getenv) *next_getenv;
static ls_pool_listener *listener;

static struct {
    pthread_mutex_t *mutex; /* NULL until found. */
    int searching;          /* A thread has set out to find it. */
    struct ls_link *queue;
    struct ls_link *head, *tail; /* As they were at the last unlock. */
    /* DNS lookups wait in a queue of their own, and this stands for them in the main one. */
    uint64_t placeholder_queued_ns;
    const uv_loop_t *placeholder_loop;
    uint64_t oldest_ns;
    const uv_loop_t *oldest_loop;
    struct ls_pool_job latest;
    /* That of the loop whose job started the pool, until one of its jobs has finished. */
    pthread_mutex_t *first_done_mutex;
} pool;

static LS_THREAD_LOCAL struct {
    enum { SEARCH_NO, SEARCH_NEXT, SEARCH_NOW } search;
    const pthread_mutex_t *done_mutex; /* Unlocked when this thread's job is finished. */
    struct ls_pool_job job;
    uint64_t started_ns, finished_ns;
} self;

static uv_work_t canary;

struct ls_object ls_pool_queue_wrapper;

struct request {
    uv_req_t *req; /* NULL if its type is unknown. */
    const char *name;
};

/* In order of offset, so that no read falls before the start of the real request. */
static struct request request_of(struct ls_link *link) {
#define ROW(type, tag, name)                                                                       \
    { offsetof(type, work_req), offsetof(type, loop), tag, name }
    static const struct {
        size_t work, loop;
        uv_req_type type;
        const char *name;
    } types[] = {
        ROW(uv_getaddrinfo_t, UV_GETADDRINFO, "DNS lookup"),
        ROW(uv_getnameinfo_t, UV_GETNAMEINFO, "DNS lookup"),
        ROW(uv_work_t, UV_WORK, NULL),
        ROW(uv_random_t, UV_RANDOM, "random bytes"),
        ROW(uv_fs_t, UV_FS, "file system"),
    };
#undef ROW
    struct uv__work *work = LS_CONTAINER_OF(link, struct uv__work, wq);
    for (size_t i = 0; i < LS_COUNTOF(types); i++) {
        char *start = (char *)work - types[i].work;
        if (((uv_req_t *)start)->type == types[i].type &&
            *(uv_loop_t **)(start + types[i].loop) == work->loop)
            return (struct request){(uv_req_t *)start, types[i].name};
    }
    return (struct request){0};
}

static bool is_placeholder(const struct ls_link *link) {
    return labs((const char *)link - (const char *)pool.queue) < PLACEHOLDER_REACH;
}

static const uv_loop_t *loop_of(struct ls_link *link) {
    return is_placeholder(link) ? pool.placeholder_loop
                                : LS_CONTAINER_OF(link, struct uv__work, wq)->loop;
}

/* The second word tells a stamp from whatever an older request's memory holds. */
static void stamp(struct ls_link *link, uint64_t ns) {
    if (is_placeholder(link)) {
        struct ls_recorder *recorder = ls_phases_current();
        pool.placeholder_queued_ns = ns;
        pool.placeholder_loop = recorder ? recorder->phases.loop : pool.placeholder_loop;
        return;
    }
    uv_req_t *req = request_of(link).req;
    if (req) {
        req->reserved[4] = (void *)ns;
        req->reserved[5] = (void *)(~ns ^ (uintptr_t)req);
    }
}

static uint64_t stamp_of(struct ls_link *link) {
    if (is_placeholder(link))
        return pool.placeholder_queued_ns;
    const uv_req_t *req = request_of(link).req;
    uint64_t ns = req ? (uintptr_t)req->reserved[4] : 0;
    return req && req->reserved[5] == (void *)(~ns ^ (uintptr_t)req) ? ns : 0;
}

static struct ls_pool_job job_of(struct ls_link *link) {
    if (is_placeholder(link))
        return (struct ls_pool_job){.name = "DNS lookup"};
    struct request request = request_of(link);
    if (!request.req || request.name)
        return (struct ls_pool_job){.name = request.name};
    /* Node runs all its jobs through one function, from a request inside an object whose vtable,
     * two words earlier, tells their kind. */
    uintptr_t callback = (uintptr_t)((uv_work_t *)request.req)->work_cb;
    struct ls_pool_job job = {.function = ls_work_label_get(request.req->reserved, callback)};
    uintptr_t object = (uintptr_t)request.req - 2 * sizeof(void *);
    if (ls_object_holds(&ls_pool_queue_wrapper, job.function))
        job.vtable = *(const uintptr_t *)object;
    return job;
}

static void on_taken(struct ls_link *link, uint64_t now) {
    uint64_t queued_ns = stamp_of(link);
    bool had_to_wait = ls_minus(self.finished_ns, queued_ns) > (now - queued_ns) / 2;
    if (queued_ns)
        listener(loop_of(link), queued_ns, now - queued_ns, had_to_wait ? &self.job : NULL,
                 self.finished_ns - LS_MAX(self.started_ns, queued_ns));

    self.job = job_of(link);
    self.started_ns = now;
    self.done_mutex = loop_of(link) ? &loop_of(link)->wq_mutex : NULL;
    LS_STORE(pool.latest.name, self.job.name);
    LS_STORE(pool.latest.function, self.job.function);
    LS_STORE(pool.latest.vtable, self.job.vtable);
}

static void on_pool_unlock(void) {
    struct ls_link *queue = pool.queue, *head = queue->next, *tail = queue->prev;
    if (head == pool.head && tail == pool.tail)
        return;
    uint64_t now = ls_monotonic_ns();
    /* A thread that takes a job links it to itself; uv_cancel does not. */
    if (pool.head != queue && pool.head != head && pool.head != LS_LINK(canary.work_req.wq) &&
        ls_link_is_alone(pool.head))
        on_taken(pool.head, now);
    if (tail != queue && tail->prev == pool.tail)
        stamp(tail, now);
    pool.head = head;
    pool.tail = tail;

    LS_STORE(pool.oldest_loop, head == queue ? NULL : loop_of(head));
    LS_STORE(pool.oldest_ns, head == queue ? 0 : stamp_of(head));
    if (head != queue)
        ls_watchdog_rouse();
}

static void do_nothing(uv_work_t *work LS_UNUSED) {}

/* The job's loop is only a struct. With a wake-up already pending, libuv sends it none. */
static void search(void) {
    static uv_loop_t loop;
    ls_link_init(LS_LINK(loop.wq));
    loop.wq_async.pending = 1;
    memset(&canary, 0, sizeof(canary));
    self.search = SEARCH_NOW;
    ls_libuv.queue_work(&loop, &canary, do_nothing, NULL);
    self.search = SEARCH_NO;
}

static __attribute__((noinline)) int unlock_while_searching(pthread_mutex_t *mutex) {
    struct ls_link *link = LS_LINK(canary.work_req.wq);
    if (self.search == SEARCH_NOW && link->next) {
        pool.queue = link->next;
        pool.head = pool.queue->next;
        pool.tail = link;
        for (struct ls_link *job = pool.head; job != link; job = job->next)
            stamp(job, ls_monotonic_ns());
        /* Pairs with the hook's first load. */
        LS_RELEASE(pool.mutex, mutex);
        return next_unlock(mutex);
    }

    /* A loop that collects finished jobs also proves that the pool has started. */
    struct ls_recorder *recorder = ls_phases_current();
    bool started =
        self.search == SEARCH_NEXT ||
        (recorder && mutex == &recorder->phases.loop->wq_mutex &&
         recorder->loop_phase == LS_PHASE_POLL && recorder->phases.loop->active_reqs.count);
    if (self.search == SEARCH_NEXT && recorder && recorder->phases.loop->active_reqs.count)
        LS_STORE(pool.first_done_mutex, &recorder->phases.loop->wq_mutex);
    int rc = next_unlock(mutex);
    if (started && !__atomic_exchange_n(&pool.searching, 1, __ATOMIC_RELAXED))
        search();
    return rc;
}

/* The first job can be taken before the queue is found, and is then met only as it finishes. */
static __attribute__((noinline)) void on_first_done(pthread_mutex_t *mutex) {
    struct ls_link *done = LS_LINK(LS_CONTAINER_OF(mutex, uv_loop_t, wq_mutex)->wq);
    LS_STORE(pool.first_done_mutex, NULL);
    if (self.started_ns || ls_link_is_alone(done))
        return;
    self.job = job_of(done->prev);
    self.finished_ns = ls_monotonic_ns();
}

static int hook_unlock(pthread_mutex_t *mutex) {
    const pthread_mutex_t *pool_mutex = LS_ACQUIRE(pool.mutex);
    if (LS_UNLIKELY(!pool_mutex))
        return unlock_while_searching(mutex);
    if (LS_UNLIKELY(mutex == LS_LOAD(pool.first_done_mutex)))
        on_first_done(mutex);
    if (LS_UNLIKELY(mutex == pool_mutex))
        on_pool_unlock();
    else if (LS_UNLIKELY(mutex == self.done_mutex))
        self.finished_ns = ls_monotonic_ns();
    return next_unlock(mutex);
}

/* libuv reads this variable as it starts the pool, and its next unlock is that of the first job. */
static char *hook_getenv(const char *name) {
    if (!LS_LOAD(pool.mutex) && strcmp(name, "UV_THREADPOOL_SIZE") == 0)
        self.search = SEARCH_NEXT;
    return next_getenv(name);
}

bool ls_pool_queue_hook(ls_pool_listener *on_wait) {
    listener = on_wait;
    return ls_got_patch(&ls_libuv.object, "pthread_mutex_unlock", hook_unlock, &next_unlock) &&
           ls_got_patch(&ls_libuv.object, "getenv", hook_getenv, &next_getenv);
}

uint64_t ls_pool_queue_oldest_ns(const uv_loop_t *loop) {
    return LS_LOAD(pool.oldest_loop) == loop ? LS_LOAD(pool.oldest_ns) : 0;
}

struct ls_pool_job ls_pool_queue_latest_job(void) {
    return (struct ls_pool_job){LS_LOAD(pool.latest.name), LS_LOAD(pool.latest.function),
                                LS_LOAD(pool.latest.vtable)};
}

void ls_pool_queue_forget(void) {
    memset(&pool, 0, sizeof(pool));
    memset(&self, 0, sizeof(self));
}
