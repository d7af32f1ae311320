#include "probe/uv/bind.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "probe/host/got.h"
#include "probe/host/process.h"
#include "probe/uv/hooks.h"
#include "probe/uv/pool.h"

#define VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))

struct ls_libuv ls_libuv;

static bool is_tested(unsigned version) {
    return version == VERSION(1, 44, 2) ||
           (version >= VERSION(1, 46, 0) && version < VERSION(1, 53, 0));
}

static void never_called(uv_timer_t *timer LS_UNUSED) {}

/* A timer that was never initialised must enter and leave the heap without being counted. */
static bool test_timers(uv_loop_t *loop) {
    uv_timer_t timer = {.loop = loop, .type = UV_TIMER};
    ls_link_init(ls_timer_node(&timer));
    bool entered = ls_libuv.timer_start(&timer, never_called, 7, 0) == 0 &&
                   ls_node_timer(loop->timer_heap.min) == &timer &&
                   timer.timeout == loop->time + 7 && timer.flags == LS_HANDLE_ACTIVE &&
                   loop->active_handles == 0;
    ls_libuv.timer_stop(&timer);
    return entered && !loop->timer_heap.min;
}

static void *function(const char *name) {
    return ls_object_symbol(&ls_libuv.object, name);
}

static bool make_poll_template(uv_loop_t *loop) {
    __typeof__(uv_poll_init) *poll_init = function("uv_poll_init");
    int fd = eventfd(0, EFD_CLOEXEC);
    loop->backend_fd = epoll_create1(EPOLL_CLOEXEC);
    uv_poll_t *poll = &ls_libuv.poll_template;
    bool made = poll_init && fd >= 0 && loop->backend_fd >= 0 && poll_init(loop, poll, fd) == 0 &&
                poll->io_watcher.fd == fd &&
                ls_link_is_alone(LS_LINK(poll->io_watcher.pending_queue));
    if (fd >= 0)
        close(fd);
    if (loop->backend_fd >= 0)
        close(loop->backend_fd);
    return made;
}

/* Tries each private part on a loop that is only a struct: a real one would leave descriptors, and
 * perhaps an io_uring, in the user's process. */
static bool self_test(void) {
    static uv_loop_t loop;
    loop = (uv_loop_t){0};
    ls_link_init(LS_LINK(loop.handle_queue));
    __typeof__(uv_update_time) *update_time = function("uv_update_time");
    ls_libuv.timer_start = function("uv_timer_start");
    ls_libuv.timer_stop = function("uv_timer_stop");
    return update_time && ls_libuv.timer_start && ls_libuv.timer_stop &&
           ls_hook_clock(update_time, &loop) && test_timers(&loop) && make_poll_template(&loop);
}

static bool hook(const struct ls_object *libuv) {
    static char limitation[160];
    ls_libuv = (struct ls_libuv){.generation = ls_libuv.generation + 1, .object = *libuv};
    __typeof__(uv_version) *version = function("uv_version");
    if (!version || !ls_hook_poll())
        return false;
    ls_hook_events();

    unsigned number = ls_libuv.version = version();
    ls_libuv.timers_after_poll = number >= VERSION(1, 45, 0);
    ls_libuv.timers_batched = number >= VERSION(1, 48, 0);
    if (is_tested(number) && (!ls_process_wants(LS_PART_PHASES) || self_test())) {
        ls_libuv.has_phases = ls_process_wants(LS_PART_PHASES);
        if (ls_process_wants(LS_PART_POOL))
            ls_pool_hook();
        return true;
    }
    snprintf(limitation, sizeof(limitation),
             "libuv %u.%u.%u %s, so its phases are merged and timers and the thread pool are not "
             "measured",
             number >> 16, number >> 8 & 0xff, number & 0xff,
             is_tested(number) ? "failed the probe's self-test" : "is not a tested version");
    ls_libuv.limitation = limitation;
    return true;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void in_forked_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ls_pool_in_forked_child();
}

const char *ls_libuv_bind(const struct ls_object *libuv) {
    const char *obstacle = NULL;
    pthread_mutex_lock(&lock);
    if (ls_libuv.generation == 0)
        pthread_atfork(NULL, NULL, in_forked_child);
    if (!ls_hook_poll_holds())
        obstacle = hook(libuv) ? NULL : "its libuv's calls to epoll could not be observed";
    else if (libuv->start != ls_libuv.object.start)
        obstacle =
            "it has more than one copy of libuv, and only the loops of the first are recorded";
    pthread_mutex_unlock(&lock);
    return obstacle;
}

void ls_libuv_unbind(void) {
    pthread_mutex_lock(&lock);
    ls_got_restore(&ls_libuv.object);
    pthread_mutex_unlock(&lock);
}
