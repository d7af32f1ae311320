#include "probe/sampler/watchdog.h"

#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "probe/host/file.h"
#include "probe/host/peek.h"
#include "probe/host/process.h"
#include "probe/host/signal.h"
#include "probe/ledger/alarm.h"
#include "probe/spool/prune.h"

/* Waking the watchdog costs a loop a system call, so it parks only after this much rest. */
#define PARK_AFTER_NS (100 * LS_MS)
#define LINGER_NS (100 * LS_MS)
#define MOST_DESCRIPTORS (64 * LS_THREAD_FILES)
#define PRUNE_EVERY 64        /* Loops added. */
#define UNSHARE_DESCRIPTORS 2 /* CLOSE_RANGE_UNSHARE */

/* Guards the list and every sampler. A loop's thread takes it only to start or end recording. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Serialises starting and joining the thread, which cannot be done under `lock`. */
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;

/* Changed by single stores, so that a forked child can always walk it. */
static struct ls_watch *watches;
static pthread_t thread;
static bool started, must_leave;
static pid_t home_pid, thread_id; /* The second is set by the thread. */
static int seccomp_mode;          /* The thread's. */
static long first_filters;
static unsigned added;
static bool is_orphaned[MOST_DESCRIPTORS]; /* Those that the watchdog should close. */
static pthread_key_t exit_key;
/* A signal handler may call exit while this thread holds the locks. */
static LS_THREAD_LOCAL volatile bool is_inside;

/* Returns the thread's cancel state: joining and reading /proc are cancellation points. */
static int enter(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_inside = true;
    pthread_mutex_lock(&lifecycle);
    return cancel_state;
}

static void leave(int cancel_state) {
    pthread_mutex_unlock(&lifecycle);
    is_inside = false;
    pthread_setcancelstate(cancel_state, NULL);
}

/* Descriptors are kept only in a private table: in the program's they could be closed and reused.
 */
static void tend_descriptors(void) {
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        if (is_orphaned[fd])
            ls_raw_close(fd);
        is_orphaned[fd] = false;
    }
    for (struct ls_watch *watch = watches; watch; watch = watch->next) {
        for (int file = 0; file < LS_THREAD_FILES; file++) {
            int fd = watch->thread.files[file] < 0 ? ls_thread_open(&watch->thread, file) : -1;
            if (fd >= MOST_DESCRIPTORS)
                ls_raw_close(fd);
            else if (fd >= 0)
                watch->thread.files[file] = fd;
        }
    }
}

static uint64_t look_at_all(bool *active) {
    uint64_t next_ns = UINT64_MAX;
    for (struct ls_watch *watch = watches; watch; watch = watch->next) {
        uint64_t due_ns = watch->calls->look(watch, ls_monotonic_ns(), active);
        next_ns = LS_MIN(next_ns, due_ns);
    }
    return next_ns;
}

static void *run(void *unused LS_UNUSED) {
    prctl(PR_SET_NAME, "loopscope");
    LS_STORE(seccomp_mode, prctl(PR_GET_SECCOMP));
    /* Pairs with begin_visit. */
    LS_RELEASE(thread_id, gettid());
    bool own_descriptors = syscall(SYS_close_range, 0, ~0U, UNSHARE_DESCRIPTORS) == 0;
    if (own_descriptors)
        ls_peek_may_keep_descriptors();
    first_filters = ls_thread_filters(gettid());
    unsigned tended = 0, prune_at = 0;
    uint64_t active_ns = ls_monotonic_ns();

    for (;;) {
        uint32_t wakeups_seen = ls_alarm_count();
        bool was_parked = LS_LOAD(ls_alarm_is_parked), active = false;
        pthread_mutex_lock(&lock);
        bool done = !watches || must_leave;
        if (own_descriptors && tended != added && !done)
            tend_descriptors();
        tended = added;
        uint64_t next_ns = done ? 0 : look_at_all(&active);
        pthread_mutex_unlock(&lock);
        if (done)
            return NULL;
        if (tended > prune_at && !ls_process_has_tsan()) {
            prune_at = tended + PRUNE_EVERY;
            ls_prune_spool();
        }

        uint64_t now = ls_monotonic_ns();
        if (active)
            active_ns = now;
        bool at_rest = now - active_ns >= PARK_AFTER_NS;
        if (at_rest != was_parked)
            LS_STORE(ls_alarm_is_parked, at_rest);
        ls_alarm_sleep(wakeups_seen, at_rest && was_parked ? UINT64_MAX : next_ns);
    }
}

static bool start_thread(void) {
    LS_STORE(thread_id, 0);
    return ls_thread_start(&thread, run);
}

static void unlist(struct ls_watch **link) {
    struct ls_watch *watch = *link;
    watch->calls->settle(watch);
    for (int file = 0; file < LS_THREAD_FILES; file++) {
        if (watch->thread.files[file] >= 0)
            is_orphaned[watch->thread.files[file]] = true;
        watch->thread.files[file] = -1;
    }
    LS_RELEASE(*link, watch->next);
}

static void join_thread(void) {
    ls_alarm_ring();
    pthread_join(thread, NULL);
    started = false;
    memset(is_orphaned, 0, sizeof(is_orphaned));
}

/* Removes `only`, or if that is NULL every loop of the calling thread. */
static void remove_loops(struct ls_watch *only) {
    int cancel_state = enter();
    pthread_mutex_lock(&lock);
    for (struct ls_watch **link = &watches; *link;) {
        if (only ? *link == only : (*link)->thread.tid == gettid())
            unlist(link);
        else
            link = &(*link)->next;
    }
    bool last = started && !watches;
    pthread_mutex_unlock(&lock);
    if (last)
        join_thread();
    leave(cancel_state);
}

static void on_thread_exit(void *unused LS_UNUSED) {
    if (!ls_process_is_clone())
        remove_loops(NULL);
    ls_signal_release_thread();
}

static void in_forked_child(void) {
    int saved_errno = errno;
    for (struct ls_watch *watch = watches; watch; watch = watch->next)
        watch->calls->disown(watch);
    watches = NULL;
    lock = lifecycle = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    started = must_leave = false;
    ls_alarm_is_parked = 0;
    memset(is_orphaned, 0, sizeof(is_orphaned));
    errno = saved_errno;
}

/* A process that ends in the middle of a loop's life still ends that loop's series. Loops on other
 * threads may be running, so they are left for the collector to find dead. */
static __attribute__((destructor)) void at_exit(void) {
    while (!is_inside && !ls_process_is_clone()) {
        pthread_mutex_lock(&lock);
        struct ls_watch *watch = watches;
        while (watch && watch->thread.tid != gettid())
            watch = watch->next;
        pthread_mutex_unlock(&lock);
        if (!watch)
            return;
        watch->calls->finish(watch);
    }
}

static void set_up(void) {
    pthread_key_create(&exit_key, on_thread_exit);
    pthread_atfork(NULL, NULL, in_forked_child);
}

bool ls_watchdog_add(struct ls_watch *watch) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_setspecific(exit_key, &exit_key);
    LS_STORE(home_pid, getpid());
    int cancel_state = enter();
    pthread_mutex_lock(&lock);
    watch->next = watches;
    LS_RELEASE(watches, watch);
    added++;
    pthread_mutex_unlock(&lock);
    if (started)
        ls_alarm_ring();
    else if (ls_process_wants(LS_PART_THREAD))
        started = start_thread();
    bool running = started;
    leave(cancel_state);
    return running;
}

void ls_watchdog_remove(struct ls_watch *watch) {
    remove_loops(watch);
}

/* Takes the locks for one of the program's own calls. A handler that jumped out of that call would
 * leave them held, so it has to wait. The child of a vfork shares our memory, but has none of our
 * threads. */
struct visit {
    sigset_t mask;
    int cancel_state, saved_errno;
};

static bool begin_visit(struct visit *visit) {
    if (is_inside || !LS_LOAD(home_pid) || LS_LOAD(home_pid) != getpid() || ls_process_is_clone())
        return false;
    sigset_t all;
    sigfillset(&all);
    visit->saved_errno = errno;
    pthread_sigmask(SIG_SETMASK, &all, &visit->mask);
    visit->cancel_state = enter();
    /* A thread that has not run yet has not said who it is. */
    while (started && !LS_ACQUIRE(thread_id))
        sched_yield();
    return true;
}

static void end_visit(const struct visit *visit) {
    leave(visit->cancel_state);
    pthread_sigmask(SIG_SETMASK, &visit->mask, NULL);
    errno = visit->saved_errno;
}

bool ls_watchdog_is_confined(const struct ls_watch *watch) {
    return first_filters < 0 || ls_thread_filters(watch->thread.tid) != first_filters;
}

void ls_watchdog_exclude(void (*act)(struct ls_watch *watch), struct ls_watch *watch) {
    struct visit visit;
    if (!begin_visit(&visit))
        return;
    pthread_mutex_lock(&lock);
    act(watch);
    pthread_mutex_unlock(&lock);
    end_visit(&visit);
}

static void stop_thread(void) {
    pthread_mutex_lock(&lock);
    must_leave = true;
    pthread_mutex_unlock(&lock);
    join_thread();
    must_leave = false;
    for (struct ls_watch *watch = watches; watch; watch = watch->next)
        memset(watch->thread.files, -1, sizeof(watch->thread.files));
    /* The kernel counts a thread for a moment after it can be joined. */
    uint64_t until_ns = ls_monotonic_ns() + LINGER_NS;
    while (tgkill(home_pid, thread_id, 0) == 0 && ls_monotonic_ns() < until_ns)
        sched_yield();
}

static void abandon_all(void) {
    pthread_mutex_lock(&lock);
    for (struct ls_watch *watch = watches; watch; watch = watch->next)
        watch->calls->abandon(watch);
    pthread_mutex_unlock(&lock);
}

int ls_watchdog_retry_alone(int (*call)(const int *arguments), const int *arguments,
                            int old_errno) {
    struct visit visit;
    int rc = -1;
    if (!begin_visit(&visit))
        return rc;
    if (started) {
        stop_thread();
        rc = call(arguments);
        visit.saved_errno = rc == 0 ? old_errno : errno;
        /* In a new pid namespace no thread can be made. */
        if (rc == 0 || !(started = start_thread()))
            abandon_all();
    }
    end_visit(&visit);
    return rc;
}

/* A filter that came later is not the watchdog's, and may forbid asking any more. */
static bool rights_differ(void) {
    if (prctl(PR_GET_SECCOMP) != LS_LOAD(seccomp_mode))
        return true;
    struct __user_cap_data_struct ours[_LINUX_CAPABILITY_U32S_3] = {0},
                                  theirs[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    syscall(SYS_capget, &header, theirs);
    header.pid = thread_id;
    syscall(SYS_capget, &header, ours);
    return memcmp(ours, theirs, sizeof(ours)) != 0;
}

void ls_watchdog_leave_if_rights_differ(void) {
    struct visit visit;
    if (!begin_visit(&visit))
        return;
    if (started && rights_differ()) {
        stop_thread();
        abandon_all();
    }
    end_visit(&visit);
}

/* Only a thread that has been watched has the key, so no other ever waits here. */
static bool begin_signal_change(struct visit *visit) {
    if (!LS_LOAD(home_pid) || !pthread_getspecific(exit_key) || !begin_visit(visit))
        return false;
    pthread_mutex_lock(&lock);
    ls_signal_stop_timers(gettid());
    return true;
}

void ls_watchdog_stop_signals(enum ls_gap why) {
    struct visit visit;
    if (!begin_signal_change(&visit))
        return;
    for (struct ls_watch *watch = watches; watch; watch = watch->next) {
        if (watch->thread.tid == gettid() && watch->thread.no_signals == LS_GAP_NONE)
            watch->thread.no_signals = why;
    }
    pthread_mutex_unlock(&lock);
    end_visit(&visit);
}

int ls_watchdog_set_signal_stack(__typeof__(sigaltstack) *call, const stack_t *stack,
                                 stack_t *before) {
    struct visit visit;
    if (!stack || !begin_signal_change(&visit))
        return call(stack, before);
    int rc = call(stack, before);
    visit.saved_errno = rc == 0 ? visit.saved_errno : errno;
    for (struct ls_watch *watch = watches; watch && rc == 0; watch = watch->next) {
        if (watch->thread.tid == gettid())
            ls_signal_prepare_thread(&watch->thread, false);
    }
    pthread_mutex_unlock(&lock);
    end_visit(&visit);
    return rc;
}
