#include "collector/deaths.h"

#include <stdlib.h>

#include "store/write.h"

/* A parent that is stalled reaps late. After this long the pid may be another process's. */
#define REAPING_NS (60 * LS_SECOND)
/* A process can crash after its loops have ended, such as in an addon's destructor. */
#define EXITING_NS (3 * LS_SECOND)
/* How long a whole pass waits for processes that are in the middle of exiting: see
 * ls_deaths_add_loop. */
#define AWAIT_NS (100 * LS_MS)

enum { MOST_REAPINGS = 65536 };

/* One piece of news, and the ended loops that have its pid. */
struct inquest {
    const struct ls_reaping *reaping; /* Either this, */
    const struct ls_watch *watch;     /* or this. */
    struct ls_ended_loop *first, *end;
    uint64_t since_ns; /* Loops that were gone by then are an earlier process's. */
};

void ls_deaths_open(struct ls_deaths *deaths) {
    *deaths = (struct ls_deaths){0};
    ls_pidfds_open(&deaths->pidfds);
}

void ls_deaths_close(struct ls_deaths *deaths) {
    for (struct ls_ended_loop *loop = NULL; (loop = LS_ARRAY_NEXT(deaths->loops, loop));)
        ls_watch_release(&deaths->pidfds, &loop->watch);
    free(deaths->loops.items);
    free(deaths->reapings.items);
    ls_pidfds_close(&deaths->pidfds);
}

void ls_deaths_begin(struct ls_deaths *deaths, uint64_t now_ns) {
    deaths->began_ns = now_ns;
    deaths->await_until_ns = 0;
    ls_pidfds_poll(&deaths->pidfds, now_ns);
}

void ls_deaths_add_loop(struct ls_deaths *deaths, struct ls_ended_loop loop, uint64_t now_ns) {
    /* The kernel drops a dying process's lock on its segment a moment before it says that the
     * process has exited. One that is still there after that moment has run another program, or is
     * a stranger with the same pid, and how it ends later says nothing about the loop. */
    if (loop.watch && loop.killed && !ls_watch_exited_ns(loop.watch)) {
        if (!deaths->await_until_ns)
            deaths->await_until_ns = now_ns + AWAIT_NS;
        if (!ls_watch_await(loop.watch, now_ns, deaths->await_until_ns))
            ls_watch_release(&deaths->pidfds, &loop.watch);
    }
    loop.timed_out = deaths->timed_out;
    loop.fresh = true;
    if (!LS_ARRAY_PUSH(deaths->loops, loop))
        ls_watch_release(&deaths->pidfds, &loop.watch);
}

void ls_deaths_add_reaping(struct ls_deaths *deaths, struct ls_reaping reaping) {
    /* After a failed pass a record is read again, but a status of our own is not. */
    reaping.fresh = reaping.reaper_pid != 0;
    if (deaths->reapings.count < MOST_REAPINGS)
        (void)LS_ARRAY_PUSH(deaths->reapings, reaping);
}

/* The latest that a death can be this loop's. */
static uint64_t deadline_ns(const struct ls_ended_loop *loop) {
    return loop->gone_ns + (loop->killed ? REAPING_NS : EXITING_NS);
}

static bool concerns(const struct inquest *inquest, const struct ls_ended_loop *loop) {
    const struct ls_reaping *reaping = inquest->reaping;
    if (loop->spent || loop->gone_ns < inquest->since_ns)
        return false;
    if (!reaping)
        return loop->watch == inquest->watch &&
               ls_watch_exited_ns(loop->watch) <= deadline_ns(loop);
    /* Anyone who may write to the spool can write a record, and only root has children that run as
     * other users. */
    bool is_child = loop->process.parent_pid == reaping->reaper_pid &&
                    (reaping->reaper_owner == 0 || reaping->reaper_owner == loop->owner);
    return (is_child || !reaping->reaper_pid) && loop->alive_ns <= reaping->time_ns &&
           reaping->time_ns <= deadline_ns(loop);
}

/* The first loop after `loop`, or of all if that is NULL, that the news may be about. */
static struct ls_ended_loop *next_concerned(const struct inquest *inquest,
                                            struct ls_ended_loop *loop) {
    for (loop = loop ? loop + 1 : inquest->first; loop != inquest->end; loop++) {
        if (concerns(inquest, loop))
            return loop;
    }
    return NULL;
}

/* The loops must be in order of pid. */
static struct inquest open_inquest(struct ls_deaths *deaths, uint32_t pid) {
    struct ls_ended_loop *loops = deaths->loops.items;
    size_t count = deaths->loops.count, first = 0, end = count;
    if (!loops)
        return (struct inquest){0};
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (loops[middle].process.pid < pid)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < count && loops[end].process.pid == pid)
        end++;
    return (struct inquest){.first = loops + first, .end = loops + end};
}

/* Containers of one image number their processes alike, so a parent's record about pid 7 fits the
 * pid 7 of each. If two of those were killed, it may mean either. If none was, it may mean a child
 * that had no loop, while another container's pid 7 happened to exit. */
static bool is_in_doubt(const struct inquest *inquest, bool killed,
                        const struct ls_deaths_pass *pass) {
    if (!inquest->reaping || !inquest->reaping->reaper_pid)
        return false;
    unsigned mains[LS_SOURCE_LOOPSCOPE + 1] = {0};
    for (struct ls_ended_loop *loop = NULL; (loop = next_concerned(inquest, loop));) {
        if (loop->killed == killed && loop->process.main && ++mains[loop->process.source] > 1)
            return true;
    }
    return !killed && pass->is_shared(pass->context, inquest->reaping->reaper_pid);
}

/* The signal goes to the loops that it cut off, or else to those that had just ended. Returns
 * whether the news concerned any loop. */
static bool conclude(struct inquest *inquest, int signal, const struct ls_deaths_pass *pass) {
    uint64_t newest_ns = 0;
    for (struct ls_ended_loop *loop = NULL; (loop = next_concerned(inquest, loop));) {
        if (loop->process.main)
            newest_ns = LS_MAX(newest_ns, loop->start_ns);
    }
    inquest->since_ns = newest_ns;

    bool any = false, killed = false;
    for (struct ls_ended_loop *loop = NULL; (loop = next_concerned(inquest, loop));) {
        any = true;
        killed |= loop->killed;
    }
    if (!any || is_in_doubt(inquest, killed, pass))
        return any;
    for (struct ls_ended_loop *loop = NULL; (loop = next_concerned(inquest, loop));) {
        if (signal && loop->killed == killed)
            ls_store_set_exit_signal(pass->store, loop->id, signal, loop->timed_out);
        loop->spent = true;
    }
    return true;
}

static int by_pid(const void *left, const void *right) {
    const struct ls_ended_loop *a = left, *b = right;
    return (a->process.pid > b->process.pid) - (a->process.pid < b->process.pid);
}

static int by_time(const void *left, const void *right) {
    const struct ls_reaping *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* A process that died during this pass may have loops that the pass found running, or did not find
 * at all, so its news waits for the next. */
static bool is_due(const struct ls_deaths *deaths, const struct ls_deaths_pass *pass,
                   uint64_t time_ns) {
    return time_ns && (time_ns <= deaths->began_ns || pass->last);
}

void ls_deaths_settle(struct ls_deaths *deaths, const struct ls_deaths_pass *pass) {
    LS_ARRAY_SORT(deaths->loops, by_pid);
    LS_ARRAY_SORT(deaths->reapings, by_time);

    for (struct ls_ended_loop *loop = NULL; (loop = LS_ARRAY_NEXT(deaths->loops, loop));) {
        if (loop->spent || !loop->watch || !is_due(deaths, pass, ls_watch_exited_ns(loop->watch)))
            continue;
        struct inquest inquest = open_inquest(deaths, loop->process.pid);
        inquest.watch = loop->watch;
        int signal = ls_watch_signal(loop->watch);
        if (signal >= 0)
            conclude(&inquest, signal, pass);
    }
    for (struct ls_reaping *reaping = NULL; (reaping = LS_ARRAY_NEXT(deaths->reapings, reaping));) {
        if (!is_due(deaths, pass, reaping->time_ns))
            continue;
        struct inquest inquest = open_inquest(deaths, reaping->pid);
        inquest.reaping = reaping;
        reaping->spent = conclude(&inquest, (int)reaping->signal, pass) || !pass->backlog;
    }
}

void ls_deaths_end(struct ls_deaths *deaths, bool committed) {
    struct ls_ended_loop *loops = deaths->loops.items;
    size_t kept = 0;
    for (struct ls_ended_loop *loop = NULL; (loop = LS_ARRAY_NEXT(deaths->loops, loop));) {
        /* A process that has exited, but whose parent has yet to reap it, is worth the wait. */
        bool unreaped = loop->watch && ls_watch_exited_ns(loop->watch);
        bool old = deaths->began_ns > (unreaped ? loop->gone_ns + REAPING_NS : deadline_ns(loop));
        if (committed ? loop->spent || old : loop->fresh) {
            ls_watch_release(&deaths->pidfds, &loop->watch);
            continue;
        }
        loop->fresh = loop->spent = false;
        loops[kept++] = *loop;
    }
    deaths->loops.count = kept;

    struct ls_reaping *reapings = deaths->reapings.items;
    kept = 0;
    for (struct ls_reaping *reaping = NULL; (reaping = LS_ARRAY_NEXT(deaths->reapings, reaping));) {
        if (committed ? reaping->spent : reaping->fresh)
            continue;
        reaping->fresh = reaping->spent = false;
        reapings[kept++] = *reaping;
    }
    deaths->reapings.count = kept;
}
