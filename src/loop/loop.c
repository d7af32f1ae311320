/* Creating, running and destroying a loop. */
#include "loop/loop.h"

#include <stdlib.h>
#include <string.h>

/* From this version on, an iteration ends with its timers phase, where it used to begin with it. */
enum { UV_TIMERS_AFTER_POLL = 0x012d00 };

/* The `data` of the library's handles is this byte's address. */
static char own_mark;

/* The handles that last as long as the loop. */
static const size_t fixed_handles[] = {
    offsetof(loopscope_loop, phases.idle),   offsetof(loopscope_loop, phases.prepare),
    offsetof(loopscope_loop, phases.check),  offsetof(loopscope_loop, phases.sink),
    offsetof(loopscope_loop, timers.handle), offsetof(loopscope_loop, posts.handle),
};

static uv_handle_t *fixed_handle(loopscope_loop *loop, size_t index) {
    return (uv_handle_t *)((char *)loop + fixed_handles[index]);
}

void ls_loop_own(loopscope_loop *loop, void *handle) {
    ((uv_handle_t *)handle)->data = &own_mark;
    loop->unfinished++;
}

bool loopscope_owns_handle(const uv_handle_t *handle) {
    return handle->data == &own_mark;
}

static void free_loop(loopscope_loop *loop) {
    for (size_t kind = 0; kind < LS_TASK_QUEUES; kind++)
        ls_fifo_free(&loop->queues[kind]);
    ls_lanes_free(&loop->timers.lanes);
    ls_slab_free(&loop->timers.slab);
    ls_slab_free(&loop->works);
    ls_slab_free(&loop->watches);
    uv_mutex_destroy(&loop->posts.lock);
    free(loop);
}

void ls_loop_finished(loopscope_loop *loop) {
    if (--loop->unfinished == 0)
        free_loop(loop);
}

/* A program built with an older header passes fewer fields, and one with a newer header more. */
static int read_options(const struct loopscope_options *given, struct loopscope_options *options) {
    *options = (struct loopscope_options){0};
    if (!given)
        return 0;
    if (given->size < sizeof(given->size))
        return -EINVAL;
    for (size_t i = sizeof(*options); i < given->size; i++) {
        if (((const char *)given)[i])
            return -E2BIG;
    }
    memcpy(options, given, LS_MIN(given->size, sizeof(*options)));
    return (unsigned)options->policy <= LOOPSCOPE_BROWSER ? 0 : -EINVAL;
}

static int open_uv(loopscope_loop *loop) {
    loop->uv = loop->options.uv;
    if (loop->uv)
        return 0;
    loop->uv = calloc(1, sizeof(*loop->uv));
    int rc = loop->uv ? uv_loop_init(loop->uv) : -ENOMEM;
    if (rc < 0)
        free(loop->uv);
    return rc;
}

static void close_uv(loopscope_loop *loop) {
    if (loop->options.uv)
        return;
    while (ls_hosted_run(NULL, loop->uv, UV_RUN_DEFAULT) != 0)
        continue; /* A callback called uv_stop. */
    /* If a last callback opened a handle, that handle still points here. */
    if (uv_loop_close(loop->uv) == 0)
        free(loop->uv);
}

int loopscope_create(const struct loopscope_options *given, loopscope_loop **out) {
    struct loopscope_options options;
    int rc = read_options(given, &options);
    if (rc < 0)
        return rc;
    loopscope_loop *loop = calloc(1, sizeof(*loop));
    if (!loop)
        return -ENOMEM;
    if ((rc = uv_mutex_init(&loop->posts.lock)) < 0) {
        free(loop);
        return rc;
    }
    loop->options = options;
    loop->unfinished = 1;

    for (size_t kind = 0; kind < LS_TASK_QUEUES && rc == 0; kind++)
        rc = ls_fifo_init(&loop->queues[kind]);
    if (rc < 0 || (rc = open_uv(loop)) < 0)
        goto fail;
    if ((rc = ls_loop_posts_open(loop)) < 0) {
        close_uv(loop);
        goto fail;
    }
    ls_loop_phases_open(loop);
    ls_loop_timers_open(loop);
    ls_loop_io_open(loop);
    for (size_t i = 0; i < LS_COUNTOF(fixed_handles); i++)
        ls_loop_own(loop, fixed_handle(loop, i));
    ls_loop_sync(loop);

    loop->recorder = ls_hosted_open(loop->uv, &loop->jobs, options.service);
    *out = loop;
    return 0;

fail:
    free_loop(loop);
    return rc;
}

void ls_loop_discard(const loopscope_loop *loop, loopscope_fn fn, void *data) {
    if (loop->options.discard)
        loop->options.discard(fn, data);
}

static void discard_waiting(loopscope_loop *loop) {
    for (size_t kind = 0; kind < LS_TASK_QUEUES; kind++) {
        struct ls_fifo *fifo = &loop->queues[kind];
        for (const struct ls_task *task; (task = ls_fifo_peek(fifo, fifo->tail)); fifo->head++) {
            if (task->fn != ls_loop_timer_ticket && !ls_loop_is_delivery(task->fn))
                ls_loop_discard(loop, task->fn, task->data);
        }
    }
    for (uint32_t i = 0; i < loop->timers.slab.count; i++) {
        const struct ls_slot *slot = ls_slab_at(&loop->timers.slab, i);
        if (slot)
            ls_loop_discard(loop, slot->task.fn, slot->task.data);
    }
}

static void find_open_handle(uv_handle_t *handle, void *found) {
    *(bool *)found |= !loopscope_owns_handle(handle) && !uv_is_closing(handle);
}

static void on_fixed_closed(uv_handle_t *handle) {
    ls_loop_finished(handle->data);
}

int loopscope_destroy(loopscope_loop *loop) {
    if (!loop)
        return 0;
    bool busy = loop->running || loop->in_task || loop->closing;
    if (!busy && !loop->options.uv)
        uv_walk(loop->uv, find_open_handle, &busy);
    if (busy)
        return -EBUSY;

    ls_hosted_close(loop->recorder);
    loop->recorder = NULL;
    uv_mutex_lock(&loop->posts.lock);
    loop->closing = true;
    uv_mutex_unlock(&loop->posts.lock);

    discard_waiting(loop);
    ls_loop_io_close(loop);
    for (size_t i = 0; i < LS_COUNTOF(fixed_handles); i++) {
        fixed_handle(loop, i)->data = loop;
        uv_close(fixed_handle(loop, i), on_fixed_closed);
    }
    close_uv(loop);
    ls_loop_finished(loop);
    return 0;
}

static int run_uv(loopscope_loop *loop, uv_run_mode mode) {
    return ls_hosted_run(loop->recorder, loop->uv, mode);
}

/* Runs the entry task, or else drains what the program has queued from outside the loop. */
static int enter(loopscope_loop *loop, loopscope_fn entry, void *data) {
    if (loop->running || loop->in_task || loop->closing)
        return -EBUSY;
    loop->running = true;
    loop->stopped = false;
    if (entry)
        ls_loop_call(loop, &(struct ls_task){.fn = entry, .data = data});
    ls_loop_catch_up(loop);
    ls_loop_posts_waiting(loop);
    ls_loop_sync(loop);
    return 0;
}

static int leave(loopscope_loop *loop) {
    loop->running = false;
    bool alive = ls_loop_posts_waiting(loop) || ls_hosted_alive(loop->recorder, loop->uv);
    if (!alive)
        loop->timers.ran = false; /* The next run is a new one, and begins with its timers. */
    return alive;
}

int loopscope_run(loopscope_loop *loop, loopscope_fn entry, void *data) {
    int rc = enter(loop, entry, data);
    if (rc < 0)
        return rc;
    /* A task that was posted as the last handle closed still runs. */
    while (run_uv(loop, UV_RUN_DEFAULT) == 0 && !loop->stopped && ls_loop_posts_waiting(loop))
        continue;
    return leave(loop);
}

int loopscope_step(loopscope_loop *loop, bool wait) {
    int rc = enter(loop, NULL, NULL);
    if (rc < 0)
        return rc;
    /* Timers that are already due come first on every version, and count as the step's event. */
    if (!loop->timers.ran && !loop->stopped && ls_loop_timers_due(loop)) {
        wait = false;
        if (uv_version() >= UV_TIMERS_AFTER_POLL)
            ls_loop_timers_run_alone(loop);
    }
    run_uv(loop, wait ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    return leave(loop);
}

void loopscope_stop(loopscope_loop *loop) {
    if (!loop->running)
        return;
    loop->stopped = true;
    uv_stop(loop->uv);
}

int loopscope_poll_timeout(loopscope_loop *loop) {
    /* Until the next prepare phase, libuv's timer does not tell when ours are due. */
    if (loop->timers.ran)
        return 0;
    uv_update_time(loop->uv);
    return ls_hosted_timeout(loop->recorder, loop->uv);
}

uv_loop_t *loopscope_uv(const loopscope_loop *loop) {
    return loop->uv;
}

void *loopscope_data(const loopscope_loop *loop) {
    return loop->options.data;
}

int loopscope_get_stats(const loopscope_loop *loop, struct loopscope_stats *stats) {
    if (stats->size < sizeof(stats->size))
        return -EINVAL;
    struct loopscope_stats all = {
        .size = stats->size,
        .macrotasks = loop->macrotasks,
        .ticks = loop->jobs.ticks,
        .microtasks = loop->jobs.microtasks,
        .yields = loop->jobs.yields,
        .recording = loop->recorder != NULL,
    };
    memset(stats, 0, all.size);
    memcpy(stats, &all, LS_MIN(all.size, sizeof(all)));
    return 0;
}
