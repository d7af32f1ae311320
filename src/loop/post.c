/* Tasks from other threads. */
#include "loop/loop.h"

loopscope_id loopscope_post(loopscope_loop *loop, loopscope_fn fn, void *data) {
    struct ls_fifo *fifo = &loop->queues[LS_TASK_POST];
    uv_mutex_lock(&loop->posts.lock);
    loopscope_id id = ls_loop_refusal(loop, fn);
    if (id == 0 && (id = ls_fifo_reserve(fifo)) == 0) {
        id = ls_task_id(LS_TASK_POST, fifo->tail);
        *ls_fifo_at(fifo, fifo->tail++) =
            (struct ls_task){.fn = fn, .data = data, .queued_by.name = "loopscope_post"};
        /* Under the lock: once the task can run, it may lead to the loop's destruction. */
        uv_async_send(&loop->posts.handle);
    }
    uv_mutex_unlock(&loop->posts.lock);
    return id;
}

/* Takes the oldest task posted before serial `*end`, which the first call sets. */
static bool take(loopscope_loop *loop, uint64_t *end, struct ls_task *task) {
    struct ls_fifo *fifo = &loop->queues[LS_TASK_POST];
    uv_mutex_lock(&loop->posts.lock);
    *end = LS_MIN(*end, fifo->tail);
    const struct ls_task *oldest = ls_fifo_peek(fifo, *end);
    if (oldest) {
        *task = *oldest;
        fifo->head++;
    }
    uv_mutex_unlock(&loop->posts.lock);
    return oldest;
}

bool ls_loop_posts_waiting(loopscope_loop *loop) {
    uv_mutex_lock(&loop->posts.lock);
    bool waiting = !ls_fifo_empty(&loop->queues[LS_TASK_POST]);
    uv_mutex_unlock(&loop->posts.lock);

    uv_handle_t *handle = (uv_handle_t *)&loop->posts.handle;
    if (waiting || loop->posts.holds)
        uv_ref(handle);
    else
        uv_unref(handle);
    return waiting;
}

static void on_posted(uv_async_t *handle) {
    loopscope_loop *loop = LS_CONTAINER_OF(handle, loopscope_loop, posts.handle);
    ls_loop_catch_up(loop);
    /* These have a cap of their own, so that busy descriptors cannot keep them out. */
    uint64_t end = UINT64_MAX, left = ls_loop_cap(loop);
    for (struct ls_task task; left > 0 && take(loop, &end, &task); left--)
        ls_loop_call(loop, &task);
    if (ls_loop_posts_waiting(loop))
        uv_async_send(handle);
    ls_loop_sync(loop);
}

void loopscope_hold(loopscope_loop *loop) {
    loop->posts.holds++;
    ls_loop_posts_waiting(loop);
}

void loopscope_release(loopscope_loop *loop) {
    loop->posts.holds -= loop->posts.holds > 0;
    ls_loop_posts_waiting(loop);
}

int ls_loop_posts_open(loopscope_loop *loop) {
    int rc = uv_async_init(loop->uv, &loop->posts.handle, on_posted);
    if (rc == 0)
        uv_unref((uv_handle_t *)&loop->posts.handle);
    return rc;
}
