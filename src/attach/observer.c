#include "attach/observer.h"

#include <errno.h>

#include "attach/names.h"
#include "attach/proc.h"
#include "core/clock.h"

#define SEARCH_PERIOD_NS (250 * LS_MS)
/* A new thread may take this long to reach its loop. After that, it is searched again only if it is
 * found in some poll. */
#define YOUNG_NS (3 * LS_SECOND)
/* Each search for a loop's threads is bounded, and so is their number. */
enum { MOST_WATCHERS = 256 };

/* A thread that is not being watched. */
struct stranger {
    uint64_t tid;
    uint64_t patient_until_ns;
    int poll_fd; /* The last that it was searched in. */
};

typedef LS_ARRAY(struct stranger) stranger_array;

struct ls_observer {
    struct ls_observer_options options;
    struct ls_watcher_options shared;
    LS_ARRAY(struct ls_watcher *) watchers;
    stranger_array strangers; /* By tid. */
    uint64_t search_ns;
    int failure; /* The errno of a segment that could not be made. */
};

static bool is_entered(const struct ls_observer *self, uint64_t loop) {
    return self->options.is_entered && self->options.is_entered(self->options.context, loop);
}

static bool is_watched(const struct ls_observer *self, pid_t tid) {
    for (size_t i = 0; i < self->watchers.count; i++) {
        if (ls_watcher_site(self->watchers.items[i])->tid == tid)
            return true;
    }
    return false;
}

/* The threads of libuv's pool point to the loops that they work for. */
static bool runs_its_loop(struct ls_observer *self, const struct ls_loop_site *site) {
    if (site->isolate)
        return true;
    const struct ls_glimpse *glimpse = ls_glimpse_take(self->shared.glimpser, site);
    bool is_main = site->tid == self->options.subject->pid;
    return glimpse && (glimpse->phase < 0 ? is_main : glimpse->phase < LS_PHASE_OUTSIDE);
}

/* Returns whether the thread is a stranger still. */
static bool try_to_watch(struct ls_observer *self, pid_t tid, bool *has_maps) {
    struct ls_loop_site site;
    if (!*has_maps)
        *has_maps = ls_subject_read_maps(self->options.subject) == 0;
    if (self->watchers.count == MOST_WATCHERS ||
        !ls_loop_site_find(self->options.subject, tid, &site) || is_entered(self, site.loop) ||
        !runs_its_loop(self, &site))
        return true;
    struct ls_watcher *watcher = ls_watcher_open(&self->shared, &site);
    self->failure = watcher ? self->failure : errno;
    if (watcher && !LS_ARRAY_PUSH(self->watchers, watcher))
        ls_watcher_close(watcher);
    return !watcher;
}

static void consider(struct ls_observer *self, pid_t tid, uint64_t now, stranger_array *strangers,
                     bool *has_maps) {
    size_t rank = LS_ARRAY_RANK(self->strangers, (uint64_t)tid);
    bool is_known =
        self->strangers.count && rank && self->strangers.items[rank - 1].tid == (uint64_t)tid;
    struct stranger stranger =
        is_known ? self->strangers.items[rank - 1]
                 : (struct stranger){(uint64_t)tid, self->search_ns ? now + YOUNG_NS : 0, -1};
    struct ls_thread_status status;
    if (!ls_proc_examine(self->options.subject->tasks, tid, &status))
        return;
    int fd = (int)status.arguments[0];
    bool polls_anew =
        ls_call_is_poll(status.syscall, status.arguments[0], fd) && fd != stranger.poll_fd;
    stranger.poll_fd = polls_anew ? fd : stranger.poll_fd;
    /* A probe gets the first chance at a new thread. */
    bool is_due = is_known ? polls_anew || now < stranger.patient_until_ns
                           : !self->search_ns || !self->options.is_entered;
    if (!is_due || try_to_watch(self, tid, has_maps))
        (void)LS_ARRAY_PUSH(*strangers, stranger);
}

/* A stack is read against the maps, which change as V8 makes more code. */
static void search(struct ls_observer *self, uint64_t now) {
    struct ls_subject *subject = self->options.subject;
    stranger_array strangers = {0};
    bool has_maps = !self->search_ns;
    struct ls_proc_ids tids = ls_proc_list(subject->tasks);
    for (size_t i = 0; i < tids.list.count; i++) {
        if (!is_watched(self, tids.list.items[i]))
            consider(self, tids.list.items[i], now, &strangers, &has_maps);
    }
    for (size_t i = 0; i < self->watchers.count && !has_maps; i++)
        has_maps = !ls_watcher_sighting(self->watchers.items[i]).is_turning &&
                   ls_subject_read_maps(subject) == 0;
    free(tids.list.items);
    free(self->strangers.items);
    LS_ARRAY_SORT(strangers, ls_array_by_key);
    self->strangers = strangers;
    self->search_ns = now + SEARCH_PERIOD_NS;
}

int ls_observer_open(const struct ls_observer_options *options, struct ls_observer **out,
                     struct ls_error *err) {
    const struct ls_subject *subject = options->subject;
    struct ls_observer *self = calloc(1, sizeof(*self));
    struct ls_glimpser *glimpser =
        self && options->symbols ? ls_glimpser_new(subject, options->symbols) : NULL;
    if (!glimpser) {
        free(self);
        return ls_fail(err, -ENOMEM, "out of memory");
    }
    self->options = *options;
    self->shared = (struct ls_watcher_options){subject, glimpser, ls_subject_identity(subject),
                                               options->note, options->samples_all_work};
    do {
        self->search_ns = self->strangers.count = 0;
        search(self, ls_monotonic_ns());
    } while (!self->watchers.count && !options->is_entered &&
             ls_subject_wait_if_young(options->subject));
    int rc = 0;
    if (self->failure)
        rc = ls_fail(err, -EIO, "cannot create a file in the spool: %s", strerror(self->failure));
    else if (!self->watchers.count && !options->is_entered)
        rc = ls_fail(
            err, -ENOENT,
            "no thread of process %d is running an event loop; it may be starting or ending",
            subject->pid);
    if (rc < 0)
        ls_observer_close(self);
    else
        *out = self;
    return rc;
}

void ls_observer_close(struct ls_observer *self) {
    if (!self)
        return;
    for (size_t i = 0; i < self->watchers.count; i++)
        ls_watcher_close(self->watchers.items[i]);
    free(self->shared.glimpser);
    free(self->watchers.items);
    free(self->strangers.items);
    free(self);
}

uint64_t ls_observer_step(struct ls_observer *self) {
    uint64_t now = ls_monotonic_ns();
    size_t kept = 0;
    for (size_t i = 0; i < self->watchers.count; i++) {
        struct ls_watcher *watcher = self->watchers.items[i];
        if (ls_watcher_look(watcher) && !is_entered(self, ls_watcher_site(watcher)->loop))
            self->watchers.items[kept++] = watcher;
        else
            ls_watcher_close(watcher);
    }
    self->watchers.count = kept;
    if (now >= self->search_ns)
        search(self, now);
    return self->watchers.count ? now + ls_watcher_period_ns(self->shared.identity.threshold_ns)
                                : self->search_ns;
}

size_t ls_observer_count(const struct ls_observer *self) {
    return self->watchers.count;
}

struct ls_thread_sighting ls_observer_sighting(const struct ls_observer *self, size_t index) {
    return ls_watcher_sighting(self->watchers.items[index]);
}
