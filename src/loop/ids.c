/* What a program can do with a task's id. */
#include "loop/loop.h"

/* The kinds that live in slabs, from LS_TASK_TIMER on. */
static const struct slotted {
    size_t slab; /* An offset in the loop. */
    int (*cancel)(loopscope_loop *loop, struct ls_slot *slot);
    void (*keep_alive)(loopscope_loop *loop, struct ls_slot *slot, bool keep);
} slotted_kinds[] = {
    {offsetof(loopscope_loop, timers.slab), ls_loop_timer_cancel, ls_loop_timer_keep_alive},
    {offsetof(loopscope_loop, works), ls_loop_work_cancel, NULL},
    {offsetof(loopscope_loop, watches), ls_loop_watch_cancel, ls_loop_watch_keep_alive},
};

static const struct slotted *slotted(loopscope_id id) {
    size_t row = (size_t)ls_task_kind(id) - LS_TASK_TIMER;
    return row < LS_COUNTOF(slotted_kinds) ? &slotted_kinds[row] : NULL;
}

static struct ls_slot *slot_of(struct ls_task *task) {
    return LS_CONTAINER_OF(task, struct ls_slot, task);
}

/* Finds a task, or NULL, and keeps other threads from moving it until `let_go`. */
static struct ls_task *grab(loopscope_loop *loop, loopscope_id id) {
    unsigned kind = ls_task_kind(id);
    if (kind == LS_TASK_POST)
        uv_mutex_lock(&loop->posts.lock);
    if (kind < LS_TASK_QUEUES)
        return ls_fifo_find(&loop->queues[kind], ls_task_serial(id));
    if (!slotted(id))
        return NULL;
    const struct ls_slab *slab = (const struct ls_slab *)((char *)loop + slotted(id)->slab);
    struct ls_slot *slot = ls_slab_find(slab, ls_task_serial(id));
    return slot ? &slot->task : NULL;
}

static void let_go(loopscope_loop *loop, loopscope_id id) {
    if (ls_task_kind(id) == LS_TASK_POST)
        uv_mutex_unlock(&loop->posts.lock);
}

int loopscope_cancel(loopscope_loop *loop, loopscope_id id, void **data) {
    if (id < 0)
        return (int)id;
    if (loop->closing)
        return -ENOENT; /* Everything has gone to `discard`, or will. */
    id = ls_loop_resolve(loop, id);
    struct ls_task *task = grab(loop, id);
    int rc = task ? 0 : -ENOENT;
    void *its_data = task ? task->data : NULL;
    if (task && slotted(id))
        rc = slotted(id)->cancel(loop, slot_of(task));
    else if (task)
        task->fn = NULL;
    let_go(loop, id);

    if (rc == 0 && data)
        *data = its_data;
    ls_loop_sync(loop);
    return rc;
}

loopscope_id loopscope_name(loopscope_loop *loop, loopscope_id id, const char *name) {
    if (id == LOOPSCOPE_CURRENT)
        LS_STORE(loop->jobs.running.name, name);
    if (id <= 0)
        return id;
    struct ls_task *task = grab(loop, id);
    if (task)
        task->name = name;
    let_go(loop, id);
    return task ? id : -ENOENT;
}

int loopscope_keep_alive(loopscope_loop *loop, loopscope_id id, bool keep) {
    if (id < 0)
        return (int)id;
    id = ls_loop_resolve(loop, id);
    const struct slotted *kind = slotted(id);
    if (!kind || !kind->keep_alive)
        return -EINVAL;
    struct ls_task *task = grab(loop, id);
    if (!task)
        return -ENOENT;
    kind->keep_alive(loop, slot_of(task), keep);
    ls_loop_sync(loop);
    return 0;
}
