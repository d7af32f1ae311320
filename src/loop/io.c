/* The poll phase: watches on descriptors, and the ends of thread-pool work. */
#include "core/work-label.h"
#include "loop/loop.h"

struct work {
    struct ls_slot slot;
    loopscope_loop *loop;
    void (*run)(void *data);
    bool in_pool;
    uv_work_t request;
};

struct watch {
    struct ls_slot slot; /* Its function is a loopscope_io_fn. */
    loopscope_loop *loop;
    int wanted, ready;
    loopscope_id deferred; /* The pending task that will call it, or 0. */
    uv_poll_t handle;
};

_Static_assert((int)LOOPSCOPE_READABLE == UV_READABLE && (int)LOOPSCOPE_WRITABLE == UV_WRITABLE,
               "events are passed on as they are");

/* Calls `deliver` now or, once the phase has reached its cap, from the pending queue, where it
 * keeps its turn. Returns that task's id, or 0. */
static loopscope_id deliver_or_defer(loopscope_loop *loop, loopscope_fn deliver, void *data) {
    ls_loop_catch_up(loop);
    if (loop->phases.polled++ >= ls_loop_cap(loop)) {
        loopscope_id id = ls_loop_enqueue(loop, LOOPSCOPE_PENDING, deliver, data);
        if (id > 0)
            return id;
    }
    deliver(loop, data);
    ls_loop_end(loop);
    ls_loop_sync(loop);
    return 0;
}

static void run_work(uv_work_t *request) {
    struct work *work = LS_CONTAINER_OF(request, struct work, request);
    work->run(work->slot.task.data);
}

static void deliver_work(loopscope_loop *loop, void *data) {
    struct work *work = data;
    struct ls_task task = work->slot.task;
    ls_slab_give(&loop->works, &work->slot);
    ls_loop_become(loop, &task);
    task.fn(loop, task.data);
}

static void on_work_done(uv_work_t *request, int status) {
    struct work *work = LS_CONTAINER_OF(request, struct work, request);
    loopscope_loop *loop = work->loop;
    work->in_pool = false;
    if (status == UV_ECANCELED || loop->closing) {
        if (work->slot.task.fn)
            ls_loop_discard(loop, work->slot.task.fn, work->slot.task.data);
        ls_slab_give(&loop->works, &work->slot);
    } else {
        deliver_or_defer(loop, deliver_work, work);
    }
    ls_loop_finished(loop);
}

loopscope_id loopscope_queue_work(loopscope_loop *loop, void (*run)(void *data), loopscope_fn done,
                                  void *data) {
    int rc = ls_loop_refusal(loop, run && done);
    if (rc < 0)
        return rc;
    struct work *work = (struct work *)ls_slab_take(&loop->works);
    if (!work)
        return -ENOMEM;
    ls_loop_fill(loop, &work->slot.task, done, data);
    work->loop = loop;
    work->run = run;
    work->in_pool = true;
    loop->unfinished++;
    ls_work_label_set(work->request.reserved, (uintptr_t)run_work, (uintptr_t)run);
    uv_queue_work(loop->uv, &work->request, run_work, on_work_done);
    return ls_task_id(LS_TASK_WORK, ls_slot_serial(&work->slot));
}

int ls_loop_work_cancel(loopscope_loop *loop LS_UNUSED, struct ls_slot *slot) {
    struct work *work = (struct work *)slot;
    if (!work->in_pool || uv_cancel((uv_req_t *)&work->request) < 0)
        return -EBUSY;
    slot->task.fn = NULL;
    return 0;
}

static void deliver_events(loopscope_loop *loop, void *data) {
    struct watch *watch = data;
    struct ls_task task = watch->slot.task;
    int events = watch->ready < 0 ? watch->ready : watch->ready & watch->wanted;
    watch->deferred = 0;
    if (!task.fn || !events)
        return; /* Cancelled or changed since poll saw it. */
    ls_loop_become(loop, &task);
    loop->current = ls_task_id(LS_TASK_WATCH, ls_slot_serial(&watch->slot));
    ((loopscope_io_fn)(void (*)(void))task.fn)(loop, events, task.data);
    loop->current = 0;
}

bool ls_loop_is_delivery(loopscope_fn fn) {
    return fn == deliver_work || fn == deliver_events;
}

static void on_ready(uv_poll_t *handle, int status, int events) {
    struct watch *watch = LS_CONTAINER_OF(handle, struct watch, handle);
    watch->ready = status < 0 ? status : events;
    if (!watch->deferred)
        watch->deferred = deliver_or_defer(watch->loop, deliver_events, watch);
}

static bool are_events(int events) {
    return (events & ~(LOOPSCOPE_READABLE | LOOPSCOPE_WRITABLE)) == 0;
}

static int want(struct watch *watch, int events) {
    int rc = uv_poll_start(&watch->handle, events, on_ready);
    if (rc == 0)
        watch->wanted = events;
    return rc;
}

loopscope_id loopscope_watch(loopscope_loop *loop, int fd, int events, loopscope_io_fn fn,
                             void *data) {
    int rc = fd < 0 ? -EBADF : ls_loop_refusal(loop, fn && are_events(events));
    if (rc < 0)
        return rc;
    struct watch *watch = (struct watch *)ls_slab_take(&loop->watches);
    if (!watch)
        return -ENOMEM;
    if ((rc = uv_poll_init(loop->uv, &watch->handle, fd)) < 0) {
        ls_slab_give(&loop->watches, &watch->slot);
        return rc;
    }
    ls_loop_own(loop, &watch->handle);
    ls_loop_fill(loop, &watch->slot.task, (loopscope_fn)(void (*)(void))fn, data);
    watch->loop = loop;
    watch->deferred = 0;
    want(watch, events); /* Could only fail for a descriptor in use, which uv_poll_init refuses. */
    return ls_task_id(LS_TASK_WATCH, ls_slot_serial(&watch->slot));
}

int loopscope_rewatch(loopscope_loop *loop, loopscope_id id, int events) {
    if (id < 0)
        return (int)id;
    id = ls_loop_resolve(loop, id);
    if (ls_task_kind(id) != LS_TASK_WATCH || !are_events(events))
        return -EINVAL;
    struct watch *watch = (struct watch *)ls_slab_find(&loop->watches, ls_task_serial(id));
    return watch ? want(watch, events) : -ENOENT;
}

static void on_watch_closed(uv_handle_t *handle) {
    struct watch *watch = LS_CONTAINER_OF(handle, struct watch, handle);
    if (watch->deferred)
        loopscope_cancel(watch->loop, watch->deferred, NULL);
    ls_slab_give(&watch->loop->watches, &watch->slot);
    ls_loop_finished(watch->loop);
}

int ls_loop_watch_cancel(loopscope_loop *loop LS_UNUSED, struct ls_slot *slot) {
    slot->task.fn = NULL;
    uv_close((uv_handle_t *)&((struct watch *)slot)->handle, on_watch_closed);
    return 0;
}

void ls_loop_watch_keep_alive(loopscope_loop *loop LS_UNUSED, struct ls_slot *slot, bool keep) {
    uv_handle_t *handle = (uv_handle_t *)&((struct watch *)slot)->handle;
    if (keep)
        uv_ref(handle);
    else
        uv_unref(handle);
}

void ls_loop_io_open(loopscope_loop *loop) {
    loop->works.slot_size = sizeof(struct work);
    loop->watches.slot_size = sizeof(struct watch);
}

void ls_loop_io_close(loopscope_loop *loop) {
    for (uint32_t i = 0; i < loop->watches.count; i++) {
        struct watch *watch = (struct watch *)ls_slab_at(&loop->watches, i);
        if (!watch)
            continue;
        ls_loop_watch_cancel(loop, &watch->slot);
        ls_loop_discard(loop, NULL, watch->slot.task.data);
    }
    /* Work in the pool is discarded when it comes back, since a thread may be using its data. */
    for (uint32_t i = 0; i < loop->works.count; i++) {
        struct work *work = (struct work *)ls_slab_at(&loop->works, i);
        if (work && work->in_pool)
            uv_cancel((uv_req_t *)&work->request);
        else if (work)
            ls_loop_discard(loop, work->slot.task.fn, work->slot.task.data);
    }
}
