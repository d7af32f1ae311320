/* The probe's way into a Node process that is already running, and out again.
 *
 * Each thread enters or leaves by itself, just before a poll. A recording lasts while `attach`
 * holds the lock on a file, so it also ends if that is killed: a thread here waits for the lock. */
#include "core/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/spool.h"
#include "probe/host/got.h"
#include "probe/host/process.h"
#include "probe/host/thread.h"
#include "probe/node/entry.h"
#include "probe/node/late.h"
#include "probe/preload/addons.h"
#include "probe/preload/node-guard.h"
#include "probe/recorder/identity.h"
#include "probe/spool/segment-file.h"
#include "probe/uv/bind.h"
#include "probe/uv/hooks.h"

/* A loop that has not come to its poll in this time is stuck, and is left behind. */
#define LEAVING_NS (200 * LS_MS)

LS_EXPORT void loopscope_attach(const char *settings);
LS_EXPORT struct ls_attachment loopscope_attachment = {.version = LS_ATTACH_VERSION};

/* Guards the state and the rest. Nothing slow is done under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ls_attachment *const state = &loopscope_attachment;
static struct {
    uv_loop_t *loop;
    struct ls_recorder *recorder;
} slots[LS_ATTACH_MOST_LOOPS];
static struct ls_object node;
static unsigned members;
static unsigned epoch; /* Rises when a recording begins, and when it ends. */
static bool is_hooked;

static struct {
    int fd;
    struct stat status;
} lease;

static LS_THREAD_LOCAL struct {
    unsigned epoch;
    unsigned slot; /* Plus 1; 0 unless it has entered. */
} self;

static void unhook_if_unused(void) {
    if (state->is_recording || members || !is_hooked)
        return;
    ls_hook_every_poll(NULL);
    ls_libuv_unbind();
    ls_got_restore(&node);
    is_hooked = false;
}

static void drop_recorder(void) {
    pthread_mutex_lock(&lock);
    slots[self.slot - 1].recorder = NULL;
    pthread_mutex_unlock(&lock);
}

static void drop_slot(void) {
    pthread_mutex_lock(&lock);
    slots[self.slot - 1].recorder = NULL;
    slots[self.slot - 1].loop = NULL;
    LS_STORE(state->loops[self.slot - 1], 0);
    self.slot = 0;
    members--;
    unhook_if_unused();
    pthread_mutex_unlock(&lock);
}

/* The slot is taken first, so that a recording which ends meanwhile wakes this loop too. */
static void enter(void *loop) {
    if (self.slot || !ls_late_is_running(loop))
        return;
    pthread_mutex_lock(&lock);
    self.epoch = epoch;
    for (unsigned i = 0; state->is_recording && !self.slot && i < LS_ATTACH_MOST_LOOPS; i++)
        self.slot = slots[i].loop ? 0 : i + 1;
    if (self.slot) {
        slots[self.slot - 1].loop = loop;
        LS_STORE(state->loops[self.slot - 1], (uintptr_t)loop);
    }
    members += self.slot != 0;
    pthread_mutex_unlock(&lock);

    struct ls_recorder *recorder;
    if (self.slot && !ls_late_enter(drop_slot, &recorder))
        drop_slot();
    if (!self.slot)
        return;
    ls_addons_examine(&node);
    /* A worker may be new, and so may still have its code to load. */
    if (recorder && gettid() == getpid())
        ls_timeline_end_boot(ls_recorder_timeline(recorder));
    pthread_mutex_lock(&lock);
    slots[self.slot - 1].recorder = recorder;
    pthread_mutex_unlock(&lock);
}

static void before_poll(int fd) {
    unsigned now = LS_ACQUIRE(epoch);
    if (LS_LIKELY(self.epoch == now) || ls_process_is_clone())
        return;
    int saved_errno = errno;
    uv_loop_t *loop = ls_late_loop(fd);
    if (loop && self.slot) {
        drop_recorder();
        ls_late_leave();
        drop_slot();
    }
    if (loop)
        self.epoch = now;
    if (loop && LS_LOAD(state->is_recording))
        ls_late_call(enter, loop);
    errno = saved_errno;
}

/* A loop that is woken through its own descriptor finds no handle waiting, and polls again. */
static void end(void) {
    pthread_mutex_lock(&lock);
    LS_STORE(state->is_recording, false);
    LS_RELEASE(epoch, epoch + 1);
    for (unsigned i = 0; i < LS_ATTACH_MOST_LOOPS; i++) {
        if (slots[i].loop)
            eventfd_write(slots[i].loop->async_io_watcher.fd, 1);
    }
    unhook_if_unused();
    pthread_mutex_unlock(&lock);
}

/* A stuck loop keeps our hooks until it next polls, but not our thread. So does a pool's worker,
 * which may sleep in Atomics.wait for good. */
static void *leave_the_stuck(void *unused LS_UNUSED) {
    uint64_t until_ns = ls_monotonic_ns() + LEAVING_NS;
    while (LS_LOAD(members) && ls_monotonic_ns() < until_ns)
        nanosleep(&(struct timespec){.tv_nsec = LS_MS}, NULL);
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < LS_ATTACH_MOST_LOOPS; i++) {
        if (slots[i].recorder)
            ls_recorder_abandon(slots[i].recorder);
        slots[i].recorder = NULL;
        LS_STORE(state->loops[i], 0);
    }
    LS_STORE(state->is_leased, false);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* A program that closes descriptors blindly may have given the number to another file. */
static void close_lease(void) {
    struct stat now;
    if (fstat(lease.fd, &now) == 0 && now.st_ino == lease.status.st_ino &&
        now.st_dev == lease.status.st_dev)
        close(lease.fd);
}

static void *await_lease(void *unused LS_UNUSED) {
    prctl(PR_SET_NAME, "loopscope");
    while (flock(lease.fd, LOCK_SH) < 0 && errno == EINTR)
        continue;
    close_lease();
    end();
    return leave_the_stuck(NULL);
}

/* Ends a recording that has no lease. None can begin until the loops have had their time. */
static void detach(void) {
    pthread_t thread;
    LS_STORE(state->is_leased, true);
    end();
    if (ls_thread_start(&thread, leave_the_stuck))
        pthread_detach(thread);
    else
        LS_STORE(state->is_leased, false);
}

static bool take_lease(const char *path) {
    pthread_t thread;
    lease.fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (lease.fd < 0)
        return false;
    if (fstat(lease.fd, &lease.status) == 0 && ls_thread_start(&thread, await_lease))
        return pthread_detach(thread) == 0;
    close(lease.fd);
    return false;
}

static enum ls_attach_result begin(const char *settings) {
    struct ls_object libuv;
    /* A probe that the program was started with has hooks of its own. */
    if (state->is_recording || state->is_leased || (!is_hooked && ls_hook_poll_holds()))
        return LS_ATTACH_BUSY;
    ls_process_adopt(settings);
    ls_identity_refresh();
    ls_segment_forget_spool();
    if (!ls_process_spool() || faccessat(AT_FDCWD, ls_process_spool(), W_OK | X_OK, AT_EACCESS) < 0)
        return LS_ATTACH_NO_SPOOL;
    if (!ls_node_find(&node, &libuv) || !ls_entry_load(&node) || ls_v8.major > LS_NEWEST_V8 ||
        !ls_v8.run_microtasks || !ls_v8.remove_message_listener)
        return LS_ATTACH_UNTESTED;

    const char *path = ls_process_variable(LS_ENV_LEASE);
    is_hooked = true;
    ls_addons_watch(&node);
    if (ls_libuv_bind(&libuv) || (path && *path && !take_lease(path))) {
        unhook_if_unused();
        return LS_ATTACH_FAILED;
    }
    LS_STORE(state->is_leased, path && *path);
    LS_STORE(state->is_recording, true);
    /* Pairs with before_poll. */
    LS_RELEASE(epoch, epoch + 1);
    ls_hook_every_poll(before_poll);
    return LS_ATTACH_DONE;
}

/* This runs as libuv's call to epoll returns, so it enters no V8 and touches no loop's lists. */
void loopscope_attach(const char *settings) {
    int saved_errno = errno;
    if (*settings) {
        pthread_mutex_lock(&lock);
        LS_STORE(state->result, begin(settings));
        pthread_mutex_unlock(&lock);
    } else {
        LS_STORE(state->result, LS_LOAD(state->is_leased) ? LS_ATTACH_BUSY : LS_ATTACH_DONE);
        if (state->result == LS_ATTACH_DONE)
            detach();
    }
    LS_RELEASE(state->calls, state->calls + 1);
    errno = saved_errno;
}
