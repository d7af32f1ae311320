#include "recorder/watchdog.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "recorder/peek.h"
#include "recorder/process.h"
#include "recorder/prune.h"
#include "recorder/recorder.h"
#include "recorder/segment-file.h"

/* Waking the watchdog costs a loop a system call, so it parks only after this much rest. */
#define PARK_AFTER_NS (100 * LS_MS)
#define PRUNE_EVERY 64 /* Loops added. */
#define STACK_BYTES (512 * 1024)
#define UNSHARE_DESCRIPTORS 2 /* CLOSE_RANGE_UNSHARE */

uint32_t ls_watchdog_parked;

/* Guards the list and every sampler. A loop's thread takes it only to start or end recording. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Serialises starting and joining the thread, which cannot be done under `lock`. */
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;

/* Changed by single stores, so that a forked child can always walk it. */
static struct ls_recorder *recorders;
static pthread_t thread;
static bool started;
static uint32_t wakeups; /* The futex that the watchdog sleeps on. */
static unsigned added;
static uint64_t
    orphaned_fds; /* A bit for each of the watchdog's descriptors that it should close. */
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

void ls_watchdog_wake(void) {
    int saved_errno = errno;
    LS_STORE(ls_watchdog_parked, 0);
    __atomic_add_fetch(&wakeups, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &wakeups, FUTEX_WAKE_PRIVATE, 1);
    errno = saved_errno;
}

static void sleep_until(uint32_t wakeups_seen, uint64_t deadline_ns) {
    struct timespec deadline = ls_ns_timespec(deadline_ns);
    syscall(SYS_futex, &wakeups, FUTEX_WAIT_BITSET_PRIVATE, wakeups_seen,
            deadline_ns == UINT64_MAX ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

/* Descriptors are kept only in a private table: in the program's they could be closed and reused.
 */
static void tend_descriptors(void) {
    for (; orphaned_fds; orphaned_fds &= orphaned_fds - 1)
        close(__builtin_ctzll(orphaned_fds));
    for (struct ls_recorder *recorder = recorders; recorder; recorder = recorder->next) {
        int fd = recorder->thread.syscall_fd < 0 ? ls_thread_open(&recorder->thread) : -1;
        if (fd >= 64)
            close(fd);
        else if (fd >= 0)
            recorder->thread.syscall_fd = fd;
    }
}

static uint64_t look_at_all(bool *active) {
    uint64_t next_ns = UINT64_MAX;
    for (struct ls_recorder *recorder = recorders; recorder; recorder = recorder->next) {
        uint64_t now = ls_monotonic_ns(), due_ns = ls_sampler_step(recorder, now, active);
        next_ns = LS_MIN(next_ns, due_ns);
        *active |= ls_pool_step(recorder, now);
    }
    return next_ns;
}

static void *watch(void *unused LS_UNUSED) {
    prctl(PR_SET_NAME, "loopscope");
    bool own_descriptors = syscall(SYS_close_range, 0, ~0U, UNSHARE_DESCRIPTORS) == 0;
    if (own_descriptors)
        ls_peek_may_keep_descriptors();
    unsigned tended = 0, prune_at = 0;
    uint64_t active_ns = ls_monotonic_ns();

    for (;;) {
        uint32_t wakeups_seen = __atomic_load_n(&wakeups, __ATOMIC_SEQ_CST);
        bool was_parked = LS_LOAD(ls_watchdog_parked), active = false;
        pthread_mutex_lock(&lock);
        bool done = !recorders;
        if (own_descriptors && tended != added)
            tend_descriptors();
        tended = added;
        uint64_t next_ns = look_at_all(&active);
        pthread_mutex_unlock(&lock);
        if (done)
            return NULL;
        if (tended > prune_at) {
            prune_at = tended + PRUNE_EVERY;
            ls_prune_spool();
        }

        uint64_t now = ls_monotonic_ns();
        if (active)
            active_ns = now;
        bool at_rest = now - active_ns >= PARK_AFTER_NS;
        if (at_rest != was_parked)
            LS_STORE(ls_watchdog_parked, at_rest);
        sleep_until(wakeups_seen, at_rest && was_parked ? UINT64_MAX : next_ns);
    }
}

static bool start_thread(void) {
    pthread_attr_t attributes;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* The thread inherits this mask. Without it, it would take signals meant for the program. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* A program with a lot of thread-local data needs the default stack. */
    int rc = pthread_create(&thread, &attributes, watch, NULL);
    if (rc == EINVAL)
        rc = pthread_create(&thread, NULL, watch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return rc == 0;
}

static void unlist(struct ls_recorder **link) {
    struct ls_recorder *recorder = *link;
    ls_sampler_settle(recorder);
    ls_signal_cancel_stack(&recorder->native.request);
    ls_pool_settle(recorder);
    if (recorder->thread.syscall_fd >= 0)
        orphaned_fds |= UINT64_C(1) << recorder->thread.syscall_fd;
    recorder->thread.syscall_fd = -1;
    recorder->watched = false;
    LS_RELEASE(*link, recorder->next);
}

/* Removes `only`, or if that is NULL every loop of the calling thread. */
static void remove_loops(struct ls_recorder *only) {
    int cancel_state = enter();
    pthread_mutex_lock(&lock);
    for (struct ls_recorder **link = &recorders; *link;) {
        if (only ? *link == only : (*link)->thread.tid == gettid())
            unlist(link);
        else
            link = &(*link)->next;
    }
    bool last = started && !recorders;
    pthread_mutex_unlock(&lock);
    if (last) {
        ls_watchdog_wake();
        pthread_join(thread, NULL);
        started = false;
        orphaned_fds = 0;
    }
    leave(cancel_state);
}

static void on_thread_exit(void *unused LS_UNUSED) {
    if (!ls_process_is_clone())
        remove_loops(NULL);
    ls_signal_release_thread();
}

static void in_forked_child(void) {
    int saved_errno = errno;
    for (struct ls_recorder *recorder = recorders; recorder; recorder = recorder->next) {
        ls_segment_disown(recorder->ledger.segment);
        recorder->forked = true;
        recorder->watched = false;
    }
    recorders = NULL;
    lock = lifecycle = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    started = false;
    ls_watchdog_parked = 0;
    orphaned_fds = 0;
    errno = saved_errno;
}

/* A process that ends in the middle of a loop's life still ends that loop's series. Loops on other
 * threads may be running, so they are left for the collector to find dead. */
static __attribute__((destructor)) void at_exit(void) {
    while (!is_inside && !ls_process_is_clone()) {
        pthread_mutex_lock(&lock);
        struct ls_recorder *recorder = recorders;
        while (recorder && recorder->thread.tid != gettid())
            recorder = recorder->next;
        pthread_mutex_unlock(&lock);
        if (!recorder || recorder->ledger.segment->status.end_ns)
            return;
        ls_recorder_finish(recorder);
    }
}

static void set_up(void) {
    pthread_key_create(&exit_key, on_thread_exit);
    pthread_atfork(NULL, NULL, in_forked_child);
}

void ls_watchdog_add(struct ls_recorder *recorder) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_setspecific(exit_key, &exit_key);
    ls_thread_identify(&recorder->thread);
    recorder->thread.no_signals =
        ls_process_wants(LS_PART_SIGNALS) && ls_process_wants(LS_PART_STACKS)
            ? ls_signal_prepare_thread()
            : (enum ls_gap)LS_PART_SIGNALS;
    recorder->owner = pthread_self();
    ls_cpu_baseline(&recorder->sampler.cpu, ls_monotonic_ns(),
                    ls_clock_ns(recorder->thread.cpu_clock));

    int cancel_state = enter();
    pthread_mutex_lock(&lock);
    recorder->next = recorders;
    recorder->watched = true;
    LS_RELEASE(recorders, recorder);
    added++;
    pthread_mutex_unlock(&lock);
    if (started)
        ls_watchdog_wake();
    else if (ls_process_wants(LS_PART_THREAD))
        started = start_thread();
    if (!started) {
        ls_cpu_baseline(&recorder->sampler.cpu, 0, 0);
        ls_recorder_give_up(recorder, LS_MEASURES_STACKS,
                            ls_process_wants(LS_PART_THREAD) ? LS_GAP_NO_THREAD
                                                             : (enum ls_gap)LS_PART_THREAD);
    }
    leave(cancel_state);
}

void ls_watchdog_remove(struct ls_recorder *recorder) {
    remove_loops(recorder);
}
