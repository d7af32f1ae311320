/* Watches the spool's directory, and frames each pass. */
#include "collector/collector.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/follower.h"
#include "collector/notes.h"
#include "core/clock.h"
#include "core/spool.h"
#include "core/user-file.h"
#include "core/utf8.h"
#include "store/rollup.h"
#include "store/tiers.h"

#define BAD_SUFFIX ".bad"
/* A daemon stores intervals once a second, and must have most of that second left for them. */
#define STACKS_BUDGET_NS (300 * LS_MS)
/* Naming a draft takes a process microseconds, unless it is stopped or starved meanwhile. */
#define STALE_DRAFT_NS (600 * LS_SECOND)
/* The coarsest that a file system keeps times. */
#define FILE_TIME_STEP_NS (2 * LS_SECOND)

enum {
    MOST_NEW_FILES = 2000,     /* In one pass. */
    MOST_SET_ASIDE = 16,       /* Further bad files are deleted: they take memory. */
    SPARE_DESCRIPTORS = 1024,  /* For clients and symbols; or half of a lower limit. */
    ASSUMED_DESCRIPTORS = 256, /* For segments, if the limit is unknown. */
};

struct ls_collector {
    DIR *directory;
    uint64_t changed_ns; /* The directory's time at the last full scan, or 0 to scan again. */
    uint64_t scans, seconds, cell;
    size_t most_open, open, set_aside;
    bool reconciled; /* The stored cursors have been compared with the spool. */
    struct ls_census census;
    struct ls_follower *followers;
    struct ls_pass_state state;
};

int64_t ls_clock_offset_ns(void) {
    return (int64_t)(ls_wall_ns() - ls_monotonic_ns());
}

static size_t descriptors_to_spare(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return ASSUMED_DESCRIPTORS;
    return limit.rlim_cur - LS_MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS);
}

int ls_collector_open(const struct ls_collector_options *options, struct ls_collector **out,
                      struct ls_error *err) {
    struct ls_collector *collector = calloc(1, sizeof(*collector));
    if (collector)
        ls_deaths_open(&collector->state.deaths);
    if (!collector || !(collector->state.stacks = ls_stacks_new(options->symbols)) ||
        !(collector->directory = opendir(options->spool))) {
        int cause = errno;
        ls_collector_close(collector);
        return ls_fail(err, -cause, "cannot read the spool %s: %s", options->spool,
                       strerror(cause));
    }
    collector->state.options = *options;
    collector->state.skew_ns = ls_clock_skew_ns();
    *out = collector;
    return 0;
}

int ls_collector_reopen(struct ls_collector *collector) {
    DIR *directory = opendir(collector->state.options.spool);
    if (!directory)
        return -errno;
    closedir(collector->directory);
    collector->directory = directory;
    collector->changed_ns = 0;
    return 0;
}

static void close_file(struct ls_collector *collector, struct ls_follower *follower) {
    if (follower->fd >= 0) {
        close(follower->fd);
        collector->open--;
    }
    follower->fd = -1;
}

static void forget(struct ls_collector *collector, struct ls_follower *follower) {
    /* The analyzer cannot see that the head of a uthash list has no predecessor. */
    HASH_DEL(collector->followers, follower); /* NOLINT(clang-analyzer-unix.Malloc) */
    close_file(collector, follower);
    ls_watch_release(&collector->state.deaths.pidfds, &follower->watch);
    ls_batch_free(follower->batch);
    free(follower->fault);
    free(follower->booked);
    free(follower);
}

static void forget_all(struct ls_collector *collector) {
    struct ls_follower *follower, *next;
    HASH_ITER (hh, collector->followers, follower, next)
        forget(collector, follower);
    collector->changed_ns = 0;
    collector->reconciled = false;
}

void ls_collector_close(struct ls_collector *collector) {
    if (!collector)
        return;
    forget_all(collector);
    if (collector->directory)
        closedir(collector->directory);
    ls_deaths_close(&collector->state.deaths);
    ls_stacks_free(collector->state.stacks);
    free(collector);
}

static void complain(struct ls_collector *collector, const char *action, const char *name,
                     const char *reason) {
    const struct ls_collector_options *options = &collector->state.options;
    char shown[NAME_MAX + 1];
    struct ls_error line;
    ls_utf8_repair(shown, sizeof(shown), name, strlen(name));
    ls_fail(&line, 0, "%s %s/%s: %s", action, options->spool, shown, reason);
    if (options->on_problem)
        options->on_problem(options->context, line.message);
}

/* Returns `rc` unless it blames the file, which is then marked to be given up on. */
static int judge(struct ls_follower *follower, int rc, struct ls_error *err) {
    if (rc != -EBADMSG && rc != -EACCES && rc != -EPROTO)
        return rc;
    if (follower->fault)
        return 0;
    if (!(follower->fault = malloc(sizeof(*follower->fault))))
        return ls_fail(err, -ENOMEM, "out of memory");
    *follower->fault = (struct ls_fault){rc, *err};
    return 0;
}

/* A newer collector, or another user's, may be able to read the file. So it stays, as does any
 * cursor, and each collector that cannot read it meets it again: it is counted only once. */
static void leave_unread(struct ls_collector *collector, struct ls_follower *follower) {
    struct ls_pass_state *state = &collector->state;
    struct ls_store *store = state->options.store;
    follower->state = LS_FOLLOWER_IGNORED;
    follower->origin = (struct ls_origin){.run = state->options.run};
    if (ls_store_has_note(store, follower->origin.run, follower->name))
        return;
    struct ls_error reason;
    ls_fail(&reason, 0, "its segment could not be read: %s", follower->fault->reason.message);
    bool named = *follower->service;
    struct ls_note note = {
        .name = follower->name,
        .time_ns = ls_pass_wall_ns(state, ls_monotonic_ns()),
        .pid = named ? follower->process.pid : (uint32_t)strtoul(follower->name, NULL, 10),
        .program = named ? follower->service : "unknown",
        .reason = reason.message,
    };
    ls_store_add_note(store, follower->origin.run, &note);
    ls_store_add_drops(store, follower->origin, LS_DROP_SEGMENTS, 1);
}

static void give_up(struct ls_collector *collector, struct ls_follower *follower) {
    bool damaged = follower->fault->code == -EBADMSG;
    complain(collector, damaged ? "set aside" : "skipped", follower->name,
             follower->fault->reason.message);
    if (damaged)
        ls_follower_abandon(&collector->state, follower);
    else
        leave_unread(collector, follower);
    free(follower->fault);
    follower->fault = NULL;
}

/* A setgid spool gives every file its own group, whose rights the file's owner may not have. */
static gid_t group_of_owner(int directory, const struct stat *file) {
    struct stat spool;
    bool inherited =
        fstat(directory, &spool) < 0 || ((spool.st_mode & S_ISGID) && spool.st_gid == file->st_gid);
    return inherited ? LS_GROUP_UNKNOWN : file->st_gid;
}

/* Looks before opening, since opening a device can have effects, and again after. */
static int open_file(struct ls_collector *collector, struct ls_follower *follower,
                     struct ls_error *err) {
    struct stat status;
    int directory = dirfd(collector->directory);
    if (fstatat(directory, follower->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -ENOENT;
    if (S_ISREG(status.st_mode)) {
        follower->fd = openat(directory, follower->name,
                              O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
        if (follower->fd < 0 &&
            (errno == ENOENT || errno == EMFILE || errno == ENFILE || errno == ENOMEM))
            return -ENOENT;
        if (follower->fd < 0)
            return ls_fail(err, -EACCES, "%s", strerror(errno));
        collector->open++;
    }
    if (follower->fd < 0 || fstat(follower->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return ls_fail(err, -EBADMSG, "it is not a regular file");
    follower->owner = status.st_uid;
    follower->group = group_of_owner(directory, &status);
    return 0;
}

static int adopt(struct ls_collector *collector, const char *name, struct ls_error *err) {
    size_t length = strlen(name);
    struct ls_follower *follower = calloc(1, sizeof(*follower) + length + 1);
    if (!follower)
        return ls_fail(err, -ENOMEM, "out of memory");
    follower->fd = -1;
    follower->listed_in = collector->scans;
    memcpy(follower->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, collector->followers, follower->name, length, follower);

    int rc = open_file(collector, follower, err);
    if (rc == -ENOENT) {
        forget(collector, follower);
        collector->changed_ns = 0;
        return 0;
    }
    if (rc == 0 && ls_is_note(name))
        follower->state = LS_FOLLOWER_NOTE;
    else if (rc == 0)
        rc = ls_follower_attach(&collector->state, follower, err);
    return judge(follower, rc, err);
}

/* A process can be killed between creating its file and naming it. */
static void remove_stale_draft(struct ls_collector *collector, const char *name) {
    struct stat status;
    int directory = dirfd(collector->directory);
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        ls_timespec_ns(&status.st_ctim) + STALE_DRAFT_NS < ls_wall_ns())
        unlinkat(directory, name, 0);
}

static int by_service(const struct ls_follower *a, const struct ls_follower *b) {
    return strcmp(a->service, b->service);
}

/* A change within the same tick of the file system's clock would not move its time, so a recent
 * time proves nothing. */
static bool directory_may_have_changed(struct ls_collector *collector) {
    struct stat status;
    uint64_t changed_ns =
        fstat(dirfd(collector->directory), &status) == 0 ? ls_timespec_ns(&status.st_mtim) : 0;
    if (changed_ns && changed_ns == collector->changed_ns)
        return false;
    collector->changed_ns = changed_ns + FILE_TIME_STEP_NS < ls_wall_ns() ? changed_ns : 0;
    return true;
}

/* A tmpfs numbers its files as they are made, so loops get their ids in the order that they began.
 */
static int by_creation(const struct dirent **a, const struct dirent **b) {
    return ((*a)->d_ino > (*b)->d_ino) - ((*a)->d_ino < (*b)->d_ino);
}

static int scan(struct ls_collector *collector, struct ls_error *err) {
    collector->census.backlog = false;
    if (!directory_may_have_changed(collector))
        return 0;
    collector->scans++;
    collector->set_aside = 0;
    collector->most_open = descriptors_to_spare();
    struct ls_pidfds *pidfds = &collector->state.deaths.pidfds;
    size_t adopted = 0;
    struct dirent **entries = NULL;
    int count = scandirat(dirfd(collector->directory), ".", &entries, NULL, by_creation), rc = 0;
    if (count < 0)
        return ls_fail(err, -errno, "cannot list the spool: %s", strerror(errno));
    for (int i = 0; i < count && rc == 0; i++) {
        const char *name = entries[i]->d_name;
        struct ls_follower *known;
        HASH_FIND_STR(collector->followers, name, known);
        if (known) {
            known->listed_in = collector->scans;
        } else if (ls_spool_name_is(name, LS_SEGMENT_SUFFIX BAD_SUFFIX) ||
                   ls_spool_name_is(name, LS_NOTE_SUFFIX BAD_SUFFIX)) {
            collector->set_aside++;
        } else if (ls_spool_name_is(name, LS_DRAFT_SUFFIX)) {
            remove_stale_draft(collector, name);
        } else if (!ls_spool_name_is(name, LS_SEGMENT_SUFFIX) && !ls_is_note(name)) {
            continue;
        } else if (adopted == MOST_NEW_FILES ||
                   collector->open >= LS_MIN(collector->most_open, LS_COLLECTOR_MOST_LOOPS)) {
            collector->census.backlog = true;
            collector->changed_ns = 0;
        } else {
            /* A loop's recording is worth more than another's cause of death. */
            if (collector->open + pidfds->open >= collector->most_open)
                ls_pidfds_shed(pidfds);
            adopted++;
            rc = adopt(collector, name, err);
        }
    }
    while (count > 0)
        free(entries[--count]);
    free(entries);
    if (adopted)
        HASH_SORT(collector->followers, by_service);
    return rc;
}

static bool is_in_spool(void *context, const char *name) {
    struct ls_collector *collector = context;
    struct ls_follower *known;
    HASH_FIND_STR(collector->followers, name, known);
    return known || faccessat(dirfd(collector->directory), name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static int read_all(struct ls_collector *collector, struct ls_error *err) {
    int rc = scan(collector, err);
    for (struct ls_follower *follower = collector->followers; follower && rc == 0;
         follower = follower->hh.next) {
        /* A batch is left over when the last pass could not get the write lock. It goes first, or
         * it would grow for as long as that lasted. */
        if (follower->batch) {
            collector->state.batch_bytes += ls_batch_bytes(follower->batch);
            collector->state.left_records = true;
        } else if (follower->state == LS_FOLLOWER_LIVE && !follower->fault) {
            rc = judge(follower, ls_follower_read(&collector->state, follower, err), err);
        }
    }
    return rc;
}

static int store_one(struct ls_collector *collector, struct ls_follower *follower,
                     struct ls_error *err) {
    struct ls_pass_state *state = &collector->state;
    int rc = 0;
    if (follower->state == LS_FOLLOWER_NOTE) {
        rc = ls_note_ingest(state->options.store, state->options.run, follower->fd, follower->name,
                            err);
        follower->state = LS_FOLLOWER_DONE;
    } else if (follower->state == LS_FOLLOWER_LIVE && (follower->batch || !follower->fault)) {
        /* The records that came before any damage are kept. */
        rc = ls_follower_store(state, follower, err);
    }
    rc = judge(follower, rc, err);
    if (follower->fault)
        give_up(collector, follower);
    return rc;
}

static int store_all(struct ls_collector *collector, struct ls_error *err) {
    struct ls_census *census = &collector->census;
    census->live = 0;
    census->traced = false;
    collector->state.most_watches = ls_minus(collector->most_open, collector->open);
    int rc = 0;
    for (struct ls_follower *follower = collector->followers; follower && rc == 0;
         follower = follower->hh.next) {
        rc = store_one(collector, follower, err);
        census->live += follower->state == LS_FOLLOWER_LIVE;
        census->traced |= follower->state == LS_FOLLOWER_LIVE && follower->traced;
    }
    census->backlog |= collector->state.left_records;
    ls_pass_flush_totals(&collector->state);
    return rc;
}

static bool is_shared_pid(void *context, uint32_t pid) {
    const struct ls_collector *collector = context;
    unsigned mains[LS_SOURCE_LOOPSCOPE + 1] = {0};
    for (const struct ls_follower *each = collector->followers; each; each = each->hh.next) {
        if (each->process.pid == pid && each->process.main && ++mains[each->process.source] > 1)
            return true;
    }
    return false;
}

static void settle_deaths(struct ls_collector *collector) {
    struct ls_pass_state *state = &collector->state;
    struct ls_deaths_pass pass = {.store = state->options.store,
                                  .last = state->pass > LS_PASS_INTERVALS,
                                  .backlog = collector->census.backlog,
                                  .is_shared = is_shared_pid,
                                  .context = collector};
    ls_deaths_settle(&state->deaths, &pass);
}

static void begin_pass(struct ls_collector *collector, enum ls_pass pass, int64_t offset_ns) {
    struct ls_pass_state *state = &collector->state;
    uint64_t now_ns = ls_monotonic_ns();
    state->directory = dirfd(collector->directory);
    state->pass = pass;
    state->offset_ns = offset_ns;
    state->batch_bytes = 0;
    state->left_records = false;
    state->short_of_space = ls_store_is_short_of_space(state->options.store);
    state->stacks_deadline_ns = state->options.frugal ? now_ns + STACKS_BUDGET_NS : UINT64_MAX;
    ls_deaths_begin(&state->deaths, ls_pass_host_ns(state));
}

/* A row belongs wholly to one cell of the next tier, so a wait that is being held back must be
 * stored as that cell ends. */
static void decide_on_waits(struct ls_collector *collector) {
    struct ls_pass_state *state = &collector->state;
    uint64_t cell = ls_pass_wall_ns(state, ls_monotonic_ns()) / ls_tiers[1].step_ns;
    state->flush_waits =
        !state->options.frugal || state->pass > LS_PASS_INTERVALS || cell != collector->cell;
    if (state->pass >= LS_PASS_INTERVALS)
        collector->cell = cell;
}

static int store_pass(struct ls_collector *collector, struct ls_error *err) {
    struct ls_pass_state *state = &collector->state;
    const struct ls_collector_options *options = &state->options;
    decide_on_waits(collector);
    int rc = store_all(collector, err);
    if (rc < 0)
        return rc;
    settle_deaths(collector);
    if (!collector->reconciled)
        ls_store_close_lost_loops(options->store, options->run, is_in_spool, collector);
    collector->reconciled = true;

    uint64_t now_ns = ls_pass_wall_ns(state, ls_monotonic_ns());
    if (state->pass >= LS_PASS_INTERVALS)
        ls_store_touch_run(options->store, options->run, now_ns);
    if (state->pass == LS_PASS_INTERVALS)
        ls_store_roll_up(options->store, options->run, now_ns,
                         (int)(collector->seconds++ % LS_ROLLUP_TURNS), options->top_tier);
    return 0;
}

static bool remove_file(struct ls_collector *collector, const struct ls_follower *follower) {
    int directory = dirfd(collector->directory);
    char aside[NAME_MAX + sizeof(BAD_SUFFIX)];
    snprintf(aside, sizeof(aside), "%s" BAD_SUFFIX, follower->name);
    if (follower->state == LS_FOLLOWER_BAD && collector->set_aside < MOST_SET_ASIDE &&
        renameat(directory, follower->name, directory, aside) == 0) {
        collector->set_aside++;
        return true;
    }
    return unlinkat(directory, follower->name, 0) == 0 || errno == ENOENT;
}

/* A cursor outlives its file: were it to go first, the file would be read again from its start. */
static void retire(struct ls_collector *collector) {
    struct ls_store *store = collector->state.options.store;
    struct ls_follower *follower, *next;
    bool writing = false;
    HASH_ITER (hh, collector->followers, follower, next) {
        if (follower->state == LS_FOLLOWER_LIVE)
            continue;
        bool gone = follower->state == LS_FOLLOWER_IGNORED ? follower->listed_in != collector->scans
                                                           : remove_file(collector, follower);
        if (!gone) {
            close_file(collector, follower);
            follower->state = LS_FOLLOWER_IGNORED;
            continue;
        }
        if (follower->origin.loop) {
            if (!writing)
                ls_store_begin(store, LS_STORE_WRITE);
            writing = true;
            ls_store_delete_cursor(store, follower->origin.loop);
        }
        forget(collector, follower);
    }
    if (writing && ls_store_end(store, NULL) < 0)
        collector->reconciled = false;
}

/* Does one half of a pass, and ends the transaction that the caller began for it. */
static int transact(struct ls_collector *collector,
                    int (*half)(struct ls_collector *collector, struct ls_error *err),
                    struct ls_error *err) {
    struct ls_store *store = collector->state.options.store;
    struct ls_error problem;
    int rc = half(collector, &problem);
    if (rc < 0)
        ls_store_abort(store, rc, &problem);
    return ls_store_end(store, err);
}

int ls_collector_pass(struct ls_collector *collector, enum ls_pass pass, int64_t offset_ns,
                      struct ls_error *err) {
    struct ls_store *store = collector->state.options.store;
    begin_pass(collector, pass, offset_ns);
    ls_store_begin(store, LS_STORE_READ);
    int rc = transact(collector, read_all, err);
    if (rc == 0) {
        ls_store_begin(store, LS_STORE_WRITE);
        /* Nothing has been written yet, so the batches are good for the next pass. */
        if (ls_store_failed(store))
            return ls_store_end(store, err);
        rc = transact(collector, store_pass, err);
    }
    ls_deaths_end(&collector->state.deaths, rc == 0);
    /* Our cursors are now ahead of the stored ones. */
    if (rc < 0)
        forget_all(collector);
    else
        retire(collector);
    ls_stacks_tidy(collector->state.stacks);
    return rc;
}

void ls_collector_add_death(struct ls_collector *collector, uint32_t pid, int signal) {
    if (collector)
        ls_deaths_add_reaping(&collector->state.deaths,
                              (struct ls_reaping){.time_ns = ls_pass_host_ns(&collector->state),
                                                  .pid = pid,
                                                  .signal = (uint32_t)signal});
}

void ls_collector_time_out(struct ls_collector *collector) {
    if (collector)
        collector->state.deaths.timed_out = true;
}

struct ls_census ls_collector_census(const struct ls_collector *collector) {
    return collector ? collector->census : (struct ls_census){0};
}
